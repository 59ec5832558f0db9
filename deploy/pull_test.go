package deploy_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// report returns the agent's report as the hub gets it.
func (w *world) report(last deploy.Result) (received deploy.Report) {
	w.Helper()
	sent, err := w.Report(w.ctx, w.id, last)
	require.NoError(w, err)
	data, err := json.Marshal(sent)
	require.NoError(w, err)
	require.NoError(w, json.Unmarshal(data, &received))
	return received
}

// pack returns the hub's bundle as the agent gets it.
func (w *world) pack(sequence int64, release deploy.Release) *bundle.Bundle {
	w.Helper()
	sealed, err := deploy.Pack(w.ctx, release, deploy.PackOptions{Report: new(w.report(deploy.Result{})), Sequence: sequence})
	require.NoError(w, err)
	data, err := sealed.MarshalBinary()
	require.NoError(w, err)
	sealed, err = bundle.Unmarshal(data)
	require.NoError(w, err)
	return sealed
}

func (w *world) receive(b *bundle.Bundle, want error) deploy.Result {
	w.Helper()
	result, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Receive(ctx, w.id, b) })
	require.ErrorIs(w, err, want)
	return result
}

func TestAHubRendersForItsAgentsCluster(t *testing.T) {
	everywhere(t, func(w *world) {
		other := w.release(widgets("v1"))
		other.Name = "other"
		w.deploy(other)
		seeing := func(tag string) deploy.Release {
			return w.release(`{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {key: "` + tag +
				` {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "NS.example/v1" }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}"}}`)
		}
		minor := w.report(deploy.Result{}).KubeVersion[3:5]
		w.receive(w.pack(1, seeing("a")), nil)
		require.Equal(w, "a "+minor+" true 1 false", w.field("ConfigMap/seen", "data.key"))
		require.Equal(w, 1, w.receive(w.pack(2, seeing("a")), nil).Revision, "the same input makes no revision, though it renders differently")
		w.receive(w.pack(3, seeing("b")), nil)
		require.Equal(w, "b "+minor+" true 2 true", w.field("ConfigMap/seen", "data.key"))
		require.Equal(w, 2, w.deploy(seeing("b")).Revision, "push and pull agree on the input")
	})
}

func TestAnAgentRefusesTheWrongBundle(t *testing.T) {
	w := inMemory(t)
	old := w.pack(1, w.release(configMap("a", "1")))
	w.receive(w.pack(2, w.release(configMap("a", "2"))), nil)
	other := w.release(configMap("b", "1"))
	other.Name = "other"
	foreign, err := deploy.Pack(w.ctx, other, deploy.PackOptions{Sequence: 9})
	require.NoError(w, err)
	foreignRemoval, err := deploy.PackRemoval(other.ID(), deploy.RemovalOptions{Sequence: 9})
	require.NoError(w, err)
	oldRemoval, err := deploy.PackRemoval(w.id, deploy.RemovalOptions{Sequence: 1})
	require.NoError(w, err)
	require.Empty(w, w.writesOf(func() {
		w.receive(old, deploy.ErrStale)
		w.receive(oldRemoval, deploy.ErrStale)
		w.receive(foreign, deploy.ErrInvalid)
		w.receive(foreignRemoval, deploy.ErrInvalid)
		require.NotEmpty(w, w.report(w.receive(nil, deploy.ErrInvalid)).Error)
	}))

	removal, err := deploy.PackRemoval(w.id, deploy.RemovalOptions{Sequence: 3})
	require.NoError(w, err)
	w.refuse(w.releaseOf(removal), deploy.ErrInvalid)
	require.Equal(w, safety.Uninstalled, w.receive(removal, nil).Phase)
	require.Equal(w, safety.Uninstalled, w.receive(removal, nil).Phase)
	w.restart(deploy.Options{})
	w.receive(old, deploy.ErrStale)
	w.lacks("ConfigMap/a")
	require.Equal(w, 1, w.receive(w.pack(4, w.release(configMap("a", "3"))), nil).Revision)
}

func TestAHoldTravelsToTheHubAndItsApprovalBack(t *testing.T) {
	w := inMemory(t)
	w.receive(w.pack(1, w.release(configMaps(9, "1")...)), nil)
	smaller := w.release(configMaps(2, "1")...)
	report := w.report(w.receive(w.pack(2, smaller), deploy.ErrHeld))
	require.Len(w, report.Holds, 1)
	smaller.Approval = report.Approval
	w.receive(w.pack(2, smaller), nil)
	w.lacks("ConfigMap/c8")
}

func TestAnAgentWithNoBundleKeepsItsLastOrders(t *testing.T) {
	w := inMemory(t)
	release := under(correcting, w.release(deployment("web", "a")))
	release.Exclusions = []drift.Exclusion{{Paths: []string{"/spec/replicas"}}}
	w.receive(w.pack(1, release), nil)
	w.edit("Deployment/web", "kubectl-edit", "spec: {replicas: 5, template: {spec: {containers: [{name: app, image: b}]}}}")
	w.restart(deploy.Options{})
	_, err := w.Maintain(w.ctx, w.id)
	require.NoError(w, err)
	require.Equal(w, "a", w.field("Deployment/web", image))
	require.EqualValues(w, 5, w.field("Deployment/web", "spec.replicas"))
}

func TestAnAgentAdoptsWhatAnEarlierOneAppliedIfTold(t *testing.T) {
	everywhere(t, func(w *world) {
		w.create(with(configMap("a", "1"), "data: {old: '1'}"), deployment("web", "a"))
		release := w.release(configMap("a", "1"), deployment("web", "a"))
		w.receive(w.pack(1, release), deploy.ErrPreflight)
		w.restart(deploy.Options{EarlierManagers: []string{"kubectl-create"}})
		result := w.receive(w.pack(1, under(safety.Policy{TakeOwnership: true}, release)), nil)
		require.Equal(w, []string{"adopt ConfigMap/a", "adopt Deployment/web"}, changes(result.Plan))
		require.Contains(w, result.Plan.String(), "- /data/old")
		require.Equal(w, object{"key": "1"}, w.field("ConfigMap/a", "data"))
	})
}

func TestABundleThatWouldReplaceAGeneratedSecretIsHeld(t *testing.T) {
	everywhere(t, func(w *world) {
		version := func(image string) deploy.Release {
			return w.release(deployment("web", image), `{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: {{ ($old.data).password | default (randAlphaNum 16 | b64enc) | quote }} }}`)
		}
		w.receive(w.pack(1, version("a")), nil)
		password := w.field("Secret/db", "data.password")
		require.Contains(w, w.receive(w.pack(2, version("b")), deploy.ErrHeld).Message, "/db")

		release := version("b")
		release.Exclusions = []drift.Exclusion{{Target: drift.Target{Kind: "Secret"}, Paths: []string{"/data/password"}}}
		w.receive(w.pack(2, release), nil)
		w.deploy(version("c")) // in push mode, lookup sees it
		require.Equal(w, password, w.field("Secret/db", "data.password"))
	})
}

func TestAHubRefusesABadReport(t *testing.T) {
	w := inMemory(t)
	for text, want := range map[string]string{
		`null`:                 "no reportVersion",
		`{}`:                   "no reportVersion",
		`{"reportVersion": 2}`: "version 2",
		`{"reportVersion": 1, "name": "web", "namespace": "shop"}`: "does not describe a cluster",
	} {
		var report deploy.Report
		require.NoError(t, json.Unmarshal([]byte(text), &report))
		_, err := deploy.Pack(w.ctx, w.release(configMap("a", "1")), deploy.PackOptions{Report: &report, Sequence: 1})
		require.ErrorIs(t, err, deploy.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
	report := w.report(deploy.Result{})
	report.Name = "other"
	_, err := deploy.Pack(w.ctx, w.release(configMap("a", "1")), deploy.PackOptions{Report: &report, Sequence: 1})
	require.ErrorContains(t, err, "the report is of release shop/other")
}

func TestARemovalFindsItsNamespaceGone(t *testing.T) {
	everywhere(t, func(w *world) {
		w.id.Namespace = "never-made"
		removal, err := deploy.PackRemoval(w.id, deploy.RemovalOptions{Sequence: 1})
		require.NoError(w, err)
		result, err := w.Receive(w.ctx, w.id, removal)
		require.NoError(w, err)
		require.Equal(w, safety.Uninstalled, result.Phase)
	})
}

func (w *world) packRemoval(opts deploy.RemovalOptions) *bundle.Bundle {
	sealed, err := deploy.PackRemoval(w.id, opts)
	require.NoError(w, err)
	return sealed
}

func TestARemovalOfNothingIsRemembered(t *testing.T) {
	for _, history := range []bool{false, true} {
		w := inMemory(t)
		if history {
			w.deploy(w.release(configMap("a", "1")))
			w.uninstall(deploy.UninstallOptions{KeepHistory: true})
		}
		old := w.pack(1, w.release(configMap("a", "1")))
		w.receive(w.packRemoval(deploy.RemovalOptions{Sequence: 2, KeepHistory: true}), nil)
		w.receive(old, deploy.ErrStale)
	}
}

func TestOneSequenceServesOneBundle(t *testing.T) {
	w := inMemory(t)
	first := w.pack(5, w.release(configMap("a", "1")))
	w.receive(first, nil)
	w.receive(w.pack(5, w.release(configMap("a", "2"))), deploy.ErrStale)
	w.receive(w.packRemoval(deploy.RemovalOptions{Sequence: 5}), deploy.ErrStale)
	w.receive(first, nil)

	removal := w.packRemoval(deploy.RemovalOptions{Sequence: 6})
	w.receive(removal, nil)
	w.receive(removal, nil)
	w.receive(w.pack(6, w.release(configMap("a", "1"))), deploy.ErrStale)
	w.deploy(w.release(configMap("mine", "1")))
	w.receive(removal, deploy.ErrStale)
	w.has("ConfigMap/mine")
}

func TestAWrappedBundleKeepsItsSequence(t *testing.T) {
	w := inMemory(t)
	old := w.pack(1, w.release(configMap("a", "1")))
	w.receive(w.pack(2, w.release(configMap("a", "2"))), nil)
	w.refuse(w.releaseOf(bundle.SourceFunc(old.Prepare)), deploy.ErrStale)
}

func TestABundleIsNotReportedUntilItIsTaken(t *testing.T) {
	w := inMemory(t)
	w.receive(w.pack(1, w.release(configMap("a", "1"))), nil)
	next := w.pack(2, w.release(configMap("a", "2")))
	w.memory.Inject(deploytest.Fault{Nth: 1, Match: func(c deploytest.Call) bool { return c.IsWrite() && c.Verb == deploytest.Create }})
	_, err := w.Receive(w.ctx, w.id, next)
	require.True(w, deploy.Retryable(err))
	last, err := w.Maintain(w.ctx, w.id)
	require.NoError(w, err)
	require.EqualValues(w, 1, w.report(last).Sequence)
}

func TestTheFirstReportMakesNoRevision(t *testing.T) {
	w := inMemory(t)
	release := w.release(configMap("a", "1"), secret("random", `{password: "{{ randAlphaNum 16 }}"}`))
	first, err := deploy.Pack(w.ctx, release, deploy.PackOptions{Sequence: 1}) // for a newer Kubernetes than the cluster's
	require.NoError(t, err)
	w.memory.SetVersion("v1.30.0")
	w.receive(first, nil)
	require.Empty(t, w.objectWritesOf(func() { require.Equal(t, 1, w.receive(w.pack(2, release), nil).Revision) }))
}
