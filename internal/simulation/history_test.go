package simulation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A story is a history that is written out.
type story struct {
	*simulation
	t *testing.T
}

func apply(in input, steps safety.Steps) request {
	return request{verb: reconcile, input: in, settings: settings{Policy: safety.Policy{Default: steps}}}
}

// ends expects a request to come to rest in a phase.
func (s story) ends(r request, want safety.Phase) {
	result, _ := s.start("whole", nil).finish(r)
	require.Nil(s.t, s.broken, "%s", s.world)
	require.Equal(s.t, want, result.Phase, "%s", s.world)
}

// strike repeats a request until a fault has struck its first write of an object.
func (s story) strike(r request, verb deploytest.Verb, key bundle.Key, fault deploytest.Fault) {
	p := s.start("struck", nil)
	fault.Nth, fault.Match = 1, func(c deploytest.Call) bool { return c.IsWrite() && c.Verb == verb && c.Ref.Key == key }
	p.cluster.Inject(fault)
	_, _ = p.finish(r)
	require.True(s.t, p.cluster.Crashed() || fault.Do != nil, "%s", s.world)
	s.sleep(lockTTL)
}

// helmRollsBackDuringUpgrade has Helm begin to restore an object that a call is about to prune.
func (s story) helmRollsBackDuringUpgrade() error {
	before := inputOf("a b web")
	s.ends(apply(before, safety.Steps{}), safety.Deployed)
	p, h := s.start("upgrading", nil), helm{s.world}
	p.cluster.Inject(deploytest.Fault{
		Match: func(c deploytest.Call) bool { return c.IsWrite() && c.Ref.Key == objects["c"].Key }, Nth: 1,
		Do: func(deploytest.Call) { h.run(h.rollback(1), 1) },
	})
	_, err := p.do(apply(before.without("b").with("c"), safety.Steps{}))
	return err
}

// TestHistories pins rare histories that seeds have found, since any change to
// the Deployer's requests gives each seed another.
func TestHistories(t *testing.T) {
	var plain safety.Steps
	brief := safety.Steps{MaxHistory: 1, MaxAttempts: 1}
	cleanUp := safety.Steps{OnFailure: safety.FailureCleanUp}
	crash := deploytest.Fault{Err: deploytest.ErrCrashed}
	small := inputOf("a b web")

	for name, tell := range map[string]func(story){
		"new input after half a commit": func(s story) {
			s.ends(apply(small, brief), safety.Deployed)
			s.strike(apply(small.with("c"), brief), deploytest.Update, recordKey(1), crash)
			s.ends(apply(small.with("d").running(fails, "web"), brief), safety.Stalled)
		},
		"an abandon after half a commit": func(s story) {
			s.ends(apply(small, plain), safety.Deployed)
			s.strike(apply(small.with("c"), plain), deploytest.Update, recordKey(1), crash)
			s.ends(request{verb: abandon, history: true}, "")
			s.checkRecords()
		},
		"a lock that expires before it is granted": func(s story) {
			s.strike(apply(small, plain), deploytest.Create, stateKey, deploytest.Fault{After: true, Do: func(deploytest.Call) {
				s.sleep(lockTTL + time.Second)
				s.ends(request{verb: uninstall}, safety.Uninstalled)
			}})
		},
		"a copy of a dropped Secret that is gone": func(s story) {
			s.ends(apply(small.with("secret"), plain), safety.Deployed)
			s.outside(func() { check(s.cluster.Remove(objects["secret"])) })
			s.ends(apply(small.with("migrate").running(fails, "migrate"), brief), safety.Stalled)
			s.ends(request{verb: compare}, safety.Stalled)
		},
		"a copy of a dropped Secret whose record is gone": func(s story) {
			s.ends(apply(small.with("secret", "verify").running(fails, "verify"), brief), safety.Stalled)
			for _, more := range []string{"c", "d"} {
				s.ends(apply(small.with(more, "migrate").running(fails, "migrate"), brief), safety.Stalled)
			}
			s.ends(request{verb: compare}, safety.Stalled)
		},
		"recreation is allowed after the rollout has stalled": func(s story) {
			s.ends(apply(small, plain), safety.Deployed)
			r := apply(small.with("migrate"), brief)
			r.input.Selector = "green"
			s.ends(r, safety.Stalled)
			r.settings.Recreate, r.token = []string{"Deployment"}, "again"
			s.ends(r, safety.Deployed)
		},
		"a claim is retained by a clean-up and again by an uninstall": func(s story) {
			r := apply(small.with("data", "verify").running(flaky, "verify"), cleanUp)
			s.ends(r, safety.Stalled)
			r.token = "again"
			s.ends(r, safety.Deployed)
			s.tearDown()
		},
		"a clean-up of what could not be read": func(s story) {
			failing := small.with("widget").running(fails, "web")
			s.ends(apply(failing, brief), safety.Stalled)
			s.cluster.SetAvailable(customGroup, false)
			r := apply(failing.with("c"), safety.Steps{OnFailure: safety.FailureCleanUp, CRDs: safety.CRDsUpgrade})
			_, _ = s.start("blind", nil).do(r)
			require.Equal(s.t, 2, s.latest().number, "%s", s.world)
			s.relent()
			s.ends(r, safety.Stalled)
		},
		"a clean-up after an earlier failure has pruned": func(s story) {
			s.ends(apply(small, plain), safety.Deployed)
			s.ends(apply(small.without("b").with("verify").running(fails, "verify"), brief), safety.Stalled)
			s.ends(apply(small.running(fails, "web"), cleanUp), safety.Stalled)
		},
		"an invalid object whose namesake is being deleted": func(s story) {
			r, secret := apply(small.with("secret"), plain), objects["secret"]
			s.ends(r, safety.Deployed)
			s.outside(func() {
				check(s.cluster.Edit(secret, "kubectl-edit", func(obj *unstructured.Unstructured) { obj.SetFinalizers([]string{finalizer}) }))
				check(s.cluster.Remove(secret))
			})
			r.input.Mistake = "object"
			s.ends(r, safety.Deployed)
		},
		"an upgrade in the middle of a check for drift": func(s story) {
			s.ends(apply(small, plain), safety.Deployed)
			p := s.start("checking", nil)
			p.cluster.Inject(deploytest.Fault{
				Match: func(c deploytest.Call) bool { return c.Ref.Kind == "ConfigMap" }, Nth: 1,
				Do: func(deploytest.Call) { s.ends(apply(small.with("secret"), plain), safety.Deployed) },
			})
			result, err := p.do(request{verb: compare})
			require.ErrorIs(s.t, err, deploy.ErrBusy, "%s", s.world)
			require.Empty(s.t, result.Drift)
		},
		"a record that lands after its number has been trimmed": func(s story) {
			p := s.start("stalled", nil)
			p.cluster.Inject(deploytest.Fault{
				Match: func(c deploytest.Call) bool { return c.IsWrite() && c.Ref.Key == recordKey(1) }, Nth: 1,
				Do: func(deploytest.Call) {
					p.call.inFlight = true
					s.sleep(lockTTL + time.Second)
					s.ends(apply(small, brief), safety.Deployed)
					s.ends(apply(small.with("c"), brief), safety.Deployed)
				},
			})
			_, err := p.do(apply(small, brief))
			require.ErrorIs(s.t, err, deploy.ErrBusy, "%s", s.world)
			s.ends(apply(small.with("c"), brief), safety.Deployed)
			s.ends(apply(small.with("d"), plain), safety.Deployed)
			require.Equal(s.t, "failed", text(s.live[recordKey(1)], "metadata", "labels", "status"))
		},
		"a crash just after a late namesake is taken in": func(s story) {
			r := apply(small.with("migrate").running(fails, "web"), cleanUp)
			r.settings.TakeOwnership = true
			_, _ = s.start("planning", nil).do(r)
			s.outside(func() { s.squat(objects["b"]) })
			s.strike(r, deploytest.Apply, objects["b"].Key, deploytest.Fault{After: true, Err: deploytest.ErrCrashed})
			s.ends(r, safety.Stalled)
			require.Contains(s.t, s.live, objects["b"].Key)
			require.NotContains(s.t, s.live, objects["a"].Key)
		},
		"Helm rolls back during an upgrade": func(s story) {
			require.ErrorIs(s.t, s.helmRollsBackDuringUpgrade(), deploy.ErrBusy, "%s", s.world)
			require.Contains(s.t, s.live, objects["b"].Key)
		},
		"the cache answers after half a commit": func(s story) {
			r := apply(small, plain)
			s.strike(r, deploytest.Update, recordKey(1), deploytest.Fault{After: true, Err: deploytest.ErrCrashed})
			s.ends(r, safety.Deployed)
			s.checkQuietForOthers(r)
		},
		"the cache lacks an object that was just created": func(s story) {
			p, r := s.start("lagging", s.cache), apply(small.running(hangs, "web"), plain)
			for range 2 { // the first call waits for the CRD
				_, _ = p.do(r)
			}
			s.cache.catchUpSecrets(s.world)
			result, _ := p.do(r)
			require.Equal(s.t, safety.Waiting, result.Phase, "%s", s.world)
		},
		"Helm's rollback over a pending revision is adopted": func(s story) {
			h := helm{s.world}
			s.ends(apply(small, plain), safety.Deployed)
			_, _ = s.start("upgrading", nil).do(apply(small.running(hangs, "web"), plain))
			h.finish(h.rollback(1))
			s.ends(apply(small, plain), safety.Deployed)
			require.Equal(s.t, 3, s.latest().number, "%s", s.world)
			s.checkRecords()
		},
		"a process that has compared the same objects adopts Helm's rollback": func(s story) {
			h, p, r := helm{s.world}, s.start("remembering", nil), apply(small.with("secret", "widget"), plain)
			h.installAndLeave(r.input, deploy.StatusDeployed)
			for range 2 {
				_, _ = p.finish(r)
			}
			h.finish(h.rollback(1))
			_, _ = p.finish(r)
			s.checkQuietForOthers(r)
		},
		"Helm upgrades while a dropped object is in use": func(s story) {
			h, r := helm{s.world}, apply(small.without("b").with("c"), plain)
			s.ends(apply(small, plain), safety.Deployed)
			s.moveIn(neighbours[0], []string{"b"})
			s.ends(apply(small.without("b"), plain), safety.Deployed)
			h.finish(h.upgrade(r.input))
			s.ends(r, safety.Deployed)
			require.Contains(s.t, s.live, objects["b"].Key)
			s.moveOut()
			s.ends(r, safety.Deployed)
			require.NotContains(s.t, s.live, objects["b"].Key)
		},
		"hooks that are retained outlast their owner": func(s story) {
			s.moveIn(neighbours[0], []string{"account"})
			s.ends(apply(small.with("account", "scratch"), plain), safety.Deployed)
			s.tearDown()
			require.Contains(s.t, s.live, bundle.Key{Kind: "ServiceAccount", Namespace: namespace, Name: "account"})
			require.Contains(s.t, s.live, bundle.Key{Kind: claimKind, Namespace: namespace, Name: "scratch"})
		},
		"drift is told once for a release that has no state": func(s story) {
			s.ends(apply(small, plain), safety.Deployed)
			s.ends(request{verb: abandon, history: true}, "")
			p := s.start("checking", nil)
			for range 2 {
				result, _ := p.do(request{verb: compare})
				require.NotEmpty(s.t, result.Drift, "the owner references are gone")
			}
		},
		"a stranger takes a name during Helm's uninstall": func(s story) {
			helm{s.world}.installAndLeave(small, deploy.StatusUninstalling)
			s.outside(func() {
				check(s.cluster.Remove(objects["a"]))
				s.squat(objects["a"])
			})
			s.sleep(time.Hour)
			_, err := s.start("late", nil).finish(apply(small, plain))
			require.ErrorIs(s.t, err, deploy.ErrPreflight, "%s", s.world)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := story{newSimulation(t.Context(), 1), t}
			tell(s)
			require.Nil(t, s.broken, "%s", s.world)
		})
	}
}
