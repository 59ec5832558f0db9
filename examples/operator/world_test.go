package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	yamlutil "k8s.io/apimachinery/pkg/util/yaml"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/internal/podstatus"
	"github.com/safehelm/safehelm/internal/testenv"
)

// password must show in no log, status or event.
const password = "correct-horse-battery"

// A world is one test's namespace, shard and chart repository. Its
// ChartRelease, and each object of that release, is named "web".
type world struct {
	t         *testing.T
	env       *testenv.Env
	client    client.Client
	namespace string

	charts *httptest.Server
	// chartsDown has the repository answer 503.
	chartsDown atomic.Bool
}

var installOnce sync.Once

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, env: testenv.WithControllers(t)}
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(clientscheme.AddToScheme(scheme), api.AddToScheme(scheme)))
	var err error
	w.client, err = client.New(w.env.Config(), client.Options{Scheme: scheme, FieldValidation: metav1.FieldValidationStrict})
	require.NoError(t, err)
	installOnce.Do(func() {
		for _, path := range []string{"config/rbac.yaml", "testdata/rbac-web.yaml", "config/crd.yaml"} {
			w.createFile(path)
		}
		w.eventually(func(t *assert.CollectT) {
			require.NoError(t, w.client.List(w.t.Context(), new(api.ChartReleaseList)))
		})
	})
	w.namespace = w.env.Namespace(t)
	w.serveCharts()
	return w
}

// serveCharts serves testdata/charts/web as a repository, and again with a login under /private.
func (w *world) serveCharts() {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	require.NoError(w.t, errors.Join(files.AddFS(os.DirFS("testdata/charts")), files.Close(), zipped.Close()))
	w.charts = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch _, given, _ := r.BasicAuth(); {
		case w.chartsDown.Load():
			out.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasPrefix(r.URL.Path, "/private/") && given != password:
			out.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/index.yaml"):
			_, _ = io.WriteString(out, "apiVersion: v1\nentries:\n  web:\n  - {apiVersion: v2, name: web, version: 1.0.0, urls: [web-1.0.0.tgz]}\n")
		default:
			_, _ = out.Write(archive.Bytes())
		}
	}))
	w.t.Cleanup(w.charts.Close)
}

func (w *world) createFile(path string, opts ...client.CreateOption) {
	file, err := os.Open(path)
	require.NoError(w.t, err)
	defer file.Close()
	for documents := yamlutil.NewYAMLToJSONDecoder(file); ; {
		obj := new(unstructured.Unstructured)
		err := documents.Decode(obj)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(w.t, err, path)
		require.NoError(w.t, w.client.Create(w.t.Context(), obj, opts...), path)
	}
}

func (w *world) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name}
}

func (w *world) create(obj client.Object) {
	w.t.Helper()
	require.NoError(w.t, w.client.Create(w.t.Context(), obj))
}

// resource returns a ChartRelease on the world's shard, with a spec in YAML.
// The chart defaults to the world's.
func (w *world) resource(spec string) *unstructured.Unstructured {
	fields := map[string]any{"chart": map[string]any{"url": w.charts.URL, "name": "web", "version": "1.x"}}
	require.NoError(w.t, yaml.Unmarshal([]byte(spec), &fields))
	cr := objectOf(kind{Group: api.Group, Version: "v1alpha1", Kind: "ChartRelease"})
	cr.SetNamespace(w.namespace)
	cr.SetName("web")
	cr.SetLabels(map[string]string{api.ShardLabel: w.namespace})
	cr.Object["spec"] = fields
	return cr
}

// patch merges YAML into the object of obj's type and name, as kubectl would.
func (w *world) patch(obj client.Object, format string, args ...any) {
	w.t.Helper()
	require.NoError(w.t, w.client.Patch(w.t.Context(), obj, w.mergePatch(format, args...), client.FieldOwner("kubectl-patch")))
}

func (w *world) mergePatch(format string, args ...any) client.Patch {
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	require.NoError(w.t, err)
	return client.RawPatch(types.MergePatchType, data)
}

func (w *world) edit(format string, args ...any) {
	w.t.Helper()
	w.patch(&api.ChartRelease{ObjectMeta: w.named("web")}, format, args...)
}

// get reads the object "web" of obj's type.
func get[T client.Object](t require.TestingT, w *world, obj T) T {
	require.NoError(t, w.client.Get(w.t.Context(), client.ObjectKey{Namespace: w.namespace, Name: "web"}, obj))
	return obj
}

func (w *world) deployment(t require.TestingT) *appsv1.Deployment {
	return get(t, w, new(appsv1.Deployment))
}

func (w *world) image(t require.TestingT) string {
	return w.deployment(t).Spec.Template.Spec.Containers[0].Image
}

func (w *world) settings(t require.TestingT) map[string]string {
	return get(t, w, new(corev1.ConfigMap)).Data
}

func (w *world) eventually(check func(*assert.CollectT)) {
	w.t.Helper()
	require.EventuallyWithT(w.t, check, time.Minute, 50*time.Millisecond)
}

func (w *world) awaitGone(obj client.Object) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) {
		err := w.client.Get(w.t.Context(), client.ObjectKey{Namespace: w.namespace, Name: "web"}, obj)
		require.True(t, apierrors.IsNotFound(err), "the %T is still there: %v", obj, err)
	})
}

// await waits for a status that is up to date, at this revision, and has this
// reason for being ready or not.
func (w *world) await(revision int, reason string) (cr *api.ChartRelease) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) {
		cr = get(t, w, new(api.ChartRelease))
		ready := conditionOf(cr, deploy.ConditionReady)
		require.Equal(t, cr.Generation, cr.Status.ObservedGeneration)
		require.Equal(t, cr.Generation, ready.ObservedGeneration)
		require.Equal(t, reason, ready.Reason, ready.Message)
		require.Equal(t, revision, cr.Status.Revision)
	})
	assert.NotContains(w.t, fmt.Sprint(cr.Status), password)
	return cr
}

func conditionOf(cr *api.ChartRelease, name string) metav1.Condition {
	if c := meta.FindStatusCondition(cr.Status.Conditions, name); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// holding returns the types of the conditions that are true, apart from
// Healthy, which follows the pods in their own time.
func holding(cr *api.ChartRelease) (names []string) {
	for _, c := range cr.Status.Conditions {
		if c.Status == metav1.ConditionTrue && c.Type != deploy.ConditionHealthy {
			names = append(names, c.Type)
		}
	}
	return names
}

// awaitEvent waits for an event of the ChartRelease that matches a pattern
// over "Type Reason note".
func (w *world) awaitEvent(pattern string) {
	w.t.Helper()
	var lines string
	w.eventually(func(t *assert.CollectT) {
		var list eventsv1.EventList
		require.NoError(t, w.client.List(w.t.Context(), &list, client.InNamespace(w.namespace), client.MatchingFields{"regarding.kind": "ChartRelease"}))
		lines = ""
		for _, e := range list.Items {
			lines += fmt.Sprintln(e.Type, e.Reason, e.Note)
		}
		require.Regexp(t, pattern, lines)
	})
	assert.NotContains(w.t, lines, password)
}

// series names one of the release's metrics, with its type label if it has one.
func (w *world) series(metric, label string) string {
	if label != "" {
		label = fmt.Sprintf(",type=%q", label)
	}
	return fmt.Sprintf(`%s{name="web",namespace=%q%s}`, metric, w.namespace, label)
}

func (w *world) awaitMetric(o *operator, series, want string) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) { require.Equal(t, want, o.metric(t, series), series) })
}

// records returns the status of each of Helm's records, by revision.
func (w *world) records() map[string]string {
	var list corev1.SecretList
	require.NoError(w.t, w.client.List(w.t.Context(), &list, client.InNamespace(w.namespace), client.MatchingLabels{"owner": "helm"}))
	records := map[string]string{}
	for _, secret := range list.Items {
		records[secret.Labels["version"]] = secret.Labels["status"]
	}
	return records
}

// hold keeps the pods of an image running and unready, until [world.mend].
func (w *world) hold(image string) {
	w.env.Kubelet.SetRule(w.namespace, func(i string) podstatus.Behavior {
		if i == image {
			return podstatus.Hangs
		}
		return podstatus.Works
	})
}

// mend has every image work, whatever its tag.
func (w *world) mend() {
	w.env.Kubelet.SetRule(w.namespace, func(string) podstatus.Behavior { return podstatus.Works })
}

// awaitHealth waits for a Healthy condition that matches a pattern over "reason: message".
func (w *world) awaitHealth(pattern string) (cr *api.ChartRelease) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) {
		cr = get(t, w, new(api.ChartRelease))
		healthy := conditionOf(cr, deploy.ConditionHealthy)
		require.Regexp(t, pattern, healthy.Reason+": "+healthy.Message)
	})
	return cr
}
