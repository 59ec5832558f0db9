package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

func TestEightUpgradesAtOnceWriteOneAtATime(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(configMaps(10, "first")...))
		var mu sync.Mutex
		var writers []int
		var rivals sync.WaitGroup
		errs := make([]error, 8)
		for i := range errs {
			release := w.release(configMaps(10, fmt.Sprint(i))...)
			rival := deploy.New(w.cluster, helmstore.New(w.cluster), deploy.Options{Observer: func(_ context.Context, e deploy.Event) {
				mu.Lock()
				defer mu.Unlock()
				if e.Type == deploy.EventObjectApplied {
					writers = append(writers, i)
				}
			}})
			rivals.Go(func() { _, errs[i] = rival.Apply(w.ctx, release) })
		}
		rivals.Wait()
		require.NoError(w, errors.Join(errs...))
		require.Len(w, writers, 80)
		for i, writer := range writers {
			require.Equal(w, writers[i/10*10], writer, "writes interleave: %v", writers)
		}
		for i := range 10 {
			require.Equal(w, fmt.Sprint(writers[79]), w.field(fmt.Sprint("ConfigMap/c", i), "data.key"))
		}
		require.Equal(w, []string{"8 superseded", "9 deployed"}, w.history()[7:])
	})
}

func appliesOf(kind string) func(deploytest.Call) bool {
	return func(c deploytest.Call) bool { return c.IsWrite() && c.Ref.Kind == kind }
}

func TestADeadWritersLockExpires(t *testing.T) {
	w := inMemory(t)
	release := w.release(configMaps(3, "1")...)
	w.memory.Inject(deploytest.Fault{Match: appliesOf("ConfigMap"), Err: deploytest.ErrCrashed})
	_, err := w.Reconcile(w.ctx, release)
	require.ErrorIs(w, err, deploytest.ErrCrashed)

	next := w.memory.Process()
	w.cluster, w.clock = next, next
	w.restart(deploy.Options{})
	result, err := w.Reconcile(w.ctx, release)
	require.ErrorIs(w, err, deploy.ErrBusy)
	require.True(w, deploy.Retryable(err))
	require.Positive(w, result.RequeueAfter)
	w.sleep(time.Minute)
	require.Equal(w, safety.Deployed, w.reconcile(release).Phase)
}

func TestAWriterThatHasLostItsLockStops(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Concurrency: 1})
	rival := deploy.New(w.admin, helmstore.New(w.admin), deploy.Options{Clock: w.clock})
	w.memory.Inject(deploytest.Fault{Match: appliesOf("ConfigMap"), Nth: 1, After: true, Do: func(deploytest.Call) {
		w.memory.Advance(2 * time.Minute)
		_, err := rival.Apply(w.ctx, w.release(configMaps(3, "rival")...))
		require.NoError(w, err)
	}})
	_, err := w.Reconcile(w.ctx, w.release(configMaps(3, "slow")...))
	require.ErrorIs(w, err, deploy.ErrBusy)
	for i := range 3 {
		require.Equal(w, "rival", w.field(fmt.Sprint("ConfigMap/c", i), "data.key"))
	}
}

func TestAnOwnerKeepsOthersOut(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Owner: "team-a"})
	w.deploy(w.release(configMap("a", "1")))
	for _, owner := range []string{"", "team-b"} {
		w.restart(deploy.Options{Owner: owner})
		require.Contains(w, w.refuse(w.release(configMap("a", "2")), deploy.ErrNotOwner).Message, "team-a")
		_, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
		require.ErrorIs(w, err, deploy.ErrNotOwner)
	}
	w.restart(deploy.Options{Owner: "team-b", PreviousOwners: []string{"team-a"}})
	w.deploy(w.release(configMap("a", "1")))
	require.Equal(w, "team-b", w.status().Owner)
}

func TestAnOwnerRemovesNothingThatItHasNotTakenOver(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(configMap("a", "1")))
	w.restart(deploy.Options{Owner: "operator"})
	w.refuse(w.release("{{ fail `typo` }}"), deploy.ErrInvalid)
	_, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
	require.ErrorIs(w, err, deploy.ErrNotOwner)
	w.deploy(w.release(configMap("a", "1")))
	w.uninstall(deploy.UninstallOptions{})
}

func TestUnreadableIsNotAbsent(t *testing.T) {
	const state, record = "Secret/safehelm.state.v1.web", "Secret/sh.helm.release.v1.web.v1"
	everywhere(t, func(w *world) {
		release := w.release(configMap("a", "1"))
		w.deploy(release)
		for key := range w.field(state, "data").(object) {
			w.edit(state, "fat-fingers", "data: {"+key+": bm9uc2Vuc2U=}")
		}
		require.Contains(w, w.refuse(w.release(configMap("b", "1")), deploy.ErrUnreadable).Message, "state")

		// The state can be made again from Helm's records.
		w.remove(state)
		require.Equal(w, 1, w.deploy(release).Revision)

		w.edit(record, "fat-fingers", "data: {release: bm9uc2Vuc2U=}")
		w.refuse(w.release(configMap("b", "1")), deploy.ErrUnreadable)
		_, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
		require.ErrorIs(w, err, deploy.ErrUnreadable)
		w.has("ConfigMap/a")
	})
}

func TestAFailedReadChangesNothing(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(configMap("a", "1")))
	w.memory.Inject(deploytest.Fault{Match: func(c deploytest.Call) bool { return c.Ref.Kind == "Secret" && strings.HasPrefix(c.String(), "list") }})
	require.Empty(w, w.writesOf(func() {
		_, err := w.Reconcile(w.ctx, w.release(configMap("b", "1")))
		require.True(w, deploy.Retryable(err))
		require.NotErrorIs(w, err, deploy.ErrNotFound)
	}))
}

func TestAWaitThatIsOvertakenDoesNotFightBack(t *testing.T) {
	type call func(ctx context.Context, w *world, d *deploy.Deployer) (deploy.Result, error)
	upgradeTo := func(image string) call {
		return func(ctx context.Context, w *world, d *deploy.Deployer) (deploy.Result, error) {
			return d.Reconcile(ctx, w.release(deployment("web", image)))
		}
	}
	uninstall := func(ctx context.Context, w *world, d *deploy.Deployer) (deploy.Result, error) {
		return d.Uninstall(ctx, w.id, deploy.UninstallOptions{})
	}
	apply := func(ctx context.Context, w *world, d *deploy.Deployer) (deploy.Result, error) {
		return d.Apply(ctx, w.release(deployment("web", "slow")))
	}
	rollback := func(ctx context.Context, w *world, d *deploy.Deployer) (deploy.Result, error) {
		return d.Rollback(ctx, w.id, deploy.RollbackOptions{Revision: 1})
	}
	awaiting := func(c call) call {
		return func(ctx context.Context, w *world, d *deploy.Deployer) (deploy.Result, error) {
			return d.Await(ctx, func(ctx context.Context) (deploy.Result, error) { return c(ctx, w, d) })
		}
	}
	held := func(ctx context.Context, w *world, d *deploy.Deployer) (deploy.Result, error) {
		w.edit("Deployment/web", "operator", "metadata: {finalizers: [example.com/slow]}")
		return awaiting(uninstall)(ctx, w, d)
	}
	for name, c := range map[string]struct{ wait, overtake call }{
		"Apply by an upgrade":         {apply, upgradeTo("rival")},
		"Apply by an uninstall":       {apply, uninstall},
		"Apply by a rollback":         {apply, rollback},
		"a reconcile by an upgrade":   {awaiting(upgradeTo("slow")), upgradeTo("rival")},
		"a reconcile by an uninstall": {awaiting(upgradeTo("slow")), uninstall},
		"a rollback by an upgrade":    {awaiting(rollback), upgradeTo("rival")},
		"an uninstall by an install":  {held, upgradeTo("rival")},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.deploy(w.release(deployment("web", "old")))
			w.deploy(w.release(deployment("web", "new")))
			w.setOutcomes(outcomes{"slow": pending, "old": pending})
			rival := deploy.New(w.admin, helmstore.New(w.admin), deploy.Options{Clock: w.memory})
			var after []string
			w.clock = &serverClock{tick: sync.OnceFunc(func() {
				_, err := c.overtake(w.ctx, w, rival)
				require.NoError(w, err)
				after = w.history()
			})}
			w.restart(deploy.Options{})
			_, err := c.wait(w.ctx, w, w.Deployer)
			require.ErrorIs(w, err, deploy.ErrStale)
			require.Equal(w, after, w.history())
		})
	}
}

func TestAnAwaitedCallMaySupersedeItself(t *testing.T) {
	w := inMemory(t)
	w.setOutcomes(outcomes{"slow": pending})
	image := "slow"
	result, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) {
		result, err := w.Reconcile(ctx, w.release(deployment("web", image)))
		if image == "slow" {
			// The fix's record is created, and the reply is lost.
			image = "fixed"
			w.memory.Inject(deploytest.Fault{
				Match: func(c deploytest.Call) bool { return c.IsWrite() && c.Verb == deploytest.Create },
				Nth:   1, After: true, Err: context.DeadlineExceeded,
			})
		}
		if deploy.Retryable(err) {
			result.RequeueAfter = time.Second
		}
		return result, err
	})
	require.NoError(t, err)
	require.Equal(t, safety.Deployed, result.Phase)
	require.Equal(t, []string{"1 failed", "2 deployed"}, w.history())
}

func TestAnAwaitedUninstallGivesWayAfterAnError(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(deployment("web", "old")))
	rival := deploy.New(w.admin, helmstore.New(w.admin), deploy.Options{Clock: w.memory})
	w.memory.Inject(deploytest.Fault{Nth: 1, Match: appliesOf("Deployment")})
	w.clock = &serverClock{tick: sync.OnceFunc(func() {
		_, err := rival.Apply(w.ctx, w.release(deployment("web", "rival")))
		require.NoError(w, err)
	})}
	w.restart(deploy.Options{})
	_, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) {
		return w.Uninstall(ctx, w.id, deploy.UninstallOptions{})
	})
	require.ErrorIs(w, err, deploy.ErrStale)
	w.has("Deployment/web")
}
