package cluster_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/integration/helm3"
	"github.com/safehelm/safehelm/internal/testenv"
)

func webChart() *chart.Chart {
	return &chart.Chart{
		Metadata: &chart.Metadata{APIVersion: "v2", Name: "web", Version: "2.0.0", Keywords: []string{"shop"}},
		Values:   map[string]any{"replicas": 2},
		Schema:   []byte(`{"type":"object"}`),
		Files:    []*chart.File{{Name: "README.md", Data: []byte("# web")}},
		Templates: []*chart.File{
			{Name: "templates/NOTES.txt", Data: []byte("Hello")},
			{Name: "templates/b.yaml", Data: fmt.Appendf(nil, settings+"data: {was: '{{ .Values.password }} {{ .Values.replicas }}'}", "b")},
			{Name: "templates/hook.yaml", Data: fmt.Appendf(nil, settings+"  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: '3'}", "hook")},
		},
	}
}

// stored returns the first record's Secret and its JSON.
func (f fixture) stored(t *testing.T) (*unstructured.Unstructured, map[string]any) {
	t.Helper()
	secret, err := f.cluster.Get(t.Context(), f.secretRef(firstRecord))
	require.NoError(t, err)
	data := []byte(secret.Object["data"].(map[string]any)["release"].(string))
	for range 2 {
		data, err = base64.StdEncoding.AppendDecode(nil, data)
		require.NoError(t, err)
	}
	zr, err := gzip.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	var document map[string]any
	require.NoError(t, json.NewDecoder(zr).Decode(&document))
	return secret, document
}

func TestARecordIsWhatHelmWouldWrite(t *testing.T) {
	ours, theirs := setup(t), setup(t)
	ours.put(t, sample(ours.at))
	config := testenv.Get(t).Config()
	rel, err := helm3.Configuration(t, config, ours.at.Namespace).Releases.Get("web", 1)
	require.NoError(t, err)
	require.NoError(t, helm3.Configuration(t, config, theirs.at.Namespace).Releases.Create(rel))

	got, _ := ours.stored(t)
	want, _ := theirs.stored(t)
	assert.Equal(t, want.Object["type"], got.Object["type"])
	wantLabels := want.GetLabels()
	assert.Regexp(t, `^\d{10}$`, got.GetLabels()["createdAt"])
	wantLabels["createdAt"] = got.GetLabels()["createdAt"]
	assert.Equal(t, wantLabels, got.GetLabels())

	back, err := theirs.Record(t.Context(), theirs.at, 1)
	require.NoError(t, err)
	original := sample(ours.at)
	original.Location, original.UID, original.ResourceVersion = theirs.at, back.UID, back.ResourceVersion
	assert.Equal(t, original, back, "nothing is lost on the way through Helm's types")
}

func TestHelmManagesOurRelease(t *testing.T) {
	f, ctx := setup(t), t.Context()
	f.put(t, sample(f.at))
	version, err := f.PutState(ctx, f.at, deploy.Blob{Data: []byte("ours")}, deploy.PutOptions{})
	require.NoError(t, err)
	helm := helm3.Configuration(t, testenv.Get(t).Config(), f.at.Namespace)

	upgrade := action.NewUpgrade(helm)
	upgrade.Namespace, upgrade.ReuseValues = f.at.Namespace, true
	rel, err := upgrade.Run("web", webChart(), nil)
	require.NoError(t, err)
	assert.Contains(t, rel.Manifest, "was: 'hunter2 1'", "our values and the old chart's defaults")
	require.NoError(t, action.NewRollback(helm).Run("web"))

	revisions, err := f.Revisions(ctx, f.at)
	require.NoError(t, err)
	var statuses []deploy.RecordStatus
	for _, revision := range revisions {
		statuses = append(statuses, revision.Status)
	}
	assert.Equal(t, []deploy.RecordStatus{deploy.StatusSuperseded, deploy.StatusSuperseded, deploy.StatusDeployed}, statuses)
	third, err := f.Record(ctx, f.at, 3)
	require.NoError(t, err)
	assert.Equal(t, sample(f.at).Manifest, third.Manifest)
	assert.Equal(t, sample(f.at).Labels, third.Labels)

	_, err = action.NewUninstall(helm).Run("web")
	require.NoError(t, err)
	revisions, err = f.Revisions(ctx, f.at)
	require.NoError(t, err)
	assert.Empty(t, revisions)
	state, err := f.State(ctx, f.at)
	require.NoError(t, err)
	assert.Equal(t, deploy.Blob{Data: []byte("ours"), ResourceVersion: version}, state, "Helm does not touch the state")
}

func TestAnUpdateKeepsWhatOnlyHelmStores(t *testing.T) {
	f := setup(t)
	helm := helm3.Configuration(t, testenv.Get(t).Config(), f.at.Namespace)
	install := action.NewInstall(helm)
	install.Namespace, install.ReleaseName = f.at.Namespace, "web"
	_, err := install.Run(webChart(), map[string]any{"password": "hunter2"})
	require.NoError(t, err)
	_, want := f.stored(t)
	want["apply_method"] = "ssa" // Helm 4's
	want["info"].(map[string]any)["later"] = "field"
	text, err := json.Marshal(want)
	require.NoError(t, err)
	// Uncompressed, which Helm also reads.
	f.patch(t, firstRecord, `{"metadata":{"annotations":{"backup":"done"}},"data":{"release":"`+b64(b64(string(text)))+`"}}`)

	record, err := f.Record(t.Context(), f.at, 1)
	require.NoError(t, err)
	assert.Equal(t, deploy.HookSucceeded, record.Hooks[0].LastRun.Phase)
	record.Status, record.Notes = deploy.StatusSuperseded, ""
	f.put(t, record)

	want["info"].(map[string]any)["status"] = "superseded"
	delete(want["info"].(map[string]any), "notes")
	secret, got := f.stored(t)
	assert.Equal(t, want, got)
	assert.Equal(t, map[string]string{"backup": "done"}, secret.GetAnnotations())
	found, err := helm.Releases.Query(map[string]string{"owner": "helm", "name": "web", "status": "superseded"})
	require.NoError(t, err)
	assert.Equal(t, release.StatusSuperseded, found[0].Info.Status)
}
