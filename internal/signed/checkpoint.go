package signed

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// An Origin names one history, and so one tree.
type Origin struct {
	Log uuid.UUID
	// After is the fact before the first leaf. It is 0 unless a base without a tree replaced that fact.
	After uint64
	// Fork names a copy of the log, which may have gone on otherwise than the original.
	Fork string
}

func (o Origin) String() string {
	text := "fleetfold/" + o.Log.String()
	if o.After > 0 {
		text += fmt.Sprint("/after/", o.After)
	}
	if o.Fork != "" {
		text += "/fork/" + o.Fork
	}
	return text
}

// A Checkpoint says what a log's tree was at one size.
type Checkpoint struct {
	Origin
	Size uint64
	Root tlog.Hash
	// Signers are the known keys that signed it, each as its name, "+" and its id.
	Signers []string
}

// Fact returns the last that the checkpoint vouches for.
func (c Checkpoint) Fact() uint64 { return c.After + c.Size }

func (c Checkpoint) text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// The format allows more lines to follow.
var checkpointText = regexp.MustCompile(`^fleetfold/([0-9a-f-]{36})(?:/after/([1-9]\d*))?(?:/fork/(\w+))?\n([1-9]\d*)\n(\S+)\n`)

var errNotCheckpoint = errors.New("it is not a signed checkpoint of a fleetfold log, or not a whole one")

func parseCheckpoint(text string) (c Checkpoint, _ error) {
	parts := checkpointText.FindStringSubmatch(text)
	if parts == nil {
		return c, errNotCheckpoint
	}
	var errs [4]error
	c.Log, errs[0] = uuid.Parse(parts[1])
	c.After, errs[1] = strconv.ParseUint("0"+parts[2], 10, 64)
	c.Size, errs[2] = strconv.ParseUint(parts[4], 10, 64)
	c.Root, errs[3] = tlog.ParseHash(parts[5])
	if errors.Join(errs[:]...) != nil || c.Size > math.MaxUint64-c.After {
		return c, errNotCheckpoint
	}
	c.Fork = parts[3]
	return c, nil
}

// ErrNotSigned means that a checkpoint is well formed, but that no known key vouches for it.
var ErrNotSigned = errors.New("none of the given keys has signed it")

// Open reads a checkpoint that at least one of some keys has signed.
func Open(text string, keys []PublicKey) (Checkpoint, error) {
	opened, err := note.Open([]byte(text), note.VerifierList(keys...))
	if unknown, is := errors.AsType[*note.UnverifiedNoteError](err); is {
		return Checkpoint{}, fmt.Errorf("%w: it bears signatures of %s", ErrNotSigned, strings.Join(keyNames(unknown.Note.UnverifiedSigs), ", "))
	}
	if invalid, is := errors.AsType[*note.InvalidSignatureError](err); is {
		return Checkpoint{}, fmt.Errorf("%w: it was changed after %s did", ErrNotSigned, keyName(invalid.Name, invalid.Hash))
	}
	if err != nil {
		return Checkpoint{}, errNotCheckpoint
	}
	checkpoint, err := parseCheckpoint(opened.Text)
	checkpoint.Signers = keyNames(opened.Sigs)
	return checkpoint, err
}

func keyNames(signatures []note.Signature) (names []string) {
	for _, signature := range signatures {
		names = append(names, keyName(signature.Name, signature.Hash))
	}
	return names
}

func keyName(name string, id uint32) string { return fmt.Sprintf("%s+%08x", name, id) }
