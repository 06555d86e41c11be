package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/k8sbridge/internal/plaintext"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// maxDocument bounds one YAML document or JSON value, and with it what a small gzip file can
// inflate to at once. A List of 100,000 bindings is about half of it.
const maxDocument = 1 << 30

var errDocumentTooLarge = fmt.Errorf("the document is larger than %d GiB: split the List into several files", maxDocument>>30)

// An InputError says what is wrong with a file, and where.
type InputError struct {
	File string
	// Line is where the fault is, or else where its document begins. It is 0 for the file as a whole.
	Line int
	// Path leads from the document to the fault, such as "items[3]".
	Path string
	Err  error
}

func (e *InputError) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Path != "" {
		place += ": " + e.Path
	}
	return place + ": " + e.Err.Error()
}

func (e *InputError) Unwrap() error { return e.Err }

// A place is somewhere in the input.
type place struct {
	File string
	Line int
	Path string
}

func (p place) fault(err error) *InputError {
	return &InputError{File: p.File, Line: p.Line, Path: p.Path, Err: err}
}

func (p place) faultf(format string, args ...any) *InputError {
	return p.fault(fmt.Errorf(format, args...))
}

func (p place) inside(step string) place {
	p.Path = strings.TrimPrefix(p.Path+step, ".")
	return p
}

// readAhead is [readDocuments] with the reading on a goroutine of its own, since it is half of the
// work. After an error that goroutine ends with its next document, as it may be waiting for input.
func readAhead(file string, raw io.Reader, take func(place, any) error) error {
	type placed struct {
		at       place
		document any
	}
	documents, abandoned := make(chan placed, 64), make(chan struct{})
	defer close(abandoned)
	var readErr error
	go func() {
		defer close(documents)
		readErr = readDocuments(file, raw, func(at place, document any) error {
			select {
			case documents <- placed{at, document}:
				return nil
			case <-abandoned:
				return io.ErrClosedPipe
			}
		})
	}()
	for next := range documents {
		if err := take(next.at, next.document); err != nil {
			return err
		}
	}
	return readErr
}

// readDocuments calls take with each YAML document or JSON value of a file.
func readDocuments(file string, raw io.Reader, take func(place, any) error) error {
	text, err := plaintext.NewReader(raw)
	if err != nil {
		return place{File: file}.fault(err)
	}
	if start, _ := text.Peek(4096); jsonStart.Match(start) {
		return readJSON(place{File: file, Line: 1}, text, take)
	}
	return readYAML(place{File: file, Line: 1}, text, take)
}

// jsonStart tells JSON from YAML in flow style, which also begins with a bracket.
var jsonStart = regexp.MustCompile(`^[\s\[]*(\{\s*["}]|\]|\{\s*$)`)

func readJSON(start place, text io.Reader, take func(place, any) error) error {
	file, lines := start.File, &lineCounter{reader: text, line: start.Line}
	decoder := jsontext.NewDecoder(lines)
	for {
		// What looks like a number between two values is YAML's "---", since JSON documents are YAML too.
		if decoder.PeekKind() == '0' {
			at := place{File: file, Line: lines.lineAt(decoder.InputOffset())}
			return readYAML(at, io.MultiReader(bytes.NewReader(decoder.UnreadBuffer()), text), take)
		}
		raw, err := decoder.ReadValue()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			at := place{File: file, Line: lines.lineAt(syntax.ByteOffset)}
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return at.faultf("the file ends in the middle of a JSON value")
			}
			return at.faultf("not valid JSON: %w", syntax.Err)
		}
		if err == io.EOF { //nolint:errorlint // Only the decoder's own EOF is a clean end.
			return nil
		}
		if err != nil {
			return place{File: file, Line: lines.line}.fault(unreadable(err))
		}
		at := place{File: file, Line: lines.lineAt(decoder.InputOffset() - int64(len(raw)))}
		if err := takeJSON(at, raw, take); err != nil {
			return err
		}
	}
}

func takeJSON(at place, raw []byte, take func(place, any) error) error {
	document, err := untyped.Decode(raw)
	if err != nil {
		return at.fault(err)
	}
	return take(at, document)
}

func unreadable(err error) error {
	switch {
	case errors.Is(err, errDocumentTooLarge), errors.Is(err, bufio.ErrTooLong):
		return errDocumentTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the compressed file is cut short")
	}
	return err
}

// A lineCounter turns offsets in what was read through it into lines. Offsets must be asked for in order.
type lineCounter struct {
	reader io.Reader
	// line is that of offset asked. breaks are the offsets of the line breaks from there up to read.
	line        int
	asked, read int64
	breaks      []int64
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.read-c.asked > maxDocument {
		return 0, errDocumentTooLarge
	}
	n, err := c.reader.Read(p)
	for line := range bytes.Lines(p[:n]) {
		c.read += int64(len(line))
		if line[len(line)-1] == '\n' {
			c.breaks = append(c.breaks, c.read-1)
		}
	}
	return n, err
}

func (c *lineCounter) lineAt(offset int64) int {
	for len(c.breaks) > 0 && c.breaks[0] < offset {
		c.breaks = c.breaks[1:]
		c.line++
	}
	c.asked = offset
	return c.line
}
