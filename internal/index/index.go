// Package index keeps a hub's facts and decisions in Pebble, so that a question costs the same however
// long the log is. It implements [query.Queries].
//
// An index is only a cache. It is fed through the readers that check sequences and hashes, is held
// against the streams' ends before each use, and is rebuilt whenever it is not theirs.
package index

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/query"
)

// ErrInUse means that another process has the folder.
var ErrInUse = errors.New("another process has the index")

// Options say where an index is kept.
type Options struct {
	// Dir is the folder of one hub's index.
	Dir string
	// Note gives the worker's progress. The default is the note in the store.
	Note query.Noter
	// Progress, unless nil, is told how many of the events to index are done.
	Progress func(done, total uint64)
	Logger   *slog.Logger
}

// An Index is safe for concurrent use.
type Index struct {
	hub     *eventlog.Hub
	options Options
	lock    *flock.Flock
	// refoldLimit, unless 0, is how many facts one update refolds.
	refoldLimit uint64
	// passesSeals is set if a database goes on after a seal, until it is renewed.
	passesSeals bool

	// turn guards the rest. writer is nil while there is no database.
	turn   sync.Mutex
	writer *writer
	// resting is until when no database is begun, so that the index does not take the last room from the log.
	resting time.Time
}

const restAfterFailure = 10 * time.Minute

// Open takes a folder, or returns [ErrInUse]. It reads nothing of the hub yet.
func Open(hub *eventlog.Hub, options Options) (*Index, error) {
	if options.Note == nil {
		options.Note = hub.ProgressNote
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("hub", hub.Name())
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	x := &Index{hub: hub, options: options, lock: flock.New(options.Dir + ".lock")}
	if locked, err := x.lock.TryLock(); !locked {
		return nil, cmp.Or(err, ErrInUse)
	}
	builds, err := os.ReadDir(options.Dir)
	// A later build is a renewal that was cut short.
	for _, build := range builds {
		path := filepath.Join(options.Dir, build.Name())
		if x.writer == nil {
			if x.writer, err = openWriter(path, options.Logger); err == nil {
				continue
			}
			options.Logger.Warn("the index is rebuilt, since it cannot be opened", "error", err)
		}
		err = os.RemoveAll(path)
	}
	if err != nil {
		return nil, errors.Join(err, x.Close())
	}
	return x, nil
}

// Remove deletes a hub's index, unless a process has it.
func Remove(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return nil //nolint:nilerr // There is nothing that could be removed.
	}
	lock := flock.New(dir + ".lock")
	if locked, err := lock.TryLock(); !locked {
		return cmp.Or(err, ErrInUse)
	}
	return errors.Join(os.RemoveAll(dir), lock.Unlock())
}

// Close waits for the queries that are running.
func (x *Index) Close() error {
	x.turn.Lock()
	defer x.turn.Unlock()
	if x.writer != nil {
		x.writer.db.release()
		<-x.writer.db.closed
		x.writer = nil
	}
	return x.lock.Unlock()
}

// Discard has the next update rebuild the index.
func (x *Index) Discard() {
	x.turn.Lock()
	defer x.turn.Unlock()
	if x.writer != nil {
		x.writer.db.broken.Store(true)
	}
}

// Update takes in what the streams have gained, and returns queries that reach to their ends. A damaged decision
// stream shows in their reach, and a damaged fact is an error.
func (x *Index) Update(ctx context.Context) (query.Queries, error) {
	x.turn.Lock()
	defer x.turn.Unlock()
	queries, err := x.update(ctx)
	if query.Overtaken(err) {
		return x.update(ctx)
	}
	return queries, err
}

func (x *Index) update(ctx context.Context) (query.Queries, error) {
	log, err := x.hub.Log(ctx)
	if err != nil {
		return nil, err
	}
	survey, err := query.TakeSurvey(ctx, log, x.options.Note)
	if err == nil {
		err = x.prepare(ctx, log, &survey)
	}
	if err != nil {
		return nil, err
	}
	w := x.writer
	if err := w.feed(ctx, log, &survey, x.options.Progress); err != nil {
		return nil, err
	}
	r := w.refold
	if err := r.advance(ctx, log, &survey.Reach, x.refoldLimit, x.options); err != nil {
		return nil, err
	}
	survey.Indexed, survey.Confirmed, survey.Refolded, survey.HasSealed = true, w.held.Confirmed, r.held.Facts.Sequence, w.held.HasSealed
	v := w.view(survey.Reach)
	v.refolded, v.unfinished = r.view(survey.Reach), r.pending(&survey.Reach) > 0
	return v, nil
}

// prepare leaves the index with a database that holds a beginning of the surveyed streams.
func (x *Index) prepare(ctx context.Context, log *eventlog.Log, survey *query.Survey) (err error) {
	if x.writer != nil && x.passesSeals {
		if err := x.writer.passSeal(ctx, log, survey.Pruning); err != nil {
			return err
		}
	}
	if x.writer != nil {
		cause, err := x.writer.mismatch(ctx, log, survey)
		if cause == "" {
			return err
		}
		if cause != causePruned {
			x.options.Logger.Warn("the index is rebuilt, since " + cause)
		}
		if x.writer.db.unwritable.Load() {
			x.resting = time.Now().Add(restAfterFailure)
		}
		x.writer.discard()
		x.writer = nil
	}
	if time.Now().Before(x.resting) {
		return fmt.Errorf("%w: it could not be written", ErrUnusable)
	}
	if x.writer, err = x.newBuild(); err != nil {
		x.resting = time.Now().Add(restAfterFailure)
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	return nil
}

// newBuild takes a folder of its own, since queries may still be reading the last.
func (x *Index) newBuild() (*writer, error) {
	return openWriter(filepath.Join(x.options.Dir, strconv.FormatInt(time.Now().UnixNano(), 10)), x.options.Logger)
}

const causePruned = "the log has been pruned"

// mismatch says why the database cannot be continued, or nothing. Where a stream is damaged it cannot tell.
func (w *writer) mismatch(ctx context.Context, log *eventlog.Log, survey *query.Survey) (string, error) {
	switch last := w.held.Facts; {
	case w.db.broken.Load():
		return "it is damaged", nil
	case last.Sequence == 0:
		return "", nil
	case last.Log != survey.Head.Log:
		return "it is of another log", nil
	case w.held.Pruned != survey.Pruning.Fact:
		return causePruned, nil
	case last.Sequence > survey.Head.Sequence:
		return fmt.Sprintf("the log ends at fact %d, and has had %d", survey.Head.Sequence, last.Sequence), nil
	case last.Hash != survey.Head.Hash && last.Hash != survey.Pruning.Through.Hash:
		if stored, err := log.Fact(ctx, last.Sequence); err != nil || stored.Hash != last.Hash {
			return unless(err, fmt.Sprintf("fact %d is not the one that it holds", last.Sequence))
		}
	}
	for projection, indexed := range w.held.Streams {
		end, last := survey.Ends[projection], indexed.Last
		if survey.Streams[projection].Damage != nil {
			continue
		}
		stored, err := end.Last, error(nil)
		if end.Last.Sequence > last.Sequence {
			stored, err = end.Decisions.At(ctx, last.Sequence)
		}
		if stream := survey.Streams[projection]; errors.As(err, &stream.Damage) {
			survey.Streams[projection] = stream
		} else if err != nil || stored.Sequence != last.Sequence || !digested(stored).Equal(last.Decision) {
			return unless(err, fmt.Sprintf("%s decision %d is not the one that it holds", projection, last.Sequence))
		}
	}
	return "", nil
}

func unless(err error, cause string) (string, error) {
	if err != nil {
		return "", err
	}
	return cause, nil
}

func digested(decision eventlog.StoredDecision) eventlog.StoredDecision {
	sum := sha256.Sum256(decision.Data)
	decision.Data = sum[:]
	return decision
}
