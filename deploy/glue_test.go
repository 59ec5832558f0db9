package deploy_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/safety"
)

func TestAReleasesOwnGuardRunsOnceForEachPlan(t *testing.T) {
	w, asked := inMemory(t), 0
	release := w.release(configMap("a", "1"))
	release.Guards = []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { asked++; return "frozen", nil }}
	_, err := w.Plan(w.ctx, release)
	require.ErrorIs(t, err, deploy.ErrHeld)
	result, err := w.Tend(w.ctx, release)
	require.ErrorIs(t, err, deploy.ErrHeld)
	require.Equal(t, 2, asked)

	release.Approval = result.Plan.Approval
	w.deploy(release)
	_, err = w.WithGuards(release.Guards...).Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
	require.ErrorIs(t, err, deploy.ErrHeld)
	w.uninstall(deploy.UninstallOptions{})

	_, err = deploy.Pack(w.ctx, release, deploy.PackOptions{Sequence: 1})
	require.ErrorContains(t, err, "or guards")
}

func TestAResultNamesTheChartThatRuns(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Cache: w.memory.Cache()})
	version := func(v string, docs ...string) deploy.Release {
		return w.releaseOf(render.Source(w.chart(templates(docs...).and("Chart.yaml", "{apiVersion: v2, name: web, appVersion: '7', version: "+v+"}"))))
	}
	first, want := version("1.0.0", configMap("a", "1")), deploy.ChartInfo{Name: "web", Version: "1.0.0", AppVersion: "7"}
	require.Equal(t, want, w.deploy(first).Chart)
	require.Zero(t, w.requestsOf(func() { require.Equal(t, want, w.reconcile(first).Chart) }))

	held, err := w.Tend(w.ctx, version("2.0.0"))
	require.ErrorIs(t, err, deploy.ErrHeld)
	require.Equal(t, want, held.Chart)

	require.Equal(t, "2.0.0", w.deploy(version("2.0.0", configMap("a", "2"))).Chart.Version)
	rolledBack, err := w.rollback(deploy.RollbackOptions{})
	require.NoError(t, err)
	require.Equal(t, want, rolledBack.Chart)
}
