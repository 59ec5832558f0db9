package cluster_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type fixture struct {
	*helmstore.Store
	cluster  *kube.Cluster
	recorder *testenv.Recorder
	at       deploy.Location
}

func setup(t testing.TB) fixture {
	t.Helper()
	env := testenv.Get(t)
	config, recorder := testenv.Record(env.Config())
	cluster, err := kube.New(config, kube.Options{})
	require.NoError(t, err)
	return fixture{helmstore.New(cluster), cluster, recorder, deploy.Location{Namespace: env.Namespace(t), Name: "web"}}
}

func (f fixture) put(t testing.TB, record *deploy.Record) {
	t.Helper()
	var err error
	record.Revision, err = f.PutRecord(t.Context(), record, deploy.PutOptions{})
	require.NoError(t, err)
}

func (f fixture) secretRef(name string) deploy.Ref {
	return deploy.Ref{Key: bundle.Key{Kind: "Secret", Namespace: f.at.Namespace, Name: name}, Version: "v1"}
}

func (f fixture) patch(t *testing.T, name, patch string) {
	t.Helper()
	_, err := f.cluster.Patch(t.Context(), f.secretRef(name), []byte(patch), deploy.WriteOptions{})
	require.NoError(t, err)
}

const (
	firstRecord = "sh.helm.release.v1.web.v1"
	settings    = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n"
)

// sample has every field set.
func sample(at deploy.Location) *deploy.Record {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 5, time.UTC)
	return &deploy.Record{
		Revision:  deploy.Revision{Location: at, Number: 1, Status: deploy.StatusDeployed},
		Namespace: at.Namespace, Description: "Install complete", Labels: map[string]string{"team": "shop"},
		FirstDeployed: noon, LastDeployed: noon.Add(time.Minute), Deleted: noon.Add(time.Hour),
		Chart: bundle.Chart{
			Name: "web", Version: "1.2.3", AppVersion: "4",
			Metadata: json.RawMessage(`{"name":"web","version":"1.2.3","apiVersion":"v2","appVersion":"4"}`),
			Defaults: map[string]any{"replicas": 1.0},
		},
		Values:   map[string]any{"password": "hunter2", "removed": nil},
		Manifest: bundle.Manifest{{Template: "web/templates/a.yaml", YAML: fmt.Sprintf(settings, "a")}}.Text(),
		Notes:    "Welcome",
		Hooks: []deploy.RecordHook{{
			Hook: bundle.Hook{
				Document: bundle.Document{Template: "web/templates/hook.yaml", YAML: fmt.Sprintf(settings, "hook")},
				Kind:     "ConfigMap", Name: "hook", Weight: -5, Events: []bundle.HookEvent{bundle.PreInstall, bundle.PostDelete},
				DeletePolicies: []bundle.HookPolicy{bundle.BeforeHookCreation}, LogPolicies: []bundle.HookPolicy{bundle.HookFailed},
			},
			LastRun: deploy.HookRun{Phase: deploy.HookSucceeded, Started: noon, Completed: noon.Add(time.Second)},
		}},
	}
}

func gzipped(text string) string {
	var buf bytes.Buffer
	zw := gzip.NewWriter(&buf)
	_, _ = zw.Write([]byte(text))
	_ = zw.Close()
	return buf.String()
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// noise returns text that does not compress, of which n bytes take about n in a record.
func noise(n int) string {
	data := make([]byte, n*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return b64(string(data))
}

// The file is what the first release wrote. It is never regenerated.
func TestTheFirstFormatStillOpens(t *testing.T) {
	f := setup(t)
	text, err := os.ReadFile("../../../deploy/helmstore/testdata/v1.yaml")
	require.NoError(t, err)
	secrets, err := bundle.Document{YAML: string(text)}.Objects()
	require.NoError(t, err)
	selector, err := labels.Parse(helmstore.Selector)
	require.NoError(t, err)
	for _, secret := range secrets {
		assert.True(t, selector.Matches(labels.Set(secret.GetLabels())))
		secret.SetNamespace(f.at.Namespace)
		_, err := f.cluster.Create(t.Context(), secret, deploy.WriteOptions{})
		require.NoError(t, err)
	}

	got, err := f.Record(t.Context(), f.at, 1)
	require.NoError(t, err)
	want := sample(f.at)
	want.Namespace, want.UID, want.ResourceVersion = "shop", got.UID, got.ResourceVersion
	assert.Equal(t, want, got)
	f.put(t, got)
	state, err := f.State(t.Context(), f.at)
	require.NoError(t, err)
	assert.Equal(t, "opaque", string(state.Data))
	_, err = f.PutState(t.Context(), f.at, state, deploy.PutOptions{})
	require.NoError(t, err)
}

func TestUnreadableIsNotAbsent(t *testing.T) {
	f := setup(t)
	record := sample(f.at)
	f.put(t, record)
	whole := gzipped(`{"name":"web","version":1,"info":{},"config":{"password":"hunter2"}}`)
	for name, content := range map[string]string{
		"empty":            "",
		"not base64":       "hunter2!",
		"cut short":        b64(whole[:len(whole)-4]),
		"not JSON":         b64(gzipped("hunter2")),
		"null":             b64(gzipped("null")),
		"a bad time":       b64(gzipped(`{"name":"web","version":1,"info":{"deleted":"hunter2"}}`)),
		"a null hook":      b64(gzipped(`{"name":"web","version":1,"info":{},"hooks":[null]}`)),
		"another release":  b64(gzipped(`{"name":"hunter2","version":1,"info":{}}`)),
		"another revision": b64(gzipped(`{"name":"web","version":2,"info":{}}`)),
		"a bomb":           b64(strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 200)),
	} {
		f.patch(t, firstRecord, `{"data":{"release":"`+b64(content)+`"}}`)
		_, err := f.Record(t.Context(), f.at, 1)
		require.ErrorIs(t, err, deploy.ErrUnreadable, name)
		assert.Contains(t, err.Error(), firstRecord)
		assert.NotContains(t, fmt.Sprintf("%+v", err), "hunter2")
	}

	f.patch(t, firstRecord, `{"data":null}`)
	revisions, err := f.Revisions(t.Context(), f.at)
	require.NoError(t, err)
	require.Len(t, revisions, 1)
	record.Revision = revisions[0]
	_, err = f.PutRecord(t.Context(), record, deploy.PutOptions{})
	require.ErrorIs(t, err, deploy.ErrUnreadable, "what cannot be read is not overwritten")

	_, err = f.PutState(t.Context(), f.at, deploy.Blob{Data: []byte("a")}, deploy.PutOptions{})
	require.NoError(t, err)
	f.patch(t, "safehelm.state.v1.web", `{"data":null}`)
	_, err = f.State(t.Context(), f.at)
	require.ErrorIs(t, err, deploy.ErrUnreadable)
}

func TestWhatPassesADryRunHasRoomToGrow(t *testing.T) {
	f := setup(t)
	record := sample(f.at)
	hook := record.Hooks[0]
	hook.LastRun = deploy.HookRun{}
	record.Hooks, record.Description = nil, ""
	for i := range 200 {
		hook.Name = fmt.Sprint("hook-", i)
		record.Hooks = append(record.Hooks, hook)
	}
	filler := noise(1 << 20)
	fits, fails := 960<<10, len(filler)
	for fails-fits > 1<<10 {
		size := (fits + fails) / 2
		record.Notes = filler[:size]
		if _, err := f.PutRecord(t.Context(), record, deploy.PutOptions{DryRun: true}); err == nil {
			fits = size
		} else {
			require.ErrorIs(t, err, deploy.ErrTooLarge)
			fails = size
		}
	}
	require.Greater(t, fits, 960<<10)

	record.Notes, record.Description = filler[:fits], filler[len(filler)-4<<10:]
	random := rand.New(rand.NewPCG(1, 2))
	for i := range record.Hooks {
		started := record.FirstDeployed.Add(time.Duration(random.Int64()))
		record.Hooks[i].LastRun = deploy.HookRun{Phase: deploy.HookFailed, Started: started, Completed: started.Add(time.Duration(random.Int32()))}
	}
	f.put(t, record)
}

func TestBadRecordsNeverReachTheCluster(t *testing.T) {
	f := setup(t)
	for want, spoil := range map[string]func(*deploy.Record){
		`the label "owner" is reserved by Helm`: func(r *deploy.Record) { r.Labels["owner"] = "me" },
		`Invalid value: "a b"`:                  func(r *deploy.Record) { r.Labels["team"] = "a b" },
		"the limit is 53":                       func(r *deploy.Record) { r.Location.Name = strings.Repeat("a", 54) },
		"needs a status":                        func(r *deploy.Record) { r.Status = "" },
		"is not a Chart.yaml":                   func(r *deploy.Record) { r.Chart.Metadata = []byte(`{"name":1}`) },
		`largest parts are web/templates/big.yaml \(80\d KiB\), the values \(30\d KiB\)`: func(r *deploy.Record) {
			text := noise(1100 << 10)
			r.Values["certificate"] = text[:300<<10]
			r.Manifest += bundle.Manifest{{Template: "web/templates/big.yaml", YAML: text[300<<10:]}}.Text()
		},
	} {
		for _, resourceVersion := range []string{"", "1"} {
			record := sample(f.at)
			record.ResourceVersion = resourceVersion
			spoil(record)
			_, err := f.PutRecord(t.Context(), record, deploy.PutOptions{DryRun: true})
			require.Error(t, err, want)
			assert.Regexp(t, want, err.Error())
		}
	}
	_, err := f.PutState(t.Context(), f.at, deploy.Blob{Data: make([]byte, 1<<20+1)}, deploy.PutOptions{})
	require.ErrorIs(t, err, deploy.ErrTooLarge)
	assert.Empty(t, f.recorder.Requests())

	_, err = f.PutState(t.Context(), f.at, deploy.Blob{Data: make([]byte, 1<<20)}, deploy.PutOptions{})
	require.NoError(t, err, "the limit is the server's")
}

func TestRevisionsAreKnownByTheirNames(t *testing.T) {
	f := setup(t)
	var want []deploy.Revision
	for _, number := range []int{2, 10} {
		record := sample(deploy.Location{Namespace: f.at.Namespace, Name: "web.v1"})
		record.Number = number
		f.put(t, record)
		want = append(want, record.Revision)
	}
	for _, name := range []string{"backup", "sh.helm.release.v1.web.v1.v2-backup", "sh.helm.release.v1.web.v1.v02"} {
		secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret"}}
		secret.SetNamespace(f.at.Namespace)
		secret.SetName(name)
		secret.SetLabels(map[string]string{"owner": "helm", "name": "web.v1", "version": "2", "status": "deployed"})
		_, err := f.cluster.Create(t.Context(), secret, deploy.WriteOptions{})
		require.NoError(t, err)
	}
	f.recorder.Reset()
	got, err := f.Revisions(t.Context(), want[0].Location)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.Equal(t, testenv.Counts{Reads: 1}, f.recorder.Counts())
}

func TestADeletionNeedsAPrecondition(t *testing.T) {
	f := setup(t)
	record := sample(f.at)
	unseen := record.Revision
	assert.True(t, apierrors.IsNotFound(f.DeleteRecord(t.Context(), unseen)))
	f.put(t, record)
	assert.True(t, apierrors.IsConflict(f.DeleteRecord(t.Context(), unseen)))
	require.NoError(t, f.DeleteRecord(t.Context(), record.Revision))
}

func TestOnlyReadsGoThroughTheReader(t *testing.T) {
	f, cache := setup(t), setup(t)
	record := sample(f.at)
	f.put(t, record)
	store := f.WithReader(cache.cluster)
	f.recorder.Reset()
	_, err := store.Revisions(t.Context(), f.at)
	require.NoError(t, err)
	_, err = store.Record(t.Context(), f.at, 1)
	require.NoError(t, err)
	_, err = store.State(t.Context(), f.at)
	require.NoError(t, err)
	assert.Empty(t, f.recorder.Requests())

	_, err = store.PutRecord(t.Context(), record, deploy.PutOptions{})
	require.NoError(t, err)
	assert.Equal(t, testenv.Counts{Reads: 1, Writes: 1}, f.recorder.Counts())
}

func TestTheDocumentedRightsAreEnough(t *testing.T) {
	f, env, ctx := setup(t), testenv.Get(t), t.Context()
	cluster, err := kube.New(env.ConfigFor(t, "operator"), kube.Options{})
	require.NoError(t, err)
	f.Store = helmstore.New(cluster)
	_, err = f.State(ctx, f.at)
	require.True(t, apierrors.IsForbidden(err), "forbidden is not absent: %v", err)

	env.Grant(t, "operator", f.at.Namespace, rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "list", "create", "update", "delete"},
	})
	record := sample(f.at)
	f.put(t, record)
	f.put(t, record)
	revisions, err := f.Revisions(ctx, f.at)
	require.NoError(t, err)
	require.NoError(t, f.DeleteRecord(ctx, revisions[0]))
}
