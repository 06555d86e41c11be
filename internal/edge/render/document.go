package render

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
)

// JSON writes a value, indented, as [events.Marshal] would encode it. It writes as it goes, since a
// large fleet's result document has hundreds of megabytes.
func JSON(w io.Writer, value any) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoder := jsontext.NewEncoder(controlEscaper{buffered}, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err := json.MarshalEncode(encoder, value, json.Deterministic(true)); err != nil {
		return err
	}
	return buffered.Flush()
}

// A controlEscaper is given whole tokens, so no character is split between two writes.
type controlEscaper struct{ w io.Writer }

func (e controlEscaper) Write(data []byte) (int, error) {
	_, err := e.w.Write(escapeControls(data))
	return len(data), err
}

// JSONLine writes encoded JSON and a line break. It escapes the control characters that JSON
// allows in strings, which changes no value.
func JSONLine(w io.Writer, data []byte) error {
	_, err := w.Write(append(escapeControls(data), '\n'))
	return err
}

func escapeControls(data []byte) []byte {
	unescaped := func(r rune) bool { return r > '~' && isControl(r) }
	// In UTF-8, each begins with one of these bytes.
	possible := slices.ContainsFunc([]byte{0x7f, 0xc2, 0xd8, 0xe2}, func(first byte) bool { return bytes.IndexByte(data, first) >= 0 })
	if !possible || !bytes.ContainsFunc(data, unescaped) {
		return data
	}
	var escaped []byte
	for _, r := range string(data) {
		if unescaped(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// YAML writes a value under its JSON field names.
func YAML(w io.Writer, value any) error {
	data, err := events.Marshal(value)
	if bytes.ContainsFunc(data, func(r rune) bool { return unicode.Is(unicode.Bidi_Control, r) }) {
		// The YAML writer would leave these raw. JSON is YAML too, and can escape them.
		return JSON(w, value)
	}
	if err == nil {
		// The YAML reader behind the conversion refuses raw control characters.
		data, err = yaml.JSONToYAML(escapeControls(data))
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
