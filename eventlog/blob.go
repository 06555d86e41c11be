package eventlog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// blobTimeout bounds one transfer, which the client would otherwise give only a few seconds.
const blobTimeout = 10 * time.Minute

// putLines stores lines as one object, compressed with Zstandard. It creates the object store if need be.
func (s *Store) putLines(ctx context.Context, name string, meta jetstream.ObjectMeta, lines Lines, f framing) error {
	blobs, err := retry(ctx, s.js, func(ctx context.Context) (jetstream.ObjectStore, error) { return s.js.ObjectStore(ctx, name) })
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		blobs, err = s.createObjects(ctx, jetstream.ObjectStoreConfig{Bucket: name, Replicas: s.options.Replicas})
	}
	if err != nil {
		return fmt.Errorf("set up object store %s: %w", name, namingCap(asFull(err)))
	}
	var compressed bytes.Buffer
	if err := f.compress(&compressed, lines); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	_, err = blobs.Put(ctx, meta, &compressed)
	return asFull(err)
}

// createObjects gives the object store the cap of its hub's facts, if the account requires one.
func (s *Store) createObjects(ctx context.Context, config jetstream.ObjectStoreConfig) (jetstream.ObjectStore, error) {
	blobs, err := retry(ctx, s.js, func(ctx context.Context) (jetstream.ObjectStore, error) { return s.js.CreateObjectStore(ctx, config) })
	if !hasCode(err, codeCapRequired) || config.MaxBytes != 0 {
		return blobs, err
	}
	hub, _ := streams.Split(config.Bucket)
	facts, factsErr := s.openStream(ctx, resourceName(hub, factsPart))
	if facts == nil {
		return nil, cmp.Or(factsErr, err)
	}
	config.MaxBytes = facts.info.Config.MaxBytes
	return s.createObjects(ctx, config)
}

// An objectStream reads an object store as the stream that it is. The client's own listing and
// reading wait for good on a damaged message.
type objectStream struct {
	*stream
	// descriptions and chunks begin the subjects of those.
	descriptions, chunks string
}

// openObjects returns nil if there is no such object store.
func (s *Store) openObjects(ctx context.Context, name string) (*objectStream, error) {
	stream, err := s.openStream(ctx, "OBJ_"+name)
	if stream == nil {
		return nil, err
	}
	return &objectStream{stream, "$O." + name + ".M.", "$O." + name + ".C."}, nil
}

// names reads no block, but may lag in a cluster.
func (o *objectStream) names(ctx context.Context) (names []string, _ error) {
	subjects, err := o.subjectsOn(ctx, o.descriptions+">")
	for _, subject := range subjects {
		if name, err := base64.URLEncoding.DecodeString(strings.TrimPrefix(subject, o.descriptions)); err == nil {
			names = append(names, string(name))
		}
	}
	return names, err
}

func (o *objectStream) descriptionSubject(name string) string {
	return o.descriptions + base64.URLEncoding.EncodeToString([]byte(name))
}

// describe returns nil for an object that is missing or whose description is damaged.
func (o *objectStream) describe(ctx context.Context, name string) (object *jetstream.ObjectInfo, _ error) {
	for msg, err := range o.read(ctx, query{through: Follow - 1, filters: []string{o.descriptionSubject(name)}}) {
		if err != nil {
			return nil, err
		}
		object = new(jetstream.ObjectInfo)
		if json.Unmarshal(msg.payload, object) != nil || object.Deleted {
			object = nil
		}
	}
	return object, nil
}

// remove leaves no marker behind, unlike the client's Delete.
func (o *objectStream) remove(ctx context.Context, name string) error {
	object, err := o.describe(ctx, name)
	if object != nil {
		err = o.purge(ctx, jetstream.WithPurgeSubject(o.chunks+object.NUID))
	}
	if err != nil {
		return err
	}
	return o.purge(ctx, jetstream.WithPurgeSubject(o.descriptionSubject(name)))
}

// removeOrphans removes the chunks that no description names, as a killed writer leaves them. No object may be on its way.
func (o *objectStream) removeOrphans(ctx context.Context) error {
	names, err := o.names(ctx)
	if err != nil {
		return err
	}
	orphans, err := o.subjectsOn(ctx, o.chunks+">")
	// To read the descriptions loads a block for each, which is seldom called for.
	if len(orphans) <= len(names) {
		return err
	}
	for _, name := range names {
		object, err := o.describe(ctx, name)
		if err != nil {
			return err
		}
		orphans = slices.DeleteFunc(orphans, func(subject string) bool { return object != nil && subject == o.chunks+object.NUID })
	}
	for _, subject := range orphans {
		if err := o.purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
			return err
		}
	}
	return nil
}

// lines yields an object's lines.
func (o *objectStream) lines(ctx context.Context, object *jetstream.ObjectInfo, f framing) Lines {
	return flow.Fallible(func(yield func([]byte, error) bool) error {
		var content bytes.Buffer
		for chunk, err := range o.read(ctx, query{through: Follow - 1, filters: []string{o.chunks + object.NUID}}) {
			if err != nil {
				return err
			}
			content.Write(chunk.payload)
		}
		if uint64(content.Len()) != object.Size { //nolint:gosec // A length is not negative.
			return fmt.Errorf("object %s has %d of its %d bytes", object.Name, content.Len(), object.Size)
		}
		return f.inflate(&content, yield)
	})
}
