package eventlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
)

const poolPrefix = "pool."

// A Member is one of the workers that share all of a store's hubs among themselves.
//
// Deprecated: internal to fleetfold. Use workers.RunPool.
type Member struct {
	*Lease
	store *Store
	key   string
}

// JoinPool makes the caller a member until it releases the lease or loses it.
//
// Deprecated: internal to fleetfold. Use workers.RunPool.
func (s *Store) JoinPool(ctx context.Context) (*Member, error) {
	key := poolPrefix + uuid.NewString()
	lease, err := s.lease(ctx, key, "worker")
	if err != nil {
		return nil, err
	}
	return &Member{Lease: lease, store: s, key: key}, nil
}

// Share returns how many of some hubs fall to this member. The members' shares add up to that
// number, and differ by at most one.
func (m *Member) Share(ctx context.Context, hubs int) (int, error) {
	const subjectPrefix = "$KV." + leaseBucket + "."
	stream, err := m.store.openStream(ctx, "KV_"+leaseBucket)
	if stream == nil {
		return 0, fmt.Errorf("list the workers: %w", cmp.Or(err, ErrLeaseLost))
	}
	members := []string{subjectPrefix + m.key}
	for msg, err := range stream.read(ctx, query{through: Follow - 1, filters: []string{subjectPrefix + poolPrefix + "*"}}) {
		if err != nil {
			return 0, fmt.Errorf("list the workers: %w", err)
		}
		// A released lease leaves an empty marker behind.
		if len(msg.payload) > 0 {
			members = append(members, msg.subject)
		}
	}
	slices.Sort(members)
	members = slices.Compact(members)
	share := hubs / len(members)
	if slices.Index(members, subjectPrefix+m.key) < hubs%len(members) {
		share++
	}
	return share, nil
}
