package eventlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

const (
	// LeaseTTL is how long a lease outlives its holder's last renewal.
	LeaseTTL      = 6 * time.Second
	renewInterval = time.Second
	// leaseBucket is kept in memory, so no lease survives the embedded server of a killed process.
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
type Lease struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// Lease takes a role for the hub, or returns a [*HeldError].
func (h *Hub) Lease(ctx context.Context, role Role, purpose string) (*Lease, error) {
	lease, err := h.store.lease(ctx, h.leaseKey(role), purpose)
	if held, ok := errors.AsType[*HeldError](err); ok {
		held.Hub, held.Role = h.name, role
	}
	return lease, err
}

// AwaitLease waits until it can take a role. It calls held with each refusal, and gives up if that
// returns an error.
func (h *Hub) AwaitLease(ctx context.Context, role Role, purpose string, held func(*HeldError) error) (*Lease, error) {
	for {
		lease, err := h.Lease(ctx, role, purpose)
		refusal, ok := errors.AsType[*HeldError](err)
		if !ok {
			return lease, err
		}
		if err := held(refusal); err != nil {
			return nil, err
		}
		if err := pause(ctx, renewInterval/4); err != nil {
			return nil, err
		}
	}
}

// TakeLease takes a role unless its holder is alive. It waits out the lease of a dead one.
func (h *Hub) TakeLease(ctx context.Context, role Role, purpose string) (*Lease, error) {
	var first uint64
	return h.AwaitLease(ctx, role, purpose, func(held *HeldError) error {
		if first == 0 {
			first = held.Revision
		}
		if held.Revision > first {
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

func (s *Store) lease(ctx context.Context, key, purpose string) (*Lease, error) {
	// The TTL is the bucket's, since an update would drop a key's own.
	bucket, err := s.ensureBucket(ctx, jetstream.KeyValueConfig{Bucket: leaseBucket, TTL: LeaseTTL, Storage: jetstream.MemoryStorage})
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // It only describes the holder.
	value, err := events.Marshal(Holder{ID: uuid.New(), Purpose: purpose, Host: host, PID: os.Getpid()})
	if err != nil {
		return nil, err
	}
	revision, err := retry(ctx, func() (uint64, error) { return bucket.Create(ctx, key, value) })
	if isRevisionConflict(err) {
		held := new(HeldError)
		if held.Revision, err = s.readKey(ctx, leaseBucket, key, &held.Holder); err == nil {
			return nil, held
		}
	}
	if err != nil {
		return nil, fmt.Errorf("take lease %s: %w", key, err)
	}
	lease := &Lease{done: make(chan struct{})}
	lease.ctx, lease.cancel = context.WithCancelCause(ctx)
	go lease.keep(&leaseEntry{bucket: bucket, key: key, value: value, revision: revision})
	return lease, nil
}

// Context ends when the lease is released or lost, or the context that it was taken with ends.
func (l *Lease) Context() context.Context { return l.ctx }

// Release gives the lease up, so that a standby need not wait for it to expire. Until then it is
// renewed even if its context has ended, so that the holder can finish its work.
func (l *Lease) Release() {
	l.cancel(nil)
	l.done <- struct{}{}
	<-l.done
}

func (l *Lease) keep(entry *leaseEntry) {
	defer close(l.done)
	ctx := context.WithoutCancel(l.ctx)
	ticker := time.NewTicker(renewInterval)
	defer ticker.Stop()
	for renewed := time.Now(); ; {
		select {
		case <-l.done:
			entry.remove(ctx)
			return
		case <-ticker.C:
		}
		attempt := time.Now()
		err := entry.renew(ctx)
		if err == nil {
			renewed = attempt
		} else if !transient(err) || time.Since(renewed) > LeaseTTL {
			l.cancel(fmt.Errorf("%w: %w", ErrLeaseLost, err))
			ticker.Stop()
		}
	}
}

// A leaseEntry is the key that stands for a lease, at the revision that its holder wrote last.
type leaseEntry struct {
	bucket   jetstream.KeyValue
	key      string
	value    []byte
	revision uint64
}

func (e *leaseEntry) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*renewInterval)
	defer cancel()
	revision, err := e.bucket.Update(ctx, e.key, e.value, e.revision)
	if isRevisionConflict(err) {
		// A renewal that timed out may have been stored after all.
		if stored, getErr := e.bucket.Get(ctx, e.key); getErr == nil && string(stored.Value()) == string(e.value) {
			revision, err = e.bucket.Update(ctx, e.key, e.value, stored.Revision())
		}
	}
	if err == nil {
		e.revision = revision
	}
	return err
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
