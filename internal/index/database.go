package index

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/query"
)

// ErrUnusable means that the index has failed, or has been replaced. Asked again, it is rebuilt.
var ErrUnusable = errors.New("the index is unusable")

// contents says what a database holds. It is written in each batch that it describes, so the database
// needs no sync: a crash only takes it back to an earlier state.
type contents struct {
	Format string
	// Facts is the last fact taken in. Its hash stands for all before it.
	Facts events.Position
	// Pruned is the fact of the log's last pruning, and Confirmed is from its base.
	Pruned    uint64
	Confirmed map[events.Kind]time.Time
	// HasSealed is set if that is a seal which came after the database was begun.
	HasSealed bool
	Streams   map[events.Projection]indexedStream
	Shards    []shard
	Tallies   map[events.Entity]generation
	// Rows counts those of a [refold].
	Rows uint64
}

// A generation is the latest of an entity's tallies.
type generation struct {
	Fact uint64
	Rows int
}

type indexedStream struct {
	// Last is the last decision taken in. Its data is replaced by a digest.
	Last     eventlog.StoredDecision
	Versions []query.Version
}

// A database is one build of an index, in a folder of its own. It closes when its last user has done.
type database struct {
	*pebble.DB
	dir   string
	users atomic.Int64
	// broken asks for a rebuild. unwritable says that the disk is at fault, and halted that Pebble has given up.
	broken, unwritable, halted atomic.Bool
	opened                     atomic.Bool
	closed                     chan struct{}
}

// openDatabase returns one with a single user.
func openDatabase(dir string, logger *slog.Logger) (*database, error) {
	d := &database{dir: dir, closed: make(chan struct{})}
	options := &pebble.Options{
		DisableWAL: true, FormatMajorVersion: pebble.FormatNewest, Logger: pebbleLog{logger, d},
		CacheSize: 48 << 20, MemTableSize: 8 << 20,
		// The defaults would rewrite keys that come in no order after every other of those small tables.
		L0CompactionThreshold: 12, L0StopWritesThreshold: 32,
		// Without these, Pebble ends the process at a bad checksum, and tries a failed write for ever in silence.
		EventListener: &pebble.EventListener{
			DataCorruption: func(pebble.DataCorruptionInfo) { d.broken.Store(true) },
			BackgroundError: func(err error) {
				d.unwritable.Store(!pebble.IsCorruptionError(err))
				if !d.broken.Swap(true) {
					logger.Warn("the index has failed", "error", err)
				}
			},
		},
	}
	options.Levels[0].BlockSize = 8 << 10
	// A long answer would otherwise start compactions, and have to share the processors with them.
	options.Experimental.ReadSamplingMultiplier = -1
	var err error
	if d.DB, err = openPebble(dir, options); err != nil {
		return nil, err
	}
	d.users.Store(1)
	d.opened.Store(true)
	return d, nil
}

func (d *database) contents(s space) (contents, error) {
	data, closer, err := d.Get(key{s.name(tableContents)})
	if errors.Is(err, pebble.ErrNotFound) {
		return contents{Format: format}, nil
	}
	if err != nil {
		return contents{}, err
	}
	defer closer.Close()
	// The format comes first, and says whether the rest can be read.
	if codec.NewDecoder(data).String() != format {
		return contents{}, errors.New("another release wrote it")
	}
	var held contents
	err = decode(data, &held)
	return held, err
}

// A fatalError is what Pebble gives up with while it opens a database.
type fatalError struct{ error }

// openPebble returns a [fatalError] in place of its panic, which Pebble passes on once it has cleaned up.
func openPebble(dir string, options *pebble.Options) (_ *pebble.DB, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case fatalError:
			err = cause
		default:
			panic(cause)
		}
	}()
	return pebble.Open(dir, options)
}

// acquire reports false for a database that is closed.
func (d *database) acquire() bool {
	for users := d.users.Load(); users > 0; users = d.users.Load() {
		if d.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

// release has the last user close the database, and remove it if it is broken. A failure costs only the time to index again.
func (d *database) release() {
	if d.users.Add(-1) > 0 {
		return
	}
	defer close(d.closed)
	if !d.broken.Load() {
		flushed, err := d.AsyncFlush()
		for waiting := err == nil; waiting && !d.broken.Load(); {
			select {
			case <-flushed:
				waiting = false
			case <-time.After(100 * time.Millisecond):
			}
		}
	}
	if !d.halted.Load() {
		_ = d.Close()
	}
	if d.broken.Load() {
		_ = os.RemoveAll(d.dir)
	}
}

// fail marks the database for a rebuild, if there is an error.
func (d *database) fail(err error) error {
	if err == nil || errors.Is(err, ErrUnusable) {
		return err
	}
	d.broken.Store(true)
	return fmt.Errorf("%w: %w", ErrUnusable, err)
}

type pebbleLog struct {
	*slog.Logger
	db *database
}

func (pebbleLog) Infof(string, ...any) {}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.Debug("index", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return. Pebble calls it from its own goroutines when it cannot write its manifest, and a
// cache must not end the process that records. So that goroutine stays here, and the database is never closed.
func (l pebbleLog) Fatalf(format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	if !l.db.opened.Load() {
		panic(fatalError{errors.New(cause)})
	}
	l.Warn("the index has failed", "error", cause)
	l.db.halted.Store(true)
	l.db.unwritable.Store(true)
	l.db.broken.Store(true)
	select {}
}
