package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

// openBucket returns nil if there is no such bucket.
func (s *Store) openBucket(ctx context.Context, name string) (jetstream.KeyValue, error) {
	bucket, err := retry(ctx, s.js, func(ctx context.Context) (jetstream.KeyValue, error) { return s.js.KeyValue(ctx, name) })
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", name, err)
	}
	return bucket, nil
}

func (s *Store) ensureBucket(ctx context.Context, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	if bucket, err := s.openBucket(ctx, config.Bucket); bucket != nil || err != nil {
		return bucket, err
	}
	config.Replicas = s.options.Replicas
	bucket, err := retry(ctx, s.js, func(ctx context.Context) (jetstream.KeyValue, error) { return s.js.CreateKeyValue(ctx, config) })
	switch {
	case hasCode(err, codeCapRequired) && config.MaxBytes == 0:
		config.MaxBytes = bucketCap
		return s.ensureBucket(ctx, config)
	case hasCode(err, codeNoMemory, codeNoPeers) && config.Storage == jetstream.MemoryStorage:
		config.Storage = jetstream.FileStorage
		return s.ensureBucket(ctx, config)
	case err != nil:
		return nil, fmt.Errorf("create bucket %s: %w", config.Bucket, err)
	}
	return bucket, nil
}

// readKey decodes a key's JSON into value and returns its revision, or 0 if there is no such key.
func (s *Store) readKey(ctx context.Context, bucketName, key string, value any) (uint64, error) {
	bucket, err := s.openBucket(ctx, bucketName)
	if bucket == nil {
		return 0, err
	}
	entry, err := retry(ctx, s.js, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return bucket.Get(ctx, key) })
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, nil
	}
	if err == nil {
		err = json.Unmarshal(entry.Value(), value)
	}
	if err != nil {
		return 0, fmt.Errorf("read %s in bucket %s: %w", key, bucketName, err)
	}
	return entry.Revision(), nil
}

// writeKey stores a value as JSON, whatever the key held.
func (s *Store) writeKey(ctx context.Context, bucketName, key string, value any) error {
	encoded, err := events.Marshal(value)
	if err != nil {
		return err
	}
	bucket, err := s.ensureBucket(ctx, jetstream.KeyValueConfig{Bucket: bucketName})
	if err == nil {
		_, err = retry(ctx, s.js, func(ctx context.Context) (uint64, error) { return bucket.Put(ctx, key, encoded) })
	}
	return err
}
