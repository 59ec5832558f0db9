package deploy_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func frozen(context.Context, *safety.Plan) (string, error) { return "changes are frozen", nil }

func TestAReleasesGuardsJudgeItsSavedPlan(t *testing.T) {
	w := inMemory(t)
	release := w.release(configMap("a", "1"))
	release.Guards = []deploy.Guard{func(context.Context, *safety.Plan) (string, error) {
		return "", fmt.Errorf("%w: not here", deploy.ErrDenied)
	}}
	saved, _, err := w.Planner().Reconcile(w.ctx, release)
	require.ErrorIs(w, err, deploy.ErrDenied)
	require.Nil(w, saved)

	release.Guards = []deploy.Guard{frozen}
	saved = w.save(release)
	require.Empty(w, w.writesOf(func() { w.applyPlan(saved, "", deploy.ErrHeld) }))
	w.applyPlan(saved, saved.Plan().Approval, nil)
	w.has("ConfigMap/a")
}

func TestAReleasesGuardsStopItsWholeStack(t *testing.T) {
	w := inMemory(t)
	db, app := w.member("db", nil, configMap("db", "1")), w.member("app", needs("db"), configMap("app", "1"))
	guardedDB, guardedApp := db, app
	guardedDB.Guards, guardedApp.Guards = []deploy.Guard{frozen}, []deploy.Guard{frozen}
	require.Empty(w, w.writesOf(func() {
		require.Equal(w, []string{"db Blocked", "app Refused"}, states(w.once(w.stack(db, guardedApp).Reconcile, deploy.ErrHeld)))
	}))

	w.awaitStack(w.stack(db, app).Reconcile, nil)
	var held *safety.Plan
	require.Empty(w, w.writesOf(func() {
		result := w.once(w.stack(guardedDB, app).Uninstall, deploy.ErrHeld)
		require.Equal(w, []string{"app Blocked", "db Refused"}, states(result))
		held = result.Releases[1].Result.Plan
	}))
	_, err := w.stack(guardedDB, app).PackRemoval(1)
	require.ErrorContains(w, err, "has guards")

	guardedDB.Removal.Approval = held.Approval
	w.awaitStack(w.stack(guardedDB, app).Uninstall, nil)
	w.lacks("ConfigMap/db", "ConfigMap/app")
}

func TestARefusedStackKeepsAReleasesReadinessChecks(t *testing.T) {
	w := inMemory(t)
	db := w.member("db", nil, deployment("db", "db"))
	db.Readiness = map[schema.GroupKind]deploy.ReadyCheck{
		{Group: "apps", Kind: "Deployment"}: func(context.Context, *unstructured.Unstructured) (string, error) { return "it has no leader", nil },
	}
	w.once(w.stack(db).Reconcile, nil)
	result := w.once(w.stack(db, w.member("bad", nil, "{{ fail }}")).Reconcile, deploy.ErrInvalid)
	require.Equal(w, safety.Waiting, result.Releases[0].Result.Phase)
}

func TestAnUnhealthyNeedDoesNotHideABadRelease(t *testing.T) {
	w := inMemory(t)
	db := w.member("db", nil, deployment("db", "db"))
	db.Policy.Default.NoWait = true
	w.setOutcomes(outcomes{"db": pending})
	w.once(w.stack(db).Reconcile, nil)
	other := w.member("other", nil, configMap("other", "1"))

	bad := w.stack(db, other, w.member("app", needs("db"), service("web", "{ports: [{port: 70000}]}")))
	require.Empty(w, w.writesOf(func() {
		w.once(bad.Plan, deploy.ErrPreflight)
		require.Equal(w, []string{"db Blocked", "other Blocked", "app Refused"}, states(w.once(bad.Reconcile, deploy.ErrPreflight)))
	}))

	early := w.stack(db, other, w.member("app", needs("db"), widget("v1", "w", "{}")))
	require.Equal(w, []string{"db Done", "other Done", "app Waiting"}, states(w.once(early.Reconcile, nil)))
}
