package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	// LeaseTTL is how long a lease outlives its holder's last renewal.
	LeaseTTL      = 6 * time.Second
	renewInterval = time.Second
	// leaseBucket is kept in memory, so no lease survives the embedded server of a killed process. Holders
	// that outlive the server take theirs again.
	leaseBucket = "fleetfold_leases"
)

// A Role is a job that one process at a time does for a hub.
type Role string

// The roles.
const (
	// RoleBridge appends facts. An import takes it too.
	RoleBridge Role = "bridge"
	// RoleWorker appends decisions.
	RoleWorker Role = "worker"
	// RolePrune replaces the log's first facts by a base.
	RolePrune Role = "prune"
)

// ErrLeaseLost is the cause of a [Lease.Context] whose lease could not be renewed in time.
var ErrLeaseLost = errors.New("the lease was lost")

// A Holder describes the process that holds a lease.
type Holder struct {
	// ID is new for every lease.
	ID uuid.UUID `json:"id"`
	// Purpose says what the holder does, such as "import".
	Purpose string `json:"purpose"`
	Host    string `json:"host"`
	PID     int    `json:"pid"`
}

func (h Holder) String() string { return fmt.Sprintf("%s, process %d on %s", h.Purpose, h.PID, h.Host) }

// A HeldError means that another process holds the lease.
type HeldError struct {
	Hub    string
	Role   Role
	Holder Holder
	// Revision grows with each renewal, which tells a live holder from a dead one.
	Revision uint64
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("hub %q already has a %s (%s)", e.Hub, e.Role, e.Holder)
}

// A Lease is held, and renewed in the background, until it is released or lost.
//
// Deprecated: internal to fleetfold. Bridges and workers take their own leases, and [Hub.Holder] says who has one.
type Lease struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	// release asks the keeper to give the lease up.
	release func()
	keeper  sync.WaitGroup
}

// Lease takes a role for the hub, or returns a [*HeldError].
//
// Deprecated: internal to fleetfold. Bridges and workers take their own leases, and [Hub.Holder] says who has one.
func (h *Hub) Lease(ctx context.Context, role Role, purpose string) (*Lease, error) {
	lease, err := h.store.lease(ctx, h.leaseKey(role), purpose)
	if held, ok := errors.AsType[*HeldError](err); ok {
		held.Hub, held.Role = h.name, role
	}
	return lease, err
}

// AwaitLease waits until it can take a role. It calls held with each refusal, and gives up if that
// returns an error.
//
// Deprecated: internal to fleetfold. Bridges and workers take their own leases, and [Hub.Holder] says who has one.
func (h *Hub) AwaitLease(ctx context.Context, role Role, purpose string, held func(*HeldError) error) (lease *Lease, err error) {
	// A key that expires tells no watcher.
	ended := wait.Until(ctx, renewInterval/4, func() bool {
		lease, err = h.Lease(ctx, role, purpose)
		refusal, refused := errors.AsType[*HeldError](err)
		if refused {
			err = held(refusal)
		}
		return !refused || err != nil
	})
	return lease, cmp.Or(ended, err)
}

// TakeLease takes a role unless its holder is alive. It waits out the lease of a dead one.
//
// Deprecated: internal to fleetfold. Bridges and workers take their own leases, and [Hub.Holder] says who has one.
func (h *Hub) TakeLease(ctx context.Context, role Role, purpose string) (*Lease, error) {
	var first uint64
	return h.AwaitLease(ctx, role, purpose, func(held *HeldError) error {
		first = cmp.Or(first, held.Revision)
		if held.Revision != first {
			return held
		}
		return nil
	})
}

// Holder returns who holds a role, or nil.
func (h *Hub) Holder(ctx context.Context, role Role) (*Holder, error) {
	var holder Holder
	if revision, err := h.store.readKey(ctx, leaseBucket, h.leaseKey(role), &holder); revision == 0 {
		return nil, err
	}
	return &holder, nil
}

func (h *Hub) leaseKey(role Role) string { return "hub." + h.name + "." + string(role) }

func (s *Store) ensureLeases(ctx context.Context) (jetstream.KeyValue, error) {
	// The TTL is the bucket's, since an update would drop a key's own.
	return s.ensureBucket(ctx, jetstream.KeyValueConfig{Bucket: leaseBucket, TTL: LeaseTTL, Storage: jetstream.MemoryStorage})
}

func (s *Store) lease(ctx context.Context, key, purpose string) (*Lease, error) {
	bucket, err := s.ensureLeases(ctx)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // It only describes the holder.
	holder := Holder{ID: uuid.New(), Purpose: purpose, Host: host, PID: os.Getpid()}
	entry := &leaseEntry{store: s, bucket: bucket, key: key, written: time.Now()}
	if entry.value, err = events.Marshal(holder); err != nil {
		return nil, err
	}
	// A key that is gone again before it can be read leaves the revision at 0.
	for entry.revision == 0 {
		entry.revision, err = retry(ctx, s.js, func(ctx context.Context) (uint64, error) { return bucket.Create(ctx, key, entry.value) })
		if isRevisionConflict(err) {
			// The holder is this very call if the answer to its first try was lost.
			var stored Holder
			if entry.revision, err = s.readKey(ctx, leaseBucket, key, &stored); entry.revision > 0 && stored.ID != holder.ID {
				return nil, &HeldError{Holder: stored, Revision: entry.revision}
			}
		}
		if err != nil {
			return nil, fmt.Errorf("take lease %s: %w", key, err)
		}
	}
	released := make(chan struct{})
	lease := &Lease{release: sync.OnceFunc(func() { close(released) })}
	lease.ctx, lease.cancel = context.WithCancelCause(ctx)
	lease.keeper.Go(func() { lease.keep(entry, released) })
	return lease, nil
}

// Context ends when the lease is released or lost, or the context that it was taken with ends.
func (l *Lease) Context() context.Context { return l.ctx }

// Release gives the lease up, so that a standby need not wait for it to expire. Until then it is
// renewed even if its context has ended, so that the holder can finish its work.
func (l *Lease) Release() {
	l.cancel(nil)
	l.release()
	l.keeper.Wait()
}

func (l *Lease) keep(entry *leaseEntry, released <-chan struct{}) {
	ctx := context.WithoutCancel(l.ctx)
	// The holder must hear of the expiry when a rival can act on it, not when a renewal next times out.
	expiry := time.AfterFunc(LeaseTTL, func() { l.cancel(fmt.Errorf("%w: it was not renewed for %s", ErrLeaseLost, LeaseTTL)) })
	defer expiry.Stop()
	ticker := time.NewTicker(renewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-released:
			entry.remove(ctx)
			return
		case <-ticker.C:
		}
		attempt := time.Now()
		if err := entry.renew(ctx); err == nil {
			expiry.Reset(LeaseTTL - time.Since(attempt))
		} else if !transient(err) {
			l.cancel(fmt.Errorf("%w: %w", ErrLeaseLost, err))
			ticker.Stop()
		}
	}
}

// A leaseEntry is the key that stands for a lease, at the revision that its holder wrote last.
type leaseEntry struct {
	store    *Store
	bucket   jetstream.KeyValue
	key      string
	value    []byte
	revision uint64
	// written is no later than that write.
	written time.Time
}

func (e *leaseEntry) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*renewInterval)
	defer cancel()
	began := time.Now()
	revision, err := e.bucket.Update(ctx, e.key, e.value, e.revision)
	if errors.Is(err, jetstream.ErrNoStreamResponse) || isRevisionConflict(err) {
		revision, err = e.regain(ctx, err)
	}
	if err == nil {
		e.revision, e.written = revision, began
	}
	return err
}

// regain follows a renewal that was refused. It returns that refusal if the lease may have been another's.
func (e *leaseEntry) regain(ctx context.Context, refusal error) (uint64, error) {
	if _, err := e.store.ensureLeases(ctx); err != nil {
		return 0, err
	}
	stored, err := e.bucket.Get(ctx, e.key)
	switch {
	case transient(err):
		return 0, err
	case err == nil && string(stored.Value()) == string(e.value):
		// A renewal that timed out was stored after all.
		return e.bucket.Update(ctx, e.key, e.value, stored.Revision())
	case err != nil && time.Since(e.written) >= LeaseTTL:
		return 0, refusal
	}
	// The server has restarted without its memory, unless the key has any trace of a rival. Even a released lease leaves one for LeaseTTL.
	return e.bucket.Update(ctx, e.key, e.value, 0)
}

// remove may fail, since the lease then expires by itself.
func (e *leaseEntry) remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	_ = e.bucket.Delete(ctx, e.key, jetstream.LastRevision(e.revision))
}

// A cluster reports a failed expectation without the sequence, under a code of its own.
const codeWrongLastSequenceInCluster jetstream.ErrorCode = 10164

func isRevisionConflict(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, jetstream.ErrKeyExists) || ok && api.ErrorCode == codeWrongLastSequenceInCluster
}
