package web

import (
	"sync"
	"time"

	lru "k8s.io/apimachinery/pkg/util/cache"
)

// A cache keeps the values that were used last, for a while. It is safe for concurrent use.
type cache[K comparable, V any] struct {
	entries *lru.LRUExpireCache
	life    time.Duration
	keeping sync.Mutex
}

func newCache[K comparable, V any](size int, life time.Duration) *cache[K, V] {
	return &cache[K, V]{entries: lru.NewLRUExpireCache(size), life: life}
}

// keep gives all callers the same value, whose life starts again with each.
func (c *cache[K, V]) keep(key K, create func() V) V {
	c.keeping.Lock()
	defer c.keeping.Unlock()
	value, found := c.entries.Get(key)
	if !found {
		value = create()
	}
	c.entries.Add(key, value, c.life)
	return value.(V)
}

func (c *cache[K, V]) find(key K) (V, bool) {
	value, found := c.entries.Get(key)
	typed, _ := value.(V)
	return typed, found
}

func (c *cache[K, V]) put(key K, value V) { c.entries.Add(key, value, c.life) }
func (c *cache[K, V]) drop(key K)         { c.entries.Remove(key) }

// get makes a value that is missing. Callers that miss at the same time each make their own.
func (c *cache[K, V]) get(key K, create func() (V, error)) (V, error) {
	if value, found := c.find(key); found {
		return value, nil
	}
	value, err := create()
	if err == nil {
		c.put(key, value)
	}
	return value, err
}
