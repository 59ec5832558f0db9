package deploy

import (
	"sync"

	"k8s.io/utils/lru"
)

// A sizedCache keeps the most recently used values, up to a total size. It is safe
// for concurrent use.
type sizedCache[K comparable, V any] struct {
	// mu guards size, and so every change to entries.
	mu            sync.Mutex
	entries       *lru.Cache
	size, maxSize int
}

type sizedValue[V any] struct {
	value V
	size  int
}

// newSizedCache takes a maxCount of 0 as no limit.
func newSizedCache[K comparable, V any](maxCount, maxSize int) *sizedCache[K, V] {
	c := &sizedCache[K, V]{maxSize: maxSize}
	c.entries = lru.NewWithEvictionFunc(maxCount, func(_ lru.Key, entry any) { c.size -= entry.(sizedValue[V]).size })
	return c
}

// get returns zero for a key that has no value.
func (c *sizedCache[K, V]) get(key K) V {
	entry, _ := c.entries.Get(key)
	found, _ := entry.(sizedValue[V])
	return found.value
}

// put keeps no value that is larger than the whole cache.
func (c *sizedCache[K, V]) put(key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries.Remove(key); size > c.maxSize {
		return
	}
	c.entries.Add(key, sizedValue[V]{value, size})
	for c.size += size; c.size > c.maxSize; {
		c.entries.RemoveOldest()
	}
}

func (c *sizedCache[K, V]) remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
}
