package yamldoc

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// A Cache keeps what has been decoded during one call. It travels in the
// context, because a caller's own source may stand between those who share it.
// It is safe for concurrent use, and its zero value is empty.
type Cache struct {
	byText sync.Map
}

type cacheKey struct{}

// WithNewCache returns a context that has an empty cache.
func WithNewCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, cacheKey{}, new(Cache))
}

// WithCache is [WithNewCache], unless ctx already has a cache.
func WithCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, cacheKey{}, CacheOf(ctx))
}

// CacheOf returns the cache of ctx, or else an empty one.
func CacheOf(ctx context.Context) *Cache {
	if c, ok := ctx.Value(cacheKey{}).(*Cache); ok {
		return c
	}
	return new(Cache)
}

// Check decodes texts, for a caller that modifies no object and reads neither
// spec nor status. It leaves out those that specs, which may be nil, has seen.
func (c *Cache) Check(texts []string, specs *Specs) []Decoded {
	return inParallel(texts, func(text string) Decoded {
		if d, ok := c.byText.Load(text); ok {
			return d.(Decoded)
		}
		d := decodeParts(text, specs.decodePart)
		c.byText.Store(text, d)
		return d
	})
}

// Peek decodes all of each text, for a caller that modifies no object.
func (c *Cache) Peek(texts ...string) []Decoded {
	return inParallel(texts, func(text string) Decoded {
		d := c.Take(text)
		c.byText.Store(text, d)
		return d
	})
}

// Take decodes all of a text, and forgets it. The caller owns the objects.
func (c *Cache) Take(text string) Decoded {
	if d, ok := c.byText.LoadAndDelete(text); ok && !d.(Decoded).abridged {
		return d.(Decoded)
	}
	return Decode(text)
}

// bytesPerWorker is about a millisecond of work.
const bytesPerWorker = 16 << 10

// inParallel returns when every worker has ended.
func inParallel(texts []string, decode func(string) Decoded) []Decoded {
	all, size := make([]Decoded, len(texts)), 0
	for _, text := range texts {
		size += len(text)
	}
	one := func(i int) {
		defer func() {
			if p := recover(); p != nil {
				all[i].Err = fmt.Errorf("panic: %v", p)
			}
		}()
		all[i] = decode(texts[i])
	}
	var next atomic.Int64
	drain := func() {
		for i := int(next.Add(1)) - 1; i < len(texts); i = int(next.Add(1)) - 1 {
			one(i)
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(texts), size/bytesPerWorker) - 1 {
		others.Go(drain)
	}
	drain()
	others.Wait()
	return all
}
