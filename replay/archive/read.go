package archive

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/events"
)

const (
	// maxLine bounds what a small compressed file can inflate to at once. No store takes such an event.
	maxLine = 256 << 20
	// maxFirstLine is far beyond an opening fact or a base's header.
	maxFirstLine = 1 << 20
)

// Recognize reports whether a stream begins as an archive does, and returns a reader of all of it.
func Recognize(r io.Reader) (bool, io.Reader) {
	var seen bytes.Buffer
	return beginsArchive(io.TeeReader(r, &seen)), io.MultiReader(&seen, r)
}

func beginsArchive(r io.Reader) bool {
	content, err := inflate(r)
	if err != nil {
		return false
	}
	defer content.Close()
	line, _ := bufio.NewReader(io.LimitReader(content, maxFirstLine)).ReadBytes('\n') // A line cut short does not parse.
	header, _, err := events.SplitStructured(line)
	return err == nil && (events.IsFact(header) || events.IsArchiveEvent(header))
}

// inflate goes by the content, whatever the file's name.
func inflate(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	switch magic, _ := buffered.Peek(2); string(magic) {
	case "\x1f\x8b":
		return gzip.NewReader(buffered)
	case "\x28\xb5":
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// A lineError is a line that holds no sound event. The verifier knows what should have stood there.
type lineError struct {
	line int
	// fact and decision say what the line claims to be, as far as that can be told.
	fact, decision bool
	err            error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

// readFile gives an archive's entries.
func readFile(r io.Reader) entries {
	return func(take func(entry) error) error { return (&fileReader{send: take}).run(r) }
}

type fileReader struct {
	send func(entry) error
	line int
	// base collects the events of a base until a line of another sort ends it.
	base []events.ArchiveEvent
}

func (f *fileReader) run(r io.Reader) error {
	content, err := inflate(r)
	if err != nil {
		return f.unreadable(err)
	}
	defer content.Close()
	scanner := bufio.NewScanner(content)
	scanner.Buffer(make([]byte, 0, 1<<20), maxLine)
	for scanner.Scan() {
		f.line++
		err := f.take(scanner.Bytes())
		if _, bad := errors.AsType[*lineError](err); bad && scanner.Err() != nil && !scanner.Scan() {
			f.line--
			break
		}
		if err != nil {
			return err
		}
	}
	if err := scanner.Err(); err != nil {
		return f.unreadable(err)
	}
	return f.endBase()
}

func (f *fileReader) unreadable(err error) error {
	if _, system := errors.AsType[*fs.PathError](err); system {
		return err
	}
	return &lineError{line: f.line + 1, err: fmt.Errorf("the file cannot be read from here on: %w", err)}
}

func (f *fileReader) take(line []byte) error {
	header, data, err := events.SplitStructured(line)
	next, known := entry{line: f.line}, events.Header(nil)
	switch {
	case err != nil:
		return &lineError{line: f.line, err: err}
	case events.IsArchiveEvent(header):
		return f.takeOwn(header, data)
	case events.IsFact(header):
		next.fact = new(events.Fact)
		*next.fact, err = events.ParseFact(header, data)
		known = next.fact.Header()
	default:
		next.decision = new(events.Decision)
		*next.decision, err = events.ParseDecision(header, data)
		known = next.decision.Header()
	}
	if err == nil && len(header) != len(known) {
		err = events.CheckNoOthers(header, known)
	}
	if baseErr := f.endBase(); baseErr != nil {
		return baseErr
	}
	if err != nil {
		return &lineError{line: f.line, fact: header["ce-hash"] != nil, decision: header["ce-factseq"] != nil, err: err}
	}
	return f.send(next)
}

func (f *fileReader) takeOwn(header events.Header, data []byte) error {
	event, err := events.ParseArchiveEvent(header, data)
	if err == nil {
		err = events.CheckNoOthers(header, event.Header())
	}
	switch {
	case err != nil:
	case event.Type == events.ArchiveBase && len(f.base) == f.line-1:
		f.base = append(f.base, event)
		return nil
	case event.Type == events.ArchiveUndecided && len(f.base) == 0:
		var undecided events.Undecided
		if err = json.Unmarshal(data, &undecided, json.RejectUnknownMembers(true)); err == nil {
			return f.send(entry{line: f.line, undecided: &undecided, own: &event})
		}
	default:
		err = fmt.Errorf("an event of type %q does not belong here", event.Type)
	}
	return &Fault{Line: f.line, Problem: "the line is damaged: " + err.Error()}
}

func (f *fileReader) endBase() error {
	if len(f.base) == 0 {
		return nil
	}
	found := f.base
	f.base = nil
	lines := make([][]byte, len(found))
	for i, event := range found {
		lines[i] = event.Data
		if event.ID != baseID(found[0].Subject, i) {
			return &Fault{Line: i + 1, Problem: fmt.Sprintf("record %d of the base is missing or out of place", i+1)}
		}
	}
	base, err := events.NewBase(lines)
	if errors.Is(err, events.ErrNewerFormat) {
		return err
	}
	if err != nil || base.Digest.String() != found[0].Subject {
		return &Fault{Line: 1, Problem: fmt.Sprintf("the base, which ends at line %d, does not match its digest", len(lines))}
	}
	for i, event := range found {
		if !sameOwnEvent(event, baseEvent(base, i, lines[i])) {
			return &Fault{Line: i + 1, Problem: fmt.Sprintf("record %d of the base has attributes that are not the base's", i+1)}
		}
	}
	return f.send(entry{line: 1, base: base})
}

func baseID(digest string, index int) string { return digest + "." + strconv.Itoa(index+1) }

func baseEvent(base *events.Base, index int, line []byte) events.ArchiveEvent {
	digest := base.Digest.String()
	return events.ArchiveEvent{
		Log: base.Through.Log, Time: base.Through.Time, Type: events.ArchiveBase,
		ID: baseID(digest, index), Subject: digest, Data: line,
	}
}

// undecidedEvent has an id that covers its content, since two exports of one head may differ in it.
func undecidedEvent(head events.Position, undecided events.Undecided) (events.ArchiveEvent, error) {
	data, err := events.Marshal(undecided)
	return events.ArchiveEvent{
		Log: head.Log, Time: head.Time, Type: events.ArchiveUndecided,
		ID: events.SumLines([][]byte{[]byte(head.Hash.String()), data}).String(), Subject: "undecided", Data: data,
	}, err
}

func sameOwnEvent(a, b events.ArchiveEvent) bool {
	return a.Log == b.Log && a.Time.Equal(b.Time) && a.ID == b.ID && a.Subject == b.Subject && bytes.Equal(a.Data, b.Data)
}
