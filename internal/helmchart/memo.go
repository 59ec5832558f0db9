package helmchart

import (
	"context"
	"sync"
	"sync/atomic"
)

// A memoEntry holds no channel. Tests share a chart between synctest bubbles,
// and using a channel outside the bubble that made it ends the process.
type memoEntry[T any] struct {
	building sync.Mutex
	value    atomic.Pointer[T]
}

// Memo returns what build derives from c, calling it once for each key, however
// many goroutines ask. An error is not remembered. As with context values, a
// key is of a type private to its package; it lives as long as the chart.
func Memo[K comparable, T any](ctx context.Context, c *Chart, key K, build func() (T, error)) (T, error) {
	var zero T
	stored, ok := c.memo.Load(key)
	if !ok {
		stored, _ = c.memo.LoadOrStore(key, new(memoEntry[T]))
	}
	entry := stored.(*memoEntry[T])
	if value := entry.value.Load(); value != nil {
		return *value, nil
	}
	if err := lock(ctx, &entry.building); err != nil {
		return zero, err
	}
	defer entry.building.Unlock()
	if entry.value.Load() == nil {
		value, err := build()
		if err != nil {
			return zero, err
		}
		entry.value.Store(&value)
	}
	return *entry.value.Load(), nil
}

// lock takes mu, unless ctx ends first. In that case a goroutine goes on waiting,
// and unlocks mu as soon as it gets it.
func lock(ctx context.Context, mu *sync.Mutex) error {
	if mu.TryLock() {
		return nil
	}
	taken := make(chan struct{})
	go func() {
		mu.Lock()
		select {
		case taken <- struct{}{}:
		case <-ctx.Done():
			mu.Unlock()
		}
	}()
	select {
	case <-taken:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
