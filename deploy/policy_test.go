package deploy_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// These tests change the policy while an action is under way.

const dataClaim = "PersistentVolumeClaim/data"

var namingData = []bundle.Key{{Kind: "PersistentVolumeClaim", Name: "data"}}

func guardClaims(_ context.Context, plan *safety.Plan) (string, error) {
	for _, c := range plan.Changes {
		if c.Op == safety.OpDelete && c.Object.Kind == "PersistentVolumeClaim" {
			return "it deletes a claim", nil
		}
	}
	return "", nil
}

func TestADeletionThatIsNamedMidRolloutIsReviewed(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Guards: []deploy.Guard{guardClaims}})
	w.deploy(w.release(ballast(claim("data", "1Gi"), deployment("web", "a"))...))
	w.setOutcomes(outcomes{"slow": pending})
	release := w.release(ballast(deployment("web", "slow"))...)
	require.Contains(w, changes(w.reconcile(release).Plan), "retain "+dataClaim)

	w.setOutcomes(nil)
	release.Policy.Delete = namingData
	w.deploy(release)
	w.has(dataClaim)
	release.Approval = w.refuse(release, deploy.ErrHeld).Plan.Approval
	w.deploy(release)
	w.lacks(dataClaim)
}

func TestEitherPolicyOfARolloutCanRetain(t *testing.T) {
	for name, c := range map[string]struct{ planned, later safety.Policy }{
		"a kind is no longer retained": {planned: safety.Policy{Retain: []string{"Secret"}}},
		"a kind is newly retained":     {later: safety.Policy{Retain: []string{"Secret"}}},
		"a key is no longer named":     {planned: safety.Policy{Retain: []string{"Secret"}, Delete: []bundle.Key{{Kind: "Secret", Name: "keys"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.deploy(w.release(ballast(secret("keys", "{a: b}"), deployment("web", "a"))...))
			w.setOutcomes(outcomes{"slow": pending})
			release := w.release(ballast(deployment("web", "slow"))...)
			require.Equal(w, safety.Waiting, w.reconcile(under(c.planned, release)).Phase)
			w.setOutcomes(nil)
			w.deploy(under(c.later, release))
			w.reconcile(under(c.later, release))
			w.has("Secret/keys")
		})
	}
}

// beginUninstall leaves one waiting for its hook, with nothing deleted.
func (w *world) beginUninstall(opts deploy.UninstallOptions) {
	w.deploy(w.release(claim("data", "1Gi"), deployment("web", "a"), hook("pre-delete", job("farewell", "slow"))))
	w.setOutcomes(outcomes{"slow": pending})
	result, err := w.Uninstall(w.ctx, w.id, opts)
	require.NoError(w, err)
	require.Equal(w, safety.PreHooks, result.Phase)
	w.setOutcomes(nil)
}

func TestADeletionThatIsNamedMidUninstallIsReviewed(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Guards: []deploy.Guard{guardClaims}})
	w.beginUninstall(deploy.UninstallOptions{})
	opts := deploy.UninstallOptions{Delete: namingData}
	require.Empty(w, w.writesOf(func() {
		result, err := w.Uninstall(w.ctx, w.id, opts)
		require.ErrorIs(w, err, deploy.ErrHeld)
		opts.Approval = result.Plan.Approval
	}))
	w.uninstall(opts)
	w.lacks(dataClaim)
}

func TestWhatAnUninstallNamesDoesNotOutliveIt(t *testing.T) {
	w := inMemory(t)
	w.beginUninstall(deploy.UninstallOptions{Delete: namingData})
	_, err := w.rollback(deploy.RollbackOptions{Revision: 1})
	require.NoError(w, err)
	w.uninstall(deploy.UninstallOptions{})
	w.has(dataClaim)
}

func TestBadInputDoesNotCarryOnAnUninstall(t *testing.T) {
	w := inMemory(t)
	w.beginUninstall(deploy.UninstallOptions{})
	for _, bad := range []deploy.Release{w.release("{{ fail `typo` }}"), under(safety.Policy{Drift: "typo"}, w.release())} {
		require.Empty(w, w.writesOf(func() {
			_, err := w.Tend(w.ctx, bad)
			require.ErrorIs(w, err, deploy.ErrInvalid)
		}))
	}
}

func TestAGuardThatCannotTellStopsTheCall(t *testing.T) {
	w, down := inMemory(t), errors.New("the policy service is down")
	w.restart(deploy.Options{Guards: []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { return "", down }}})
	require.Empty(w, w.writesOf(func() {
		_, err := w.Reconcile(w.ctx, w.release(configMap("a", "1")))
		require.ErrorIs(w, err, down)
		require.True(w, deploy.Retryable(err))
	}))
}

func TestAnUninstallGoesByTheLatestNames(t *testing.T) {
	w := inMemory(t)
	w.beginUninstall(deploy.UninstallOptions{Delete: namingData})
	w.uninstall(deploy.UninstallOptions{})
	w.has(dataClaim)

	w = inMemory(t)
	w.deploy(w.release(claim("data", "1Gi"), hook("post-delete", job("farewell", "slow"))))
	w.setOutcomes(outcomes{"slow": pending})
	result, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
	require.NoError(w, err)
	require.Equal(w, safety.PostHooks, result.Phase)
	w.setOutcomes(nil)
	w.uninstall(deploy.UninstallOptions{Delete: namingData})
	w.lacks(dataClaim)
}

func TestARevisionThatFailsToBeginReleasesNothing(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(ballast(claim("data", "1Gi"))...))
	w.deploy(w.release(ballast()...))
	w.memory.Inject(deploytest.Fault{Nth: 1, Match: func(c deploytest.Call) bool { return c.IsWrite() && c.Verb == deploytest.Create }})
	_, err := w.Tend(w.ctx, under(safety.Policy{Delete: namingData}, w.release(ballast(claim("data", "1Gi"))...)))
	require.True(w, deploy.Retryable(err))
	w.has(dataClaim)
}
