package web

import (
	"time"

	lru "k8s.io/apimachinery/pkg/util/cache"
)

// A cache keeps the values that were used last, for a while. It is safe for concurrent use.
type cache[K comparable, V any] struct {
	entries *lru.LRUExpireCache
	life    time.Duration
}

func newCache[K comparable, V any](size int, life time.Duration) *cache[K, V] {
	return &cache[K, V]{lru.NewLRUExpireCache(size), life}
}

// get makes a value that is missing. Callers that miss at the same time each make their own.
func (c *cache[K, V]) get(key K, create func() (V, error)) (V, error) {
	if value, found := c.entries.Get(key); found {
		return value.(V), nil
	}
	value, err := create()
	if err == nil {
		c.entries.Add(key, value, c.life)
	}
	return value, err
}
