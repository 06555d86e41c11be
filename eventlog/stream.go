package eventlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A stream is one incarnation of a JetStream stream. Its methods fail with [ErrReplaced] once
// another stream has taken its name.
type stream struct {
	js  jetstream.JetStream
	api jetstream.Stream
	// info is as it was when the stream was opened.
	info jetstream.StreamInfo
}

var errNoLeader = errors.New("the stream has no leader")

// lookUp returns a stream as its leader has it. While there is none, any replica answers, and one that
// lags would make stored events look lost.
func lookUp(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	return retry(ctx, js, func(ctx context.Context) (jetstream.Stream, error) {
		api, err := js.Stream(ctx, name)
		if err == nil && !fromLeader(api.CachedInfo()) {
			err = errNoLeader
		}
		return api, err
	})
}

// fromLeader rests on a server listing all replicas but itself. One that has only just started lists none.
func fromLeader(info *jetstream.StreamInfo) bool {
	cluster := info.Cluster
	return info.Config.Replicas <= 1 || cluster != nil && cluster.Leader != "" && len(cluster.Replicas) > 0 &&
		!slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Name == cluster.Leader })
}

// openStream returns nil if there is no such stream.
func (s *Store) openStream(ctx context.Context, name string) (*stream, error) {
	api, err := lookUp(ctx, s.js, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", name, err)
	}
	return &stream{js: s.js, api: api, info: *api.CachedInfo()}, nil
}

// ensureStream opens a stream for writing, and creates it if need be.
func (s *Store) ensureStream(ctx context.Context, config jetstream.StreamConfig) (*stream, error) {
	existing, err := s.openStream(ctx, config.Name)
	if err != nil {
		return nil, err
	}
	if existing == nil {
		_, err = retry(ctx, s.js, func(ctx context.Context) (jetstream.Stream, error) { return s.js.CreateStream(ctx, config) })
	} else if current, changed := amended(existing.info.Config, config); changed {
		_, err = retry(ctx, s.js, func(ctx context.Context) (jetstream.Stream, error) { return s.js.UpdateStream(ctx, current) })
	} else {
		return existing, nil
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, fmt.Errorf("set up stream %s: %w", config.Name, namingCap(err))
	}
	created, err := s.openStream(ctx, config.Name)
	if created == nil && err == nil {
		err = fmt.Errorf("stream %s: %w", config.Name, ErrReplaced)
	}
	return created, err
}

// amended raises an existing stream's cap, and stops compressing one that has been given replicas.
func amended(current, wanted jetstream.StreamConfig) (_ jetstream.StreamConfig, changed bool) {
	if 0 < current.MaxBytes && current.MaxBytes < wanted.MaxBytes {
		current.MaxBytes, changed = wanted.MaxBytes, true
	}
	if current.Replicas > 1 && current.Compression != jetstream.NoCompression {
		current.Compression, changed = jetstream.NoCompression, true
	}
	return current, changed
}

// compression is off for a replicated stream. When a server (2.15.3) restarts, it cuts such a stream
// back to replay its Raft log. That sets off compressing the last block, to which it then appends
// plain messages, and the block is corrupt. A few restarts do that to a majority.
func compression(replicas int) jetstream.StoreCompression {
	if replicas > 1 {
		return jetstream.NoCompression
	}
	return jetstream.S2Compression
}

func (s *Store) streamConfig(name, subjects string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        name,
		Subjects:    []string{subjects},
		Storage:     jetstream.FileStorage,
		Compression: compression(s.options.Replicas),
		Replicas:    s.options.Replicas,
		MaxBytes:    s.options.MaxStreamBytes,
		// A full stream must refuse new messages, not drop old ones.
		Discard:            jetstream.DiscardNew,
		DenyDelete:         true,
		AllowAtomicPublish: true,
		// No write depends on this window, and a long one slows the server's start.
		Duplicates: 100 * time.Millisecond,
	}
}

func (s *stream) name() string { return s.info.Config.Name }

// current returns the stream's information as it is now.
func (s *stream) current(ctx context.Context) (*jetstream.StreamInfo, error) {
	api, err := lookUp(ctx, s.js, s.name())
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !api.CachedInfo().Created.Equal(s.info.Created) {
		err = ErrReplaced
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", s.name(), err)
	}
	return api.CachedInfo(), nil
}

// stateOf returns the stream's state, with the subjects that match a filter and have messages. It reads no block.
func (s *stream) stateOf(ctx context.Context, filter string) (jetstream.StreamState, error) {
	info, err := retry(ctx, s.js, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		// Info changes the handle that it is called on, and others share this stream's.
		api, err := s.js.Stream(ctx, s.name())
		if err != nil {
			return nil, err
		}
		return api.Info(ctx, jetstream.WithSubjectFilter(filter))
	})
	if err != nil {
		return jetstream.StreamState{}, s.readError(ctx, err)
	}
	return info.State, nil
}

// subjectsOn returns those subjects in order.
func (s *stream) subjectsOn(ctx context.Context, filter string) ([]string, error) {
	state, err := s.stateOf(ctx, filter)
	return slices.Sorted(maps.Keys(state.Subjects)), err
}

// get returns the message at a sequence or, given a subject filter, the first match from there on.
// It returns nil if there is none.
func (s *stream) get(ctx context.Context, sequence uint64, options ...jetstream.GetMsgOpt) (*message, error) {
	return s.fetch(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.api.GetMsg(ctx, sequence, options...)
	})
}

// at returns the message at a sequence, or nil if this very stream lacks it.
func (s *stream) at(ctx context.Context, sequence uint64) (*message, error) {
	msg, err := s.get(ctx, sequence)
	if msg != nil || err != nil {
		return msg, err
	}
	// A server that is stopping also says that there is no such message, so ask again once one is known to lead.
	if _, err := s.current(ctx); err != nil {
		return nil, err
	}
	if msg, err = s.get(ctx, sequence); msg == nil && err == nil {
		_, err = s.current(ctx)
	}
	return msg, err
}

// lastOn returns the last message on a subject, or nil.
func (s *stream) lastOn(ctx context.Context, subject string, firstFault faultFinder) (*message, error) {
	last := func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.api.GetLastMsgForSubject(ctx, subject)
	}
	msg, err := s.fetch(ctx, last)
	if msg != nil || err != nil {
		return msg, err
	}
	// The server also finds none if it cannot read the one that it has.
	state, err := s.stateOf(ctx, subject)
	if len(state.Subjects) == 0 {
		return nil, err
	}
	if msg, err = s.fetch(ctx, last); msg != nil || err != nil {
		return msg, err
	}
	return nil, firstFault(ctx, state.LastSeq)
}

func (s *stream) fetch(ctx context.Context, call func(context.Context) (*jetstream.RawStreamMsg, error)) (*message, error) {
	raw, err := retry(ctx, s.js, call)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, s.readError(ctx, err)
	}
	return &message{sequence: raw.Sequence, subject: raw.Subject, header: raw.Header, payload: raw.Data}, nil
}

// readError explains a failed request. The server refuses in many ways while it deletes a stream.
func (s *stream) readError(ctx context.Context, err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("stream %s: %w", s.name(), ErrReplaced)
	}
	if _, refused := errors.AsType[*jetstream.APIError](err); refused && !transient(err) {
		if _, now := s.current(ctx); errors.Is(now, ErrReplaced) {
			return now
		}
	}
	return fmt.Errorf("read stream %s: %w", s.name(), err)
}
