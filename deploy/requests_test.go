package deploy_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

type requests struct{ reads, dryRuns, writes int }

// requestsOf counts what the server saw during f. In memory, discovery is not counted.
func (w *world) requestsOf(f func()) (n requests) {
	if n.writes = len(w.writesOf(f)); w.memory == nil {
		counts := w.recorder.Counts()
		return requests{counts.Reads, counts.DryRuns, counts.Writes}
	}
	for _, call := range w.memory.Calls() {
		if call.DryRun {
			n.dryRuns++
		} else if !call.IsWrite() && call.Verb != deploytest.Discover {
			n.reads++
		}
	}
	return n
}

// mixed returns n objects: 40% ConfigMaps, 30% Services and 30% Deployments. The first holds value.
func mixed(n int, value string) (docs []string) {
	for i := range n {
		switch name := fmt.Sprint("o", i); {
		case i%10 < 4:
			docs, value = append(docs, configMap(name, value)), "1"
		case i%10 < 7:
			docs = append(docs, service(name, "{}"))
		default:
			docs = append(docs, deployment(name, "a"))
		}
	}
	return docs
}

// countRenders counts how often a release's source is rendered.
type countRenders struct {
	bundle.Source
	n int
}

func (c *countRenders) Prepare(ctx context.Context, req bundle.Request) (bundle.Input, error) {
	input, err := c.Source.Prepare(ctx, req)
	render := input.Render
	input.Render = func(ctx context.Context, env bundle.Environment) (*bundle.Bundle, error) {
		c.n++
		return render(ctx, env)
	}
	return input, err
}

func TestRequestsGrowWithKindsAndNotWithObjects(t *testing.T) {
	for _, n := range []int{20, 100} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			w := onServer(t)
			unhurried := safety.Steps{NoWait: true}
			release := by(unhurried, w.release(mixed(n, "1")...))
			renders := &countRenders{Source: release.Source}
			release.Source = renders
			install := w.requestsOf(func() { w.deploy(release) })
			require.Equal(w, requests{reads: 17, dryRuns: n + 2, writes: n + 5}, install)

			steady := requests{reads: 5} // the state, the revisions and three kinds
			require.Equal(w, steady, w.requestsOf(func() { w.reconcile(release) }))
			w.sleep(0)
			require.Equal(w, steady, w.requestsOf(func() { w.reconcile(release) }), "a change of status needs no second look")
			w.connectAs(w.config)
			require.Equal(w, requests{reads: 9}, w.requestsOf(func() { require.Empty(w, w.reconcile(release).Drift) }), "in a new process")
			require.Equal(w, 1, renders.n)

			changed := by(unhurried, w.release(mixed(n, "2")...))
			var upgrade requests
			require.Len(w, w.objectWritesOf(func() { upgrade = w.requestsOf(func() { w.deploy(changed) }) }), 1)
			require.Equal(w, requests{reads: 14, dryRuns: 1 + 2, writes: 1 + 6}, upgrade)
		})
	}
}

func TestACacheAnswersWhenNothingHasChanged(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Cache: w.memory.Cache()})
	release := under(correcting, w.release(mixed(20, "1")...))
	w.deploy(release)
	require.Zero(w, w.requestsOf(func() { require.Empty(w, w.reconcile(release).Drift) }))

	w.edit("ConfigMap/o1", "kubectl-edit", "data: {key: '2'}")
	require.True(w, w.reconcile(release).Drift[0].Corrected)
	require.Zero(w, w.requestsOf(func() { require.Empty(w, w.reconcile(release).Drift) }))
}

func TestNothingIsWrittenOnAStaleCachesWord(t *testing.T) {
	w := inMemory(t)
	first, second := under(correcting, w.release(configMap("a", "1"))), under(correcting, w.release(configMap("a", "2")))
	empty := w.memory.Clone()
	w.deploy(first)
	behind := w.memory.Clone()
	w.deploy(second)
	for _, stale := range []*deploytest.Cluster{empty, behind} {
		w.restart(deploy.Options{Cache: stale.Cache()})
		require.Empty(w, w.writesOf(func() {
			for range 2 {
				result := w.reconcile(second)
				require.Equal(w, 2, result.Revision)
				require.Empty(w, result.Drift)
			}
		}))
	}
	require.Equal(w, 3, w.reconcile(first).Revision)
}
