package deploy_test

import (
	"context"
	"maps"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/internal/podstatus"
	"github.com/safehelm/safehelm/internal/testenv"
)

// underControllers runs a scenario under Kubernetes' own controllers, and under
// their models in memory. In both, workloads have pods, and the controllers
// have done all that they can whenever a sleep of the world's clock returns.
func underControllers(t *testing.T, scenario func(w *world)) {
	t.Helper()
	parallel(t)
	t.Run("memory", func(t *testing.T) { scenario(inMemoryWith(t, deploytest.Options{Controllers: true})) })
	t.Run("controllers", func(t *testing.T) {
		skipIfShort(t)
		scenario(on(t, testenv.WithControllers(t)))
	})
}

// controllers is a world's view of the real ones.
type controllers struct {
	*testenv.Settler
	outcomes outcomes
}

func (w *world) followControllers() {
	w.controllers = &controllers{Settler: w.env.Settler(w.ns)}
	w.clock = &settlingClock{settle: w.settle}
}

func (w *world) setBehaviors(byImage outcomes) {
	byImage = maps.Clone(byImage) // the kubelet reads it from another goroutine
	w.controllers.outcomes = byImage
	behaviors := map[deploytest.Outcome]podstatus.Behavior{pending: podstatus.Hangs, failing: podstatus.Crashes, imageMissing: podstatus.Missing}
	w.env.Kubelet.SetRule(w.ns, func(image string) podstatus.Behavior { return behaviors[byImage[image]] })
}

// settle waits for the controllers. A Deployment of a failing image does not
// wait for its progress deadline.
func (w *world) settle() {
	c := w.controllers
	c.Wait(w)
	if len(c.outcomes) > 0 {
		c.PassDeadlines(w, func(d *appsv1.Deployment) bool {
			return c.outcomes[d.Spec.Template.Spec.Containers[0].Image] == failing
		})
	}
}

// setLog sets the log of a workload's pods, which run the given image.
func (w *world) setLog(workload, image, text string) {
	if w.memory != nil {
		w.memory.SetLogs(w.ref(workload), text)
	} else {
		w.env.Kubelet.SetLog(w.ns, image, text)
	}
}

// A settlingClock skips the time that it is asked to sleep, and waits for the
// controllers instead. The times that they write are not skipped.
type settlingClock struct {
	serverClock
	settle func()
}

func (c *settlingClock) Sleep(ctx context.Context, d time.Duration) error {
	c.skipped.Add(int64(d))
	c.settle()
	return ctx.Err()
}
