package deploy_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/safety"
)

var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}

func TestApplyRidesOutARestartOfTheAPIServer(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	w := on(t, testenv.Own(t))
	stopped, restarted := false, false
	w.Deployer = deploy.New(w.cluster, helmstore.New(w.cluster), deploy.Options{LockTTL: time.Hour, Observer: func(_ context.Context, e deploy.Event) {
		if e.Type == deploy.EventObjectApplied && !stopped {
			stopped = true
			w.env.StopAPIServer()
		}
	}})
	release, failures := w.release(secret("first", "{key: value}"), configMap("second", "1")), 0
	result, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) {
		if failures == 2 && !restarted { // the second could not even read the release
			restarted = true
			require.NoError(w, w.env.RestartAPIServer())
		}
		result, err := w.Reconcile(ctx, release)
		if require.NotErrorIs(w, err, deploy.ErrBusy, "the lock that it could not give up is its own"); err != nil {
			failures++
		}
		return result, err
	})
	require.NoError(w, err)
	require.True(w, restarted)
	require.Equal(w, safety.Deployed, result.Phase)
	require.Equal(w, []string{"1 deployed"}, w.history())
}

func TestAnOutageIsAwaitedForTheTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		err         error
		from, lasts time.Duration
		gives       time.Duration // when Apply fails, or -1
	}{
		"a short one":            {errRefused, time.Second, time.Minute, -1},
		"a server that starts":   {apierrors.NewServiceUnavailable("starting"), time.Second, time.Minute, -1},
		"one from the start":     {apierrors.NewServiceUnavailable("starting"), 0, time.Minute, -1},
		"a long one":             {errRefused, time.Second, time.Hour, safety.DefaultTimeout},
		"a server never reached": {errRefused, 0, time.Hour, 0},
		"lost credentials":       {apierrors.NewUnauthorized("expired"), time.Second, time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.setOutcomes(outcomes{"slow": pending})
			began, down := w.clock.Now(), false
			w.memory.Inject(deploytest.Fault{Err: c.err, Match: func(deploytest.Call) bool { return down }})
			release := w.release(deployment("web", "slow"))
			_, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) {
				since := w.clock.Now().Sub(began) - c.from
				if down = since >= 0 && since < c.lasts; since >= c.lasts {
					w.setOutcomes(nil)
				}
				return w.Reconcile(ctx, release)
			})
			if c.gives < 0 {
				require.NoError(w, err)
				return
			}
			require.ErrorIs(w, err, c.err)
			require.InDelta(w, (c.from + c.gives).Seconds(), w.clock.Now().Sub(began).Seconds(), 1)
		})
	}
}

// aheadClock is a writer's clock that is wrong by a day.
type aheadClock struct{ deploy.Clock }

func (c aheadClock) Now() time.Time { return c.Clock.Now().Add(24 * time.Hour) }

func TestALockDatedFarAheadIsShownAndTakenOver(t *testing.T) {
	for name, opts := range map[string]func(w *world) deploy.Options{
		"a wrong clock": func(w *world) deploy.Options { return deploy.Options{Clock: aheadClock{w.clock}} },
		"a long TTL":    func(w *world) deploy.Options { return deploy.Options{Clock: w.clock, LockTTL: 24 * time.Hour} },
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.deploy(w.release(configMap("a", "1")))
			require.Nil(w, w.status().Lock)
			dying, options := w.memory.Process(), opts(w)
			dying.Inject(deploytest.Fault{Match: appliesOf("ConfigMap"), Err: deploytest.ErrCrashed})
			options.Identity = "operator-7"
			_, err := deploy.New(dying, helmstore.New(dying), options).Reconcile(w.ctx, w.release(configMap("a", "2")))
			require.ErrorIs(w, err, deploytest.ErrCrashed)

			began, lock := w.clock.Now(), w.status().Lock
			require.Equal(w, "operator-7", lock.Holder)
			require.WithinDuration(w, began.Add(24*time.Hour), lock.Expires, time.Minute)
			_, err = w.Reconcile(w.ctx, w.release(configMap("a", "3")))
			require.ErrorIs(w, err, deploy.ErrBusy)
			require.Regexp(w, "operator-7 holds its lock.*taken over once", err.Error())
			w.deploy(w.release(configMap("a", "3")))
			require.InDelta(w, 60, w.clock.Now().Sub(began).Seconds(), 2)
		})
	}
}

func TestALockDatedFarAheadStandsWhileItIsRenewed(t *testing.T) {
	w := inMemory(t)
	slow, rival := w.memory.Process(), w.release(configMaps(8, "rival")...)
	slow.Inject(deploytest.Fault{Match: appliesOf("ConfigMap"), Do: func(deploytest.Call) {
		w.memory.Advance(20 * time.Second)
		if _, err := w.Reconcile(w.ctx, rival); !errors.Is(err, deploy.ErrBusy) {
			w.Errorf("the rival got in: %v", err)
		}
	}})
	writer := deploy.New(slow, helmstore.New(slow), deploy.Options{Clock: w.clock, LockTTL: 24 * time.Hour, Concurrency: 1})
	_, err := writer.Apply(w.ctx, w.release(configMaps(8, "ours")...))
	require.NoError(w, err)
}

func TestAPendingRevisionDatedFarAheadIsTakenOver(t *testing.T) {
	w := inMemory(t)
	_, err := helmstore.New(w.admin).PutRecord(w.ctx, &deploy.Record{
		Revision:  deploy.Revision{Location: deploy.Location{Namespace: w.ns, Name: w.id.Name}, Number: 1, Status: deploy.StatusPendingInstall},
		Namespace: w.ns, LastDeployed: w.clock.Now().Add(24 * time.Hour),
	}, deploy.PutOptions{})
	require.NoError(w, err)
	began := w.clock.Now()
	w.deploy(w.release(configMap("a", "1")))
	require.InDelta(w, 10, w.clock.Now().Sub(began).Minutes(), 1)
}
