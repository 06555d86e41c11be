package render

import (
	"bytes"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
)

// JSON writes a value, indented.
func JSON(w io.Writer, value any) error {
	data, err := events.Marshal(value)
	if err == nil {
		err = (*jsontext.Value)(&data).Indent(jsontext.WithIndent("  "))
	}
	if err != nil {
		return err
	}
	return JSONLine(w, data)
}

// JSONLine writes encoded JSON and a line break. It escapes the control characters that JSON
// allows in strings, which changes no value.
func JSONLine(w io.Writer, data []byte) error {
	_, err := w.Write(append(escapeControls(data), '\n'))
	return err
}

func escapeControls(data []byte) []byte {
	unescaped := func(r rune) bool { return r > '~' && isControl(r) }
	if !bytes.ContainsFunc(data, unescaped) {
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
