package helmchart

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func load(t *testing.T, name, metadata string) *Chart {
	t.Helper()
	c, err := FromFS(fstest.MapFS{
		"Chart.yaml":  {Data: []byte("apiVersion: v2\nversion: 1.0.0\nname: " + name + "\n" + metadata)},
		"values.yaml": {Data: []byte("exports: {data: {list: [{a: 1}]}}")},
	})
	require.NoError(t, err)
	return c
}

const dependencies = `
keywords: [b, a]
dependencies:
- {name: db, version: 1.x, alias: one, import-values: [data]}
- {name: db, version: 1.x, alias: two, condition: two.enabled}`

func TestWithSubcharts(t *testing.T) {
	bare, db := load(t, "web", dependencies), load(t, "db", "")
	require.Len(t, bare.Missing(), 2)

	whole, err := bare.WithSubcharts(db, db)
	require.NoError(t, err)
	assert.Empty(t, whole.Missing())
	assert.Len(t, whole.Shared().Dependencies(), 1)
	assert.NotEqual(t, bare.Digest(), whole.Digest())
	assert.Len(t, bare.Missing(), 2)
	assert.Nil(t, db.Shared().Parent())
}

func TestMemo(t *testing.T) {
	type key struct{}
	c, calls := load(t, "web", ""), 0

	failure := errors.New("not yet")
	_, err := Memo(t.Context(), c, key{}, func() (int, error) { return 0, failure })
	require.ErrorIs(t, err, failure)

	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			got, err := Memo(t.Context(), c, key{}, func() (int, error) { calls++; return calls, nil })
			assert.NoError(t, err)
			assert.Equal(t, 1, got)
		})
	}
	wg.Wait()
}

func TestMemoStopsWaitingWhenCancelled(t *testing.T) {
	type key struct{}
	c := load(t, "web", "")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Memo(t.Context(), c, key{}, func() (int, error) {
		return Memo(cancelled, c, key{}, func() (int, error) { return 0, nil })
	})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestMemoIsSharedBetweenSynctestBubbles(t *testing.T) {
	type key struct{}
	c, building, arrived := load(t, "web", ""), make(chan struct{}), make(chan struct{})
	ask := func(t *testing.T, build func() (int, error)) {
		got, err := Memo(t.Context(), c, key{}, build)
		assert.NoError(t, err)
		assert.Equal(t, 1, got)
	}
	again := func() (int, error) { return 2, nil }

	var wg sync.WaitGroup
	wg.Go(func() {
		synctest.Test(t, func(t *testing.T) {
			ask(t, func() (int, error) { close(building); <-arrived; return 1, nil })
		})
	})
	<-building
	synctest.Test(t, func(t *testing.T) { close(arrived); ask(t, again) })
	wg.Wait()
	ask(t, again)
}
