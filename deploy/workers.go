package deploy

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// each calls work for every item, on at most the given number of goroutines,
// and returns an error for each. All have ended when it returns.
func each[T any](ctx context.Context, workers int, items []T, work func(i int, item T) error) []error {
	errs := make([]error, len(items))
	var next atomic.Int64
	drain := func() {
		for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
			if errs[i] = ctx.Err(); errs[i] == nil {
				errs[i] = try(func() error { return work(i, items[i]) })
			}
		}
	}
	var others sync.WaitGroup
	for range min(workers, len(items)) - 1 {
		others.Go(drain)
	}
	drain()
	others.Wait()
	return errs
}

// byKind splits items that are in install order into the batches that can be written at once.
func byKind[T interface{ GroupKind() schema.GroupKind }](ordered []T) (batches [][]T) {
	for start, end := 0, 1; end <= len(ordered); end++ {
		if end == len(ordered) || ordered[end].GroupKind().Kind != ordered[start].GroupKind().Kind {
			batches, start = append(batches, ordered[start:end]), end
		}
	}
	return batches
}
