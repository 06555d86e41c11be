package events

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

const (
	emptyToken = "_"
	// maxToken holds any Kubernetes name (253 bytes, all escaped). Four such tokens still fit
	// NATS's 4 KiB control line, beyond which the server drops the connection.
	maxToken = 3 * 253
	// digestMark cannot occur in a reversible token, where two hex digits follow each "=".
	digestMark = "=="
)

var hubName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckHub reports whether name can name a hub. Hub names stand unescaped in subjects and streams.
func CheckHub(name string) error {
	if !hubName.MatchString(name) {
		return fmt.Errorf("hub name %q is not valid: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

// FactPrefix is what precedes a fact's Subject in its NATS subject.
func FactPrefix(hub string) string { return "fleetfold." + hub + ".facts." }

// DecisionPrefix is what precedes a decision's Subject in its NATS subject.
func DecisionPrefix(hub string) string { return "fleetfold." + hub + ".decisions." }

// Escape turns any text into one subject token. Letters, digits and hyphens stand for themselves,
// every other byte becomes "=XX", and the empty text becomes "_". Text too long to be a Kubernetes
// name may end in a digest, which keeps tokens distinct but cannot be reversed.
func Escape(text string) string {
	if text == "" {
		return emptyToken
	}
	const digits = "0123456789ABCDEF"
	token := make([]byte, 0, len(text)+8)
	for i := range len(text) {
		if c := text[i]; needsNoEscape(c) {
			token = append(token, c)
		} else {
			token = append(token, '=', digits[c>>4], digits[c&0xF])
		}
	}
	if len(token) > maxToken {
		sum := sha256.Sum256([]byte(text))
		return string(token[:64]) + digestMark + hex.EncodeToString(sum[:])
	}
	return string(token)
}

// Unescape reverses [Escape].
func Unescape(token string) (string, error) {
	if token == emptyToken {
		return "", nil
	}
	text, err := url.PathUnescape(strings.ReplaceAll(token, "=", "%"))
	if err != nil || Escape(text) != token {
		return "", fmt.Errorf("subject token %q is not a reversibly escaped name", token)
	}
	return text, nil
}

func needsNoEscape(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-'
}

// subject joins a fixed head and escaped names.
func subject(head string, names ...string) string {
	var b strings.Builder
	b.WriteString(head)
	for _, name := range names {
		b.WriteByte('.')
		b.WriteString(Escape(name))
	}
	return b.String()
}
