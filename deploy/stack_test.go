package deploy_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/stack"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// Package stack's scenarios are here, where they can run on the real API server too.

func (w *world) member(name string, needs []string, docs ...string) stack.Release {
	release := by(safety.Steps{MaxAttempts: 1}, w.release(docs...))
	release.Name = name
	return stack.Release{Release: release, Needs: needs}
}

func needs(names ...string) []string { return names }

func (w *world) stack(releases ...stack.Release) *stack.Stack {
	w.Helper()
	s, err := stack.New(releases...)
	require.NoError(w, err)
	return s
}

type stackCall func(context.Context, *deploy.Deployer) (stack.Result, error)

// once makes one call, in a new process.
func (w *world) once(call stackCall, want error) stack.Result {
	w.Helper()
	w.restart(deploy.Options{})
	result, err := call(w.ctx, w.Deployer)
	require.ErrorIs(w, err, want)
	return result
}

// awaitStack repeats a call until the stack is at rest.
func (w *world) awaitStack(call stackCall, want error) (result stack.Result) {
	w.Helper()
	calls := 0
	_, err := w.Await(w.ctx, func(ctx context.Context) (_ deploy.Result, err error) {
		calls++
		require.Less(w, calls, 300, result.Message)
		result, err = call(ctx, w.Deployer)
		return result.Result, err
	})
	require.ErrorIs(w, err, want)
	return result
}

func states(result stack.Result) (lines []string) {
	for _, o := range result.Releases {
		lines = append(lines, fmt.Sprint(o.ID.Name, " ", o.State))
	}
	return lines
}

func TestAStackIsPlannedAsIfItsNeedsWereApplied(t *testing.T) {
	everywhere(t, func(w *world) {
		version := func(fields, spec string) *stack.Stack {
			things := w.member("things", needs("base"), widget("v1", "w", spec), `{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {
  api: "{{ .Capabilities.APIVersions.Has "NS.example/v1/Widget" }}",
  key: "{{ required "no config" ((lookup "v1" "ConfigMap" "NS" "shared").data).key }}"}}`)
			things.Namespace += "-things"
			return w.stack(things, w.member("base", needs("kinds"), document("v1", "Namespace", "NS-things", ""), configMap("shared", "1")),
				w.member("kinds", nil, with(crd("NS.example", "{type: object, properties: {"+fields+"}}", "v1"), "spec: {scope: Cluster}")))
		}
		s := version("size: {type: integer}", "{size: 1}")
		var planned stack.Result
		require.Empty(w, w.writesOf(func() { planned = w.once(s.Plan, nil) }))
		require.Equal(w, []string{"kinds Planned", "base Planned", "things Planned"}, states(planned))
		plan := planned.Releases[2].Result.Plan
		require.Equal(w, []string{"create ConfigMap/seen", "create Widget/w"}, changes(plan))
		require.Equal(w, w.expand("its namespace comes from release NS/base"), plan.Changes[0].Unchecked)
		require.Equal(w, w.expand("its CRD comes from release NS/kinds"), plan.Changes[1].Unchecked)
		require.Empty(w, plan.Changes[1].Object.Namespace, "its CRD says that it has none")
		require.Equal(w, safety.Deployed, w.awaitStack(s.Reconcile, nil).Phase)

		s = version("size: {type: integer}, colour: {type: string}", "{size: 1, colour: red}")
		plan = w.once(s.Plan, nil).Releases[2].Result.Plan
		require.Equal(w, []string{"update Widget/w"}, changes(plan), "so the first render saw what the later ones do")
		require.Contains(w, plan.String(), `+ /spec/colour: "red"`)
		require.Empty(w, plan.Warnings)
		w.awaitStack(s.Reconcile, nil)
		require.Equal(w, "red", w.field("Widget.NS.example/w", "spec.colour"))
	})
}

func TestACRDFileThatAnEarlierReleaseCreatesIsNotPlannedAgain(t *testing.T) {
	everywhere(t, func(w *world) {
		definition := crd("NS.example", "{type: object}", "v1")
		operator := w.releaseOf(render.Source(w.chart(templates(widget("v1", "w", "{}")).and("crds/widgets.yaml", definition))))
		releases := []stack.Release{w.member("kinds", nil, definition), {Release: operator, Needs: needs("kinds")}}
		plan := w.once(w.stack(releases...).Plan, nil).Releases[1].Result.Plan
		require.Equal(w, []string{"create Widget/w"}, changes(plan))

		releases[1].Approval = plan.ReviewToken
		require.Equal(w, safety.Deployed, w.awaitStack(w.stack(releases...).Reconcile, nil).Phase)
	})
}

func TestOneBadReleaseStopsTheWholeStack(t *testing.T) {
	w := inMemory(t)
	a := func(value string) stack.Release { return w.member("a", nil, configMap("a", value), widgets("v1")) }
	w.awaitStack(w.stack(a("1"), w.member("b", needs("a"), configMaps(4, "1")...)).Reconcile, nil)
	badValue := w.member("b", needs("a"))
	badValue.Source = render.Source(w.chart(templates(configMaps(4, "1")...).and("values.schema.json", `{"additionalProperties": false}`)), values.Set("typo=1"))
	for want, c := range map[string]struct {
		bad  stack.Release
		kind error
	}{
		"/typo":                 {badValue, deploy.ErrInvalid},
		"it renders nothing":    {w.member("b", needs("a")), deploy.ErrHeld},
		"70000":                 {w.member("c", nil, service("web", "{ports: [{port: 70000}]}")), deploy.ErrPreflight},
		"does not serve Gadget": {w.member("c", needs("a"), document("other.example/v1", "Gadget", "g", "")), deploy.ErrKindNotServed},
		"not serve version v2":  {w.member("c", needs("a"), widget("v2", "w", "{}")), deploy.ErrKindNotServed},
		"creates it too":        {w.member("c", nil, configMap("new", "1")), deploy.ErrPreflight},
	} {
		first := w.member("a", nil, configMap("a", "2"), configMap("new", "1"), with(widgets("v1"), "metadata: {labels: {new: 'yes'}}"))
		require.Empty(w, w.writesOf(func() {
			result := w.awaitStack(w.stack(first, c.bad).Reconcile, c.kind)
			require.Equal(w, []string{"a Blocked", c.bad.Name + " Refused"}, states(result))
			require.Contains(w, result.Message, want)
			require.False(w, result.Written)
		}))
	}
	w.awaitStack(w.stack(a("2")).Reconcile, nil)
	w.has("ConfigMap/c3")
}

func TestAStackGoesInOrderAndAFailureStopsOnlyItsDependents(t *testing.T) {
	w := inMemory(t)
	release := func(name string, needs ...string) stack.Release { return w.member(name, needs, deployment(name, name)) }
	s := w.stack(release("app", "db"), release("db"), release("cache"), release("worker", "cache"), release("ui", "app"))
	w.setOutcomes(outcomes{"db": pending, "cache": pending})
	result := w.once(s.Reconcile, nil)
	require.Equal(w, []string{"db Progressing", "app Waiting", "cache Progressing", "worker Waiting", "ui Waiting"}, states(result))
	require.Positive(w, result.RequeueAfter)
	w.lacks("Deployment/app", "Deployment/worker")

	w.setOutcomes(outcomes{"db": failing})
	result = w.awaitStack(s.Reconcile, deploy.ErrFailed)
	require.Equal(w, []string{"db Failed", "app Blocked", "cache Done", "worker Done", "ui Blocked"}, states(result))
	require.Equal(w, safety.Stalled, result.Phase)
	w.lacks("Deployment/app", "Deployment/ui")
}

func TestAReleaseWaitsForItsNeedsToBeHealthyNow(t *testing.T) {
	w := inMemory(t)
	db := w.member("db", nil, deployment("db", "db"))
	db.Policy.Default.NoWait = true
	s := w.stack(db, w.member("app", needs("db"), configMap("app", "1")))
	w.setOutcomes(outcomes{"db": pending})
	result := w.once(s.Reconcile, nil)
	require.Equal(w, []string{"db Done", "app Waiting"}, states(result))
	require.Contains(w, result.Message, "to be healthy: Deployment shop/db")
	require.Empty(w, w.report(result.Releases[1].Result).Error)
	w.setOutcomes(nil)
	require.Equal(w, safety.Deployed, w.awaitStack(s.Reconcile, nil).Phase)
	require.Empty(w, w.writesOf(func() { require.Zero(w, w.once(s.Reconcile, nil).RequeueAfter) }))
}

func TestAKindThatAnOperatorAddsIsAwaited(t *testing.T) {
	w := inMemory(t)
	s := w.stack(w.member("operator", nil, deployment("operator", "operator")), w.member("things", needs("operator"), widget("v1", "w", "{}")))
	w.setOutcomes(outcomes{"operator": pending})
	for range 2 { // before the operator has begun, and while it is under way
		require.Equal(w, []string{"operator Progressing", "things Waiting"}, states(w.once(s.Reconcile, nil)))
	}
	w.create(widgets("v1"))
	w.setOutcomes(nil)
	w.awaitStack(s.Reconcile, nil)
	w.has("Widget.NS.example/w")
}

func TestARolloutIsFinishedWhileTheStackIsRefused(t *testing.T) {
	w := inMemory(t)
	db := w.member("db", nil, deployment("db", "db"))
	w.setOutcomes(outcomes{"db": pending})
	w.once(w.stack(db).Reconcile, nil)
	w.setOutcomes(nil)
	result := w.awaitStack(w.stack(db, w.member("bad", nil, "{{ fail }}")).Reconcile, deploy.ErrInvalid)
	require.Equal(w, safety.Deployed, result.Releases[0].Result.Phase)
	require.True(w, result.Written)
}

func TestAReleaseThatIsRefusedLateStopsThoseAfterIt(t *testing.T) {
	w := inMemory(t)
	bad := w.member("bad", nil, service("web", "{ports: [{port: 70000}]}"))
	bad.Namespace, bad.Policy.CreateNamespace = "new", true
	result := w.once(w.stack(bad, w.member("good", nil, configMap("a", "1"))).Reconcile, deploy.ErrPreflight)
	require.Equal(w, []string{"bad Refused", "good Blocked"}, states(result))
	w.lacks("ConfigMap/a")
}

func TestAnObjectCanMoveToALaterRelease(t *testing.T) {
	w := inMemory(t)
	w.awaitStack(w.stack(w.member("a", nil, configMap("a", "1"), configMap("moved", "1"))).Reconcile, nil)
	w.awaitStack(w.stack(w.member("a", nil, configMap("a", "1")), w.member("b", needs("a"), configMap("moved", "2"))).Reconcile, nil)
	require.Equal(w, "2", w.field("ConfigMap/moved", "data.key"))
}

func TestAStackIsUninstalledInReverse(t *testing.T) {
	w := inMemory(t)
	db, app := w.member("db", nil, configMap("db", "1")), w.member("app", needs("db"), configMap("app", "1"),
		workload("Deployment", "app", "image: app, envFrom: [{configMapRef: {name: db}}]"), hook("pre-delete", job("drain", "slow")))
	s := w.stack(db, app)
	w.awaitStack(s.Reconcile, nil)
	db.Removal.DryRun = true
	require.Empty(w, w.writesOf(func() {
		planned := w.once(w.stack(db, app).Uninstall, nil)
		require.Equal(w, []string{"app Planned", "db Planned"}, states(planned))
		require.Equal(w, []string{"delete ConfigMap/db"}, changes(planned.Releases[1].Result.Plan), "its user goes first")
	}))
	w.setOutcomes(outcomes{"slow": pending})
	for range 2 {
		require.Equal(w, []string{"app Progressing", "db Waiting"}, states(w.once(s.Uninstall, nil)))
	}
	w.has("ConfigMap/db")
	w.setOutcomes(nil)
	require.Equal(w, safety.Uninstalled, w.awaitStack(s.Uninstall, nil).Phase)
	w.lacks("ConfigMap/db", "ConfigMap/app")
	require.Empty(w, w.writesOf(func() { w.once(s.Uninstall, nil) }))
}

// sent returns a stack's bundle as its agent gets it.
func (w *world) sent(b *stack.Bundle, err error) *stack.Bundle {
	w.Helper()
	require.NoError(w, err)
	data, err := b.MarshalBinary()
	require.NoError(w, err)
	b, err = stack.Unmarshal(data)
	require.NoError(w, err)
	return b
}

func (w *world) addOn(value string) *stack.Stack {
	return w.stack(w.member("kinds", nil, widgets("v1")), w.member("web", needs("kinds"), configMap("a", value),
		`{{ if .Capabilities.APIVersions.Has "NS.example/v1" }}`+widget("v1", "w", "{}")+`{{ end }}`))
}

func TestAStackTravelsAsOneMessage(t *testing.T) {
	w := inMemory(t)
	pack := func(sequence int64, s *stack.Stack) (*stack.Bundle, error) {
		return s.Pack(w.ctx, stack.PackOptions{Reports: []deploy.Report{w.report(deploy.Result{})}, Sequence: sequence})
	}
	old := w.sent(pack(1, w.stack(w.member("extra", nil, configMap("extra", "1")), w.member("web", nil, configMap("a", "1")))))
	w.awaitStack(w.sent(pack(2, w.addOn("2"))).Receive, nil)
	w.has("Widget.NS.example/w")

	failed, err := pack(3, w.stack(w.member("kinds", nil, widgets("v1")), w.member("web", nil, "{{ fail }}")))
	require.ErrorIs(w, err, deploy.ErrInvalid)
	require.Empty(w, w.writesOf(func() {
		w.awaitStack(old.Receive, deploy.ErrStale)
		w.awaitStack(failed.Receive, deploy.ErrInvalid)
		w.awaitStack(w.sent(w.addOn("2").PackRemoval(1)).Receive, deploy.ErrStale)
	}))
	removed := w.awaitStack(w.sent(w.addOn("2").PackRemoval(3)).Receive, nil)
	require.Equal(w, []string{"web Done", "kinds Done"}, states(removed))
	w.lacks("ConfigMap/a")
}

// The files are never edited.
func TestStacksOfVersion1AreApplied(t *testing.T) {
	w := inMemory(t)
	receive := func(file string) stack.Result {
		data, err := os.ReadFile("stack/testdata/" + file)
		require.NoError(w, err)
		b, err := stack.Unmarshal(data)
		require.NoError(w, err)
		return w.awaitStack(b.Receive, nil)
	}
	require.Equal(w, []string{"kinds Done", "web Done"}, states(receive("v1.stack")))
	w.has("ConfigMap/a", "Widget.NS.example/w")
	require.Equal(w, []string{"web Done", "kinds Done"}, states(receive("v1-removal.stack")))
	w.lacks("ConfigMap/a")
}
