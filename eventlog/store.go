// Package eventlog keeps hubs' facts and decisions on NATS JetStream. It is the only package that
// speaks JetStream.
//
// Every write names the sequence that it expects to follow, and after any error the writer looks at
// what the stream holds before it sends anything again. That alone gives exactly-once storage:
// leases only save wasted work, and the duplicate window is never relied on.
package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

var (
	// ErrNoLog means that nothing was ever recorded for the hub.
	ErrNoLog = errors.New("nothing has been recorded")
	// ErrConflict means that another writer appended to the stream. Nothing of the refused write
	// is stored after the other writer's; the caller starts again from the stream's new end.
	ErrConflict = errors.New("another writer has appended to the stream")
	// ErrFull means that the stream or the server has no room. Everything stored stays readable.
	ErrFull = errors.New("the store is full: raise --max-stream-bytes, free disk space or prune")
	// ErrTooLarge means that an event exceeds the server's payload limit even when compressed.
	ErrTooLarge = errors.New("too large for the NATS server's max_payload, even compressed")
	// ErrReplaced means that a stream was deleted, or deleted and created again, while it was in use.
	ErrReplaced = errors.New("the stream was deleted or recreated")
	// ErrUnavailable means that the server stayed out of reach for longer than a restart or an
	// election takes. The call may be made again.
	ErrUnavailable = errors.New("JetStream does not answer")
	// ErrForeignDecisions means that the hub's decisions were made from a fact stream that is gone.
	ErrForeignDecisions = errors.New("the hub's decisions belong to a fact stream that no longer exists: " +
		"restore that stream, or record under another --hub")
	// ErrFactsLost means that the log is shorter than it was. New facts would take the sequences of the
	// lost ones, and the decisions would no longer follow from them.
	ErrFactsLost = errors.New("the store has lost facts: restore the fact stream, or delete the hub's decision streams " +
		"to have them rebuilt from the facts that remain")
)

// The least that a server must offer: atomic batches came with 2.12, and large objects need its
// default payload limit.
const (
	minServerMajor, minServerMinor = 2, 12
	minPayload                     = 1 << 20
)

// Options apply to the streams and buckets that a [Store] creates, and to what it reads.
type Options struct {
	// Replicas is the number of copies in a JetStream cluster. The default is 1.
	Replicas int
	// MaxStreamBytes caps each stream, which then refuses writes. A lower cap on an existing stream
	// is raised to it. The default leaves only the server's own limit.
	MaxStreamBytes int64
	// Domain names a JetStream domain other than that of the server at the other end of the connection.
	Domain string
	// Archives reach the segments of sealed logs. The default reaches folders, and no bucket.
	Archives Archives
}

// A Store holds the logs of any number of hubs. It is safe for concurrent use.
type Store struct {
	js      jetstream.JetStream
	options Options
	// progress is that bucket, as it was last opened.
	progress atomic.Pointer[jetstream.KeyValue]
	// saving has a *sync.Mutex for each object store of snapshots, held while one is being saved.
	saving *sync.Map
	// catalogs has a [knownCatalog] for each hub.
	catalogs *sync.Map
	// readable has, for each hub, when the stream was created whose format this release is known to read.
	readable *sync.Map
}

// Open returns the store behind a connection, which the caller keeps and closes. It creates nothing.
func Open(conn *nats.Conn, options Options) (*Store, error) {
	if err := checkServer(conn.ConnectedServerVersion(), conn.MaxPayload()); err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if options.Domain != "" {
		js, err = jetstream.NewWithDomain(conn, options.Domain)
	}
	if err != nil {
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return &Store{js: js, options: options, saving: &sync.Map{}, catalogs: &sync.Map{}, readable: &sync.Map{}}, nil
}

func checkServer(version string, maxPayload int64) error {
	var major, minor int
	// A connection that is between servers has no version, and is checked by its first write.
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return nil //nolint:nilerr // See above.
	}
	if major < minServerMajor || major == minServerMajor && minor < minServerMinor {
		return fmt.Errorf("the NATS server is version %s, and fleetfold needs %d.%d or later for atomic batches",
			version, minServerMajor, minServerMinor)
	}
	if maxPayload < minPayload {
		return fmt.Errorf("the NATS server's max_payload is %d bytes, and fleetfold needs at least %d", maxPayload, minPayload)
	}
	return nil
}

// Domain returns that of the store's [Options].
func (s *Store) Domain() string { return s.options.Domain }

// Hubs lists the hubs that have a log, by name.
func (s *Store) Hubs(ctx context.Context) ([]string, error) {
	return s.hubsWith(ctx, events.FactPrefix("*")+">", func(part string) bool { return part == factsPart })
}

// KnownHubs is [Store.Hubs] with those too that have lost their log, and still have decisions.
//
// Deprecated: internal to fleetfold.
func (s *Store) KnownHubs(ctx context.Context) ([]string, error) {
	return s.hubsWith(ctx, "fleetfold.*.>", func(part string) bool {
		return part == factsPart || slices.Contains(events.Projections(), events.Projection(part))
	})
}

// hubsWith lists the hubs that have a wanted stream on some subjects.
func (s *Store) hubsWith(ctx context.Context, subjects string, wanted func(part string) bool) ([]string, error) {
	hubs, err := retry(ctx, s.js, func(ctx context.Context) ([]string, error) {
		var hubs []string
		names := s.js.StreamNames(ctx, jetstream.WithStreamListSubject(subjects))
		for name := range names.Name() {
			if hub, part := streams.Split(name); wanted(part) {
				hubs = append(hubs, hub)
			}
		}
		return hubs, names.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("list the hubs: %w", err)
	}
	slices.Sort(hubs)
	return slices.Compact(hubs), nil
}

// A Hub is one hub's log, decisions and snapshots. It is safe for concurrent use.
type Hub struct {
	store *Store
	name  string
}

// Hub returns the named hub, whether or not it has a log yet.
func (s *Store) Hub(name string) (*Hub, error) {
	if err := events.CheckHub(name); err != nil {
		return nil, err
	}
	return &Hub{store: s, name: name}, nil
}

// Name returns the hub's name.
func (h *Hub) Name() string { return h.name }

const factsPart = streams.Facts

func resourceName(hub, part string) string { return streams.Name(hub, part) }
