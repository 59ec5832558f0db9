package kube_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
)

var configMaps = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}

func TestEachCallIsOneRequest(t *testing.T) {
	cluster, recorder, ns := recorded(t)
	ctx, obj := t.Context(), configMap(ns, "a", map[string]any{"k": "v"})
	ref := deploy.RefOf(obj)

	_, err := cluster.Apply(ctx, obj, deploy.WriteOptions{Manager: "helm", DryRun: true})
	require.NoError(t, err)
	live, err := cluster.Apply(ctx, obj, asHelm)
	require.NoError(t, err)
	require.NoError(t, cluster.Delete(ctx, ref, deploy.DeleteOptions{DryRun: true}))
	_, err = cluster.Get(ctx, ref)
	require.NoError(t, err)
	_, err = cluster.Fold(ctx, live, []string{"helm", "other"}, asHelm)
	require.NoError(t, err)
	listed, err := cluster.List(ctx, deploy.Query{Kind: ref.GroupVersionKind(), Namespace: ns})
	require.NoError(t, err)
	assert.Equal(t, []*unstructured.Unstructured{live}, listed)
	require.NoError(t, cluster.Delete(ctx, ref, deploy.DeleteOptions{UID: live.GetUID()}))

	assert.Equal(t, testenv.Counts{Reads: 2, Writes: 2, DryRuns: 2}, recorder.Counts())
}

func TestANameAddressesOnlyItsObject(t *testing.T) {
	cluster, recorder, ns := recorded(t)
	ctx := t.Context()
	for _, bad := range []string{"", ".", "..", "a/status", "../secrets/a", "a%2Fb"} {
		for _, obj := range []*unstructured.Unstructured{configMap(ns, bad, nil), configMap(bad, "a", nil)} {
			_, getErr := cluster.Get(ctx, deploy.RefOf(obj))
			_, applyErr := cluster.Apply(ctx, obj, asHelm)
			for _, err := range []error{getErr, applyErr, cluster.Delete(ctx, deploy.RefOf(obj), deploy.DeleteOptions{})} {
				assert.True(t, apierrors.IsBadRequest(err), "%q: %v", bad, err)
			}
		}
	}
	for _, labels := range []map[string]string{{"a": "b,c=d"}, {"a!": "b"}, {"": ""}} {
		_, err := cluster.List(ctx, deploy.Query{Kind: configMaps, Namespace: ns, Labels: labels})
		assert.True(t, apierrors.IsBadRequest(err), "%v: %v", labels, err)
	}
	assert.Empty(t, recorder.Requests())

	role := parse(t, ns, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "a:b?dryRun=All#é c"}}`)
	_, err := cluster.Apply(ctx, role, asHelm)
	require.NoError(t, err)
	live, err := cluster.Get(ctx, deploy.RefOf(role))
	require.NoError(t, err)
	assert.Equal(t, role.GetName(), live.GetName())
}

func TestApplyKeepsEveryCharacter(t *testing.T) {
	cluster, _, ns := recorded(t)
	var text strings.Builder
	for r := range rune(0x300) {
		text.WriteRune(r)
	}
	data := map[string]any{"k": text.String() + " \u0085 \u2028\u2029\ufeff\ufffd\ufffe\uffff\U0001F600\U0010FFFF"}
	live, err := cluster.Apply(t.Context(), configMap(ns, "a", data), asHelm)
	require.NoError(t, err)
	assert.Equal(t, data, live.Object["data"])
}

func TestWarningsGoOnlyToTheCallback(t *testing.T) {
	env := testenv.Get(t)
	obj := configMap(env.Namespace(t), "a", nil)
	obj.Object["dat"] = "x"
	var logged, warned []string
	logger := funcr.New(func(_, line string) { logged = append(logged, line) }, funcr.Options{Verbosity: 10})
	ctx := klog.NewContext(t.Context(), logger)
	config := env.Config()
	config.WarningHandler = nil
	cluster, err := kube.New(config, kube.Options{Warn: func(got context.Context, about deploy.Ref, message string) {
		assert.Same(t, ctx, got)
		warned = append(warned, about.Name+": "+message)
	}})
	require.NoError(t, err)

	_, err = cluster.Create(ctx, obj, asHelm)
	require.NoError(t, err)
	assert.Equal(t, []string{`a: unknown field "dat"`}, warned)
	assert.Empty(t, logged)
	assert.Equal(t, "cluster at "+strings.TrimPrefix(config.Host, "https://"), fmt.Sprintf("%#v", cluster))
}

func TestRightsInOneNamespaceAreEnough(t *testing.T) {
	env := testenv.Get(t)
	ns, ctx := env.Namespace(t), t.Context()
	env.Grant(t, "tenant", ns, rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "create", "patch", "delete"},
	})
	cluster := connect(t, env.ConfigFor(t, "tenant"))

	live, err := cluster.Create(ctx, configMap(ns, "a", map[string]any{"k": "v"}), asHelm)
	require.NoError(t, err)
	live, err = cluster.Merge(ctx, nil, configMap(ns, "a", map[string]any{"k": "w"}), live, asHelm)
	require.NoError(t, err)
	_, err = cluster.Fold(ctx, live, []string{"helm"}, asHelm)
	require.NoError(t, err)
	_, err = cluster.Apply(ctx, configMap(ns, "b", nil), asHelm)
	require.NoError(t, err)
	require.NoError(t, cluster.Delete(ctx, deploy.RefOf(live), deploy.DeleteOptions{}))
	listed, err := cluster.List(ctx, deploy.Query{Kind: configMaps, Namespace: ns})
	require.NoError(t, err)
	assert.Len(t, listed, 1)

	_, err = cluster.List(ctx, deploy.Query{Kind: configMaps})
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
}

func TestListsOfMetadata(t *testing.T) {
	cluster, _, ns := recorded(t)
	live, err := cluster.Apply(t.Context(), configMap(ns, "a", map[string]any{"k": "v"}), asHelm)
	require.NoError(t, err)
	listed, err := cluster.List(t.Context(), deploy.Query{Kind: configMaps, Namespace: ns, MetadataOnly: true})
	require.NoError(t, err)
	delete(live.Object, "data")
	assert.Equal(t, []*unstructured.Unstructured{live}, listed)
}

func TestAListIsWholeOrAnError(t *testing.T) {
	admin, _, ns := recorded(t)
	for i := range 5 {
		_, err := admin.Apply(t.Context(), configMap(ns, fmt.Sprint("c", i), nil), asHelm)
		require.NoError(t, err)
	}
	for name, tc := range map[string]struct {
		status   int // the answer to a request for a later page
		body     string
		requests int
		fails    bool
	}{
		"in pages":           {requests: 3},
		"the pages expire":   {status: 410, body: `{"apiVersion":"v1","kind":"Status","status":"Failure","code":410,"reason":"Expired"}`, requests: 3},
		"a page fails":       {status: 500, requests: 2, fails: true},
		"a page is cut":      {status: 200, body: `{"kind":"ConfigMapList","items":[{`, requests: 2, fails: true},
		"a page has no list": {status: 200, body: `{"kind":"ConfigMapList"}`, requests: 2, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			requests := 0
			cluster := connect(t, intercept(testenv.Get(t).Config(), func(req *http.Request) (int, string) {
				query := req.URL.Query()
				if strings.HasSuffix(req.URL.Path, "/configmaps") {
					requests++
				}
				if query.Has("limit") {
					query.Set("limit", "2")
					req.URL.RawQuery = query.Encode()
				}
				if query.Has("continue") {
					return tc.status, tc.body
				}
				return 0, ""
			}))
			listed, err := cluster.List(t.Context(), deploy.Query{Kind: configMaps, Namespace: ns})
			assert.Equal(t, tc.requests, requests)
			if tc.fails {
				require.Error(t, err)
				assert.Nil(t, listed)
			} else {
				require.NoError(t, err)
				assert.Len(t, listed, 5)
			}
		})
	}
}

func TestAProxys404IsNotAbsence(t *testing.T) {
	for _, prefix := range []string{"/", "/api/v1/namespaces"} {
		cluster := connect(t, intercept(testenv.Get(t).Config(), func(req *http.Request) (int, string) {
			if strings.HasPrefix(req.URL.Path, prefix) {
				return http.StatusNotFound, "<html>no route</html>"
			}
			return 0, ""
		}))
		_, err := cluster.Get(t.Context(), deploy.RefOf(configMap("default", "a", nil)))
		assert.True(t, apierrors.IsServiceUnavailable(err), "%v", err)
		assert.False(t, meta.IsNoMatchError(err))
	}
}

// No kubelet runs, so the log itself is played by the transport.
func TestLogs(t *testing.T) {
	env := testenv.Get(t)
	var asked *url.URL
	cluster := connect(t, intercept(env.Config(), func(req *http.Request) (int, string) {
		if strings.Contains(req.URL.Path, "/pods/hook/") {
			asked = req.URL
			return http.StatusOK, "migration failed\n"
		}
		return 0, ""
	}))
	text, err := cluster.Logs(t.Context(), deploy.LogQuery{Namespace: "shop", Pod: "hook", Container: "main", Lines: 20})
	require.NoError(t, err)
	assert.Equal(t, "migration failed\n", text)
	assert.Equal(t, "/api/v1/namespaces/shop/pods/hook/log?container=main&limitBytes=1048576&tailLines=20&timeout=1m0s", asked.RequestURI())
	_, err = cluster.Logs(t.Context(), deploy.LogQuery{Namespace: "shop", Pod: "hook"})
	require.NoError(t, err)
	assert.Equal(t, "limitBytes=1048576&timeout=1m0s", asked.RawQuery, "tailLines=0 would ask for no line")

	ns := env.Namespace(t)
	_, err = cluster.Create(t.Context(), parse(t, ns, `{apiVersion: v1, kind: Pod, metadata: {name: unscheduled}, spec: {containers: [{name: c, image: i}]}}`), asHelm)
	require.NoError(t, err)
	text, err = cluster.Logs(t.Context(), deploy.LogQuery{Namespace: ns, Pod: "unscheduled", Container: "c", Lines: 20})
	require.NoError(t, err)
	assert.Empty(t, text)
	_, err = cluster.Logs(t.Context(), deploy.LogQuery{Namespace: ns, Pod: "absent", Container: "c", Lines: 20})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
}

type countingLimiter struct {
	flowcontrol.RateLimiter
	waits int
}

func (l *countingLimiter) Wait(context.Context) error {
	l.waits++
	return nil
}

func TestOnlyTheCallerLimitsTheRate(t *testing.T) {
	config := &rest.Config{Host: "https://cluster.example"}
	assert.Nil(t, kube.RateLimiterOf(connect(t, config)))
	assert.Equal(t, &rest.Config{Host: "https://cluster.example"}, config, "the argument is not modified")
	config.QPS = 20
	assert.InDelta(t, 20, kube.RateLimiterOf(connect(t, config)).QPS(), 0)

	limiter := &countingLimiter{}
	config = testenv.Get(t).Config()
	config.QPS, config.RateLimiter = 0, limiter
	_, err := connect(t, config).Discover(t.Context(), deploy.DiscoverOptions{})
	require.NoError(t, err)
	assert.Equal(t, 3, limiter.waits, "the readiness check is not limited")
}

func TestALoggedClusterShowsOnlyItsHost(t *testing.T) {
	var log strings.Builder
	cluster := connect(t, &rest.Config{Host: "https://cluster.example", BearerToken: "canary"})
	slog.New(slog.NewJSONHandler(&log, nil)).Info("connected", "to", cluster)
	assert.Contains(t, log.String(), `"to":"cluster at cluster.example"}`)
}

func TestTheCallersClientIsUsed(t *testing.T) {
	config := testenv.Get(t).Config()
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	cluster, err := kube.New(&rest.Config{Host: config.Host}, kube.Options{HTTPClient: client})
	require.NoError(t, err)
	_, err = cluster.List(t.Context(), deploy.Query{Kind: configMaps, Namespace: "default"})
	require.NoError(t, err)

	_, err = kube.New(nil, kube.Options{})
	require.ErrorContains(t, err, "configuration is nil")
}
