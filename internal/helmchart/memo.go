package helmchart

import "context"

type memoEntry[T any] struct {
	turn  chan struct{} // a lock that a context can stop waiting for
	value T
	built bool
}

// Memo returns what build derives from c, calling it once for each key, however
// many goroutines ask. An error is not remembered. As with context values, a
// key is of a type private to its package; it lives as long as the chart.
func Memo[K comparable, T any](ctx context.Context, c *Chart, key K, build func() (T, error)) (T, error) {
	var zero T
	stored, ok := c.memo.Load(key)
	if !ok {
		stored, _ = c.memo.LoadOrStore(key, &memoEntry[T]{turn: make(chan struct{}, 1)})
	}
	entry := stored.(*memoEntry[T])
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return zero, ctx.Err()
	}
	if !entry.built {
		value, err := build()
		if err != nil {
			return zero, err
		}
		entry.value, entry.built = value, true
	}
	return entry.value, nil
}
