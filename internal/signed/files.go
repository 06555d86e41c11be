package signed

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxText is far more than any checkpoint or list of keys takes.
const maxText = 64 << 10

// ReadText reads a checkpoint or keys, and undoes what an editor or a mail program may have done to their lines.
func ReadText(r io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxText+1))
	if len(content) > maxText {
		return "", fmt.Errorf("it has more than %d KiB, so it is no key or checkpoint", maxText>>10)
	}
	var text strings.Builder
	for line := range strings.Lines(strings.TrimSpace(string(content))) {
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	return text.String(), err
}

// ReadFile is [ReadText] for a file, which an error names.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := ReadText(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// A PrivateKey signs with Ed25519.
type PrivateKey = note.Signer

// A PublicKey checks a [PrivateKey]'s signatures.
type PublicKey = note.Verifier

const privatePrefix = "PRIVATE+KEY+"

// NewKey returns both halves of a new key, as text.
func NewKey(name string) (private, public string, err error) {
	return note.GenerateKey(rand.Reader, name)
}

// SigningKeys reads a private key from each file. No error shows any part of one.
func SigningKeys(paths []string) (keys []PrivateKey, _ error) {
	for _, path := range paths {
		if strings.Contains(path, privatePrefix) {
			return nil, errors.New("give a signing key as the path of its file, since other users can see a command's arguments")
		}
		text, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		key, err := note.NewSigner(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf(`%s is not a private key as "fleetfold keygen" writes it, which begins with %s`, path, privatePrefix)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// PublicKeys takes keys, and the paths of files with a key on each line that does not begin with "#".
func PublicKeys(sources []string) (keys []PublicKey, _ error) {
	for _, source := range sources {
		found, err := publicKeys(source)
		if err != nil {
			return nil, err
		}
		for _, key := range found {
			// A key that is listed twice would count as ambiguous.
			if !slices.ContainsFunc(keys, func(k PublicKey) bool { return k.Name() == key.Name() && k.KeyHash() == key.KeyHash() }) {
				keys = append(keys, key)
			}
		}
	}
	return keys, nil
}

func publicKeys(source string) (keys []PublicKey, _ error) {
	const wrongHalf = "is a private key: give its public half, and keep this one secret"
	if strings.Contains(source, privatePrefix) {
		return nil, errors.New("the key " + wrongHalf)
	}
	if key, err := note.NewVerifier(strings.TrimSpace(source)); err == nil {
		return []PublicKey{key}, nil
	}
	text, err := ReadFile(source)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%s is neither a whole public key nor a file", source)
	case err != nil:
		return nil, err
	case strings.Contains(text, privatePrefix):
		return nil, fmt.Errorf("%s %s", source, wrongHalf)
	}
	for line := range strings.Lines(text) {
		if line == "\n" || strings.HasPrefix(line, "#") {
			continue
		}
		key, err := note.NewVerifier(strings.TrimSpace(line))
		if err != nil {
			return nil, fmt.Errorf("%s has a line that is not a public key of the form NAME+ID+KEY: %.40q", source, strings.TrimSpace(line))
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key", source)
	}
	return keys, nil
}
