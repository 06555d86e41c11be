package events

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// Header holds the attributes of a CloudEvent in binary mode. It converts to and from nats.Header.
type Header = map[string][]string

// An attribute is named as in binary mode. Every value is printable ASCII without spaces, quotes
// or percent signs, so none needs the binding's percent coding.
type attribute struct{ header, value string }

const (
	headerPrefix      = "ce-"
	headerSpecVersion = "ce-specversion"
	headerID          = "ce-id"
	headerSource      = "ce-source"
	headerType        = "ce-type"
	headerSubject     = "ce-subject"
	headerTime        = "ce-time"
	headerContentType = "ce-datacontenttype"

	specVersion  = "1.0"
	contentType  = "application/json"
	sourcePrefix = "urn:uuid:"
)

func coreAttributes(id string, log uuid.UUID, eventType, subject string, at time.Time) []attribute {
	return append(make([]attribute, 0, 13),
		attribute{headerSpecVersion, specVersion},
		attribute{headerID, id},
		attribute{headerSource, source(log)},
		attribute{headerType, eventType},
		attribute{headerSubject, subject},
		attribute{headerTime, formatTime(at)},
		attribute{headerContentType, contentType},
	)
}

func source(log uuid.UUID) string    { return string(appendSource(make([]byte, 0, 64), log)) }
func formatTime(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

// These spare every event that is read some allocations.

func appendSource(text []byte, log uuid.UUID) []byte {
	text = hex.AppendEncode(append(text, sourcePrefix...), log[:4])
	for _, group := range [...][]byte{log[4:6], log[6:8], log[8:10], log[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return text
}

func appendTime(text []byte, at time.Time) []byte {
	return at.UTC().AppendFormat(text, time.RFC3339Nano)
}
func appendNumber(text []byte, n uint64) []byte { return strconv.AppendUint(text, n, 10) }

func binaryMode(attributes []attribute) Header {
	header := make(Header, len(attributes)+2)
	values := make([]string, len(attributes))
	for i, a := range attributes {
		values[i] = a.value
		header[a.header] = values[i : i+1 : i+1]
	}
	return header
}

// structuredMode writes data untouched, since hashes and comparisons cover its exact bytes.
func structuredMode(attributes []attribute, data []byte) ([]byte, error) {
	out := append(make([]byte, 0, 512+len(data)), '{')
	for _, a := range attributes {
		out = append(out, '"')
		out = append(out, a.header[len(headerPrefix):]...)
		out = append(out, '"', ':')
		var err error
		if out, err = jsontext.AppendQuote(out, a.value); err != nil {
			return nil, fmt.Errorf("attribute %s: %w", a.header, err)
		}
		out = append(out, ',')
	}
	out = append(out, `"data":`...)
	return append(append(out, data...), '}'), nil
}

// SplitStructured turns a structured CloudEvent into the header and data of its binary form, for
// [ParseFact] or [ParseDecision].
func SplitStructured(event []byte) (Header, []byte, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(event, &members); err != nil {
		return nil, nil, fmt.Errorf("not a structured CloudEvent: %w", err)
	}
	data, ok := members["data"]
	if !ok {
		return nil, nil, errors.New("the event has no data")
	}
	delete(members, "data")
	header := make(Header, len(members))
	for name, raw := range members {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		header[headerPrefix+name] = []string{value}
	}
	return header, data, nil
}

// IsFact tells a fact's header from a decision's.
func IsFact(header Header) bool {
	values := header[headerType]
	return len(values) > 0 && strings.HasPrefix(values[0], factTypePrefix)
}

// CheckNoOthers returns an error if a header has an attribute that the event parsed from it, whose
// own header is known, does not. Readers pass over such attributes, and no hash covers them.
//
// Deprecated: internal to fleetfold. Read and check archives with package archive.
func CheckNoOthers(header, known Header) error {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if attribute, is := strings.CutPrefix(strings.ToLower(name), headerPrefix); is && known[name] == nil {
			return fmt.Errorf("it has the unknown attribute %q", attribute)
		}
	}
	return nil
}

// attributeReader parses attributes and keeps the first fault. It accepts only the spelling that
// this package writes, so that no byte of a stored event can change unnoticed.
type attributeReader struct {
	header Header
	err    error
	// spelling is where a value is written again.
	spelling [2 * len(Hash{})]byte
}

func readAttributes(header Header) *attributeReader {
	r := &attributeReader{header: header}
	r.expect(headerSpecVersion, specVersion)
	r.expect(headerContentType, contentType)
	return r
}

func (r *attributeReader) text(name string) string {
	if values := r.header[name]; len(values) == 1 && values[0] != "" {
		return values[0]
	}
	if r.err == nil {
		r.err = fmt.Errorf("attribute %s is missing", name[len(headerPrefix):])
	}
	return ""
}

func (r *attributeReader) expect(name, want string) {
	if got := r.text(name); got != want && r.err == nil {
		r.err = fmt.Errorf("attribute %s has the unexpected value %q", name[len(headerPrefix):], got)
	}
}

// parsed reads an attribute with parse. A value that does not parse cannot survive the round trip
// through format either, so one comparison reports both faults.
func parsed[T any](r *attributeReader, name string, parse func(string) (T, error), format func([]byte, T) []byte) T {
	text := r.text(name)
	value, _ := parse(text)
	if again := format(r.spelling[:0], value); string(again) != text {
		r.expect(name, string(again))
	}
	return value
}

func (r *attributeReader) number(name string) uint64 {
	return parsed(r, name, func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 64) }, appendNumber)
}

func (r *attributeReader) integer(name string) int {
	return parsed(r, name, strconv.Atoi, func(text []byte, n int) []byte { return strconv.AppendInt(text, int64(n), 10) })
}

func (r *attributeReader) boolean(name string) bool {
	return parsed(r, name, strconv.ParseBool, strconv.AppendBool)
}

func (r *attributeReader) hash(name string) Hash {
	return parsed(r, name, ParseHash, func(text []byte, hash Hash) []byte { return hex.AppendEncode(text, hash[:]) })
}

func (r *attributeReader) log() uuid.UUID { return parsed(r, headerSource, uuid.Parse, appendSource) }

func (r *attributeReader) time() time.Time {
	return parsed(r, headerTime, func(s string) (time.Time, error) { return time.Parse(time.RFC3339Nano, s) }, appendTime)
}

func formatNumber(n uint64) string { return strconv.FormatUint(n, 10) }

// Marshal encodes v as all of fleetfold's stored JSON is encoded: the same value gives the same
// bytes, and text that is not UTF-8 is repaired rather than refused.
//
// Deprecated: internal to fleetfold. Use any JSON encoder.
func Marshal(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}
