package source

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/safehelm/safehelm/internal/charttree"
)

// A Cache keeps charts, listings and registry tokens in memory, and drops the
// least recently used. What one credential fetched is never served to another.
// Loads that need the same thing at once share one download.
//
// The zero value is ready. A Cache is safe for concurrent use, and must be
// neither changed nor copied once used.
type Cache struct {
	// MaxBytes bounds the estimated size of what is kept. Zero means 256 MiB.
	MaxBytes int64
	// Refresh is how long an index, a tag or an archive's URL is assumed to be
	// unchanged. Zero means one minute; a negative value asks on every load.
	Refresh time.Duration

	mu      sync.Mutex
	entries map[key]*list.Element
	recent  list.List // of *entry, the last used first
	weight  int64
	filling map[key]chan struct{}
}

// A partition is a hash of the server, credentials and settings of a download, so
// that callers with different access share no entry. The empty partition is for
// data derived from bytes that the caller already has.
type partition string

type key struct {
	partition  partition
	kind, name string
}

type entry struct {
	key     key
	value   weighed
	fetched time.Time
}

type weighed interface{ size() int64 }

func (c loaded) size() int64 { return c.weight }

// entryOverhead keeps the number of tiny entries bounded too.
const entryOverhead = 512

func (e *entry) size() int64 { return e.value.size() + int64(len(e.key.name)) + entryOverhead }

// forever accepts an entry of any age, for what is named by its digest.
var forever time.Time

// cached returns the value under k if it was fetched no earlier than since.
// Otherwise it calls fill, for one caller at a time, with the outdated value if
// there is one. Errors are not cached, so one caller's cancellation does not fail
// the others.
func cached[T weighed](ctx context.Context, c *Cache, k key, since time.Time, fill func(old T) (T, error)) (T, error) {
	for {
		var old T
		e, fresh, busy := c.claim(k, since)
		if e != nil {
			old = e.value.(T)
		}
		switch {
		case fresh:
			return old, nil
		case busy == nil:
			defer c.release(k)
			asked := time.Now()
			value, err := fill(old)
			if err == nil {
				c.put(&entry{k, value, asked})
			}
			return value, err
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return *new(T), ctx.Err()
		}
	}
}

// claim looks k up. If there is no fresh entry and no fill in progress, the caller
// must fill k and then release it.
func (c *Cache) claim(k key, since time.Time) (e *entry, fresh bool, busy <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.entries[k]; element != nil {
		c.recent.MoveToFront(element)
		if e = element.Value.(*entry); !e.fetched.Before(since) {
			return e, true, nil
		}
	}
	if done := c.filling[k]; done != nil {
		return nil, false, done
	}
	if c.filling == nil {
		c.entries, c.filling = map[key]*list.Element{}, map[key]chan struct{}{}
	}
	c.filling[k] = make(chan struct{})
	return e, false, nil
}

func (c *Cache) release(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.filling[k])
	delete(c.filling, k)
}

func (c *Cache) put(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[e.key]; old != nil {
		c.remove(old)
	}
	budget := cmp.Or(c.MaxBytes, 256<<20)
	if e.size() > budget {
		return
	}
	c.entries[e.key] = c.recent.PushFront(e)
	for c.weight += e.size(); c.weight > budget; {
		c.remove(c.recent.Back())
	}
}

func (c *Cache) remove(element *list.Element) {
	e := c.recent.Remove(element).(*entry)
	delete(c.entries, e.key)
	c.weight -= e.size()
}

// fresh is the earliest time at which a listing still counts as current.
func (l *loader) fresh() time.Time {
	return l.started.Add(-max(cmp.Or(l.Cache.Refresh, time.Minute), 0))
}

// weigh estimates the memory that c holds.
func weigh(c *charttree.Chart) int64 {
	const perFile, parsedValues = 128, 3 // the second is a multiple of the text
	total := int64(cap(c.Schema))
	for _, files := range [][]*charttree.File{c.Templates, c.Files} {
		for _, f := range files {
			total += int64(cap(f.Data)+len(f.Name)) + perFile
		}
	}
	if f := c.ValuesFile; f != nil {
		total += int64(cap(f.Data) + len(f.Data)*parsedValues)
	}
	for _, sub := range c.Dependencies() {
		total += weigh(sub)
	}
	return total
}
