package audit

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/plaintext"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// MaxSize bounds a webhook's batch, and each event or list of events in a file.
const MaxSize = 64 << 20

// ErrTooLarge means that more than [MaxSize] came at once.
var ErrTooLarge = fmt.Errorf("it is larger than %d MiB", MaxSize>>20)

var errNoEvent = errors.New("it is no Kubernetes audit event: one has an auditID, a stage, a verb and two timestamps")

// A Batch is what some audit events have to say.
type Batch struct {
	// Events counts them all, whether or not they gave a request.
	Events   uint64
	Requests []events.Request
}

// ReadFile adds the events of a file, which may be gzipped.
func (b *Batch) ReadFile(file io.Reader) error {
	content, err := plaintext.NewReader(file)
	if err != nil {
		return err
	}
	return b.Read(content)
}

// Read adds a series of JSON values, each an Event, an EventList or an array of events. An error never quotes them.
func (b *Batch) Read(content io.Reader) error {
	limited := &limitedReader{Reader: content}
	decoder := jsontext.NewDecoder(limited, untyped.Lenient)
	first := b.Events
	for {
		limited.left = MaxSize
		var document struct {
			Kind string `json:"kind"`
			event
			Items items `json:"items"`
		}
		document.Items.batch = b
		var err error
		if decoder.PeekKind() == '[' {
			document.Kind, err = "EventList", document.Items.UnmarshalJSONFrom(decoder)
		} else {
			err = json.UnmarshalDecode(decoder, &document)
		}
		if err == io.EOF { //nolint:errorlint // Only the decoder's own EOF is a clean end.
			return nil
		}
		if err == nil && document.Kind != "EventList" {
			err = b.add(&document.event)
		}
		if err != nil {
			return fmt.Errorf("event %d: %w", b.Events-first+1, describe(err))
		}
	}
}

func (b *Batch) add(e *event) error {
	if !e.isValid() {
		return errNoEvent
	}
	b.Events++
	if request, ok := e.request(); ok {
		b.Requests = append(b.Requests, request)
	}
	return nil
}

// items adds each event of a list as it is read.
type items struct{ batch *Batch }

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (i *items) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch token, err := decoder.ReadToken(); {
	case err != nil || token.Kind() == 'n':
		return err
	case token.Kind() != '[':
		return errNoEvent
	}
	for decoder.PeekKind() != ']' {
		var e event
		if err := json.UnmarshalDecode(decoder, &e); err != nil {
			return err
		}
		if err := i.batch.add(&e); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// describe does without the decoder's own words, which may quote a body.
func describe(err error) error {
	if unread, ok := errors.AsType[readError](err); ok {
		return unread.error
	}
	_, invalid := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut short, as the last line of a log that is being written can be")
	case invalid:
		return errors.New("it is not valid JSON")
	}
	return errNoEvent
}

// A readError is no fault of the JSON.
type readError struct{ error }

type limitedReader struct {
	io.Reader
	left int
}

func (r *limitedReader) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, readError{ErrTooLarge}
	}
	n, err := r.Reader.Read(p[:min(len(p), r.left)])
	r.left -= n
	if err != nil && err != io.EOF {
		err = readError{err}
	}
	return n, err
}
