package kube_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
)

// smallServer plays a ready server with two kinds and one ConfigMap.
func smallServer(req *http.Request) (int, string) {
	body, ok := map[string]string{
		"/readyz":       `ok`,
		"/version":      `{"gitVersion":"v1.34.3"}`,
		"/api":          `{"versions":["v1"]}`,
		"/api/v1":       `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true}]}`,
		"/apis":         `{"groups":[{"name":"apps","versions":[{"groupVersion":"apps/v1","version":"v1"}]}]}`,
		"/apis/apps/v1": `{"groupVersion":"apps/v1","resources":[{"name":"deployments","kind":"Deployment","namespaced":true}]}`,
		objectPath:      `{"apiVersion":"v1","kind":"ConfigMap"}`,
	}[req.URL.Path]
	if !ok {
		return http.StatusNotFound, ""
	}
	return http.StatusOK, body
}

const objectPath = "/api/v1/namespaces/shop/configmaps/a"

type answer struct {
	status int
	body   string
}

// A script has the next answers for some paths. smallServer gives the rest.
type script map[string][]answer

func (s script) connect(t *testing.T) *kube.Cluster {
	t.Helper()
	return connect(t, intercept(&rest.Config{Host: "https://cluster.example"}, func(req *http.Request) (int, string) {
		if next := s[req.URL.Path]; len(next) > 0 {
			s[req.URL.Path] = next[1:]
			return next[0].status, next[0].body
		}
		return smallServer(req)
	}))
}

func getObject(ctx context.Context, cluster *kube.Cluster) error {
	_, err := cluster.Get(ctx, deploy.RefOf(configMap("shop", "a", nil)))
	return err
}

var (
	forbidden = answer{status: http.StatusForbidden}
	notFound  = answer{status: http.StatusNotFound}
	starting  = answer{http.StatusInternalServerError, "[+]ping ok\n[-]poststarthook/crd-informer-synced failed: reason withheld\n"}
)

func always(a answer) []answer { return slices.Repeat([]answer{a}, 1000) }

func TestAnIncompleteDiscoveryIsAnError(t *testing.T) {
	for name, tc := range map[string]struct {
		script script
		want   string // in the error; empty for none
	}{
		"404 on /api":                   {script{"/api": {notFound}}, "no kinds under /api"},
		"404 on /api/v1":                {script{"/api/v1": {notFound}}, "no kinds under /api"},
		"404 on /apis":                  {script{"/apis": {notFound}}, "could not find"},
		"no groups":                     {script{"/apis": {{200, "{}"}}}, "no kinds under /apis"},
		"starting":                      {script{"/readyz": always(starting)}, "crd-informer-synced"},
		"starting, and soon ready":      {script{"/readyz": {starting, starting}}, ""},
		"RBAC is not loaded":            {script{"/readyz": always(forbidden), "/api": always(forbidden)}, "may still be starting"},
		"RBAC has just been loaded":     {script{"/readyz": append([]answer{forbidden}, always(starting)...)}, "is still starting"},
		"a proxy is down":               {script{"/readyz": always(answer{status: 503})}, "unable to handle"},
		"a proxy hides readiness":       {script{"/readyz": {notFound, notFound}}, ""},
		"readiness is not ours to read": {script{"/readyz": {forbidden, forbidden}}, ""},
		"unready for another reason":    {script{"/readyz": {{500, "[+]poststarthook/a ok\n[-]kms-providers failed\n"}}}, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			t.Log(name)
			cluster := tc.script.connect(t)
			if err := getObject(t.Context(), cluster); tc.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, tc.want)
				assert.True(t, apierrors.IsServiceUnavailable(err), "%v", err)
			}
			clear(tc.script)
			assert.NoError(t, getObject(t.Context(), cluster), "the failure is not kept")
		})
	}
}

func TestOnlyAStartedServersRefusalIsFinal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script{}
		cluster := s.connect(t)
		require.NoError(t, getObject(t.Context(), cluster))

		time.Sleep(time.Minute)
		s[objectPath], s["/readyz"] = []answer{forbidden}, []answer{starting}
		assert.True(t, apierrors.IsServiceUnavailable(getObject(t.Context(), cluster)))

		s[objectPath] = []answer{forbidden}
		require.NoError(t, getObject(t.Context(), cluster), "it finished starting just after the refusal")

		time.Sleep(time.Minute)
		s[objectPath] = []answer{forbidden, forbidden, forbidden}
		assert.True(t, apierrors.IsForbidden(getObject(t.Context(), cluster)))
		s["/readyz"] = []answer{starting}
		assert.True(t, apierrors.IsForbidden(getObject(t.Context(), cluster)), "a run of refusals shares one check")
	})
}

func TestARestartingServerNeverSaysAbsentOrForbidden(t *testing.T) {
	env, ctx := testenv.Own(t), t.Context()
	ns, admin := env.Namespace(t), connect(t, env.Config())
	env.Grant(t, "tenant", ns, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"list"}})
	var things deploy.Query
	for i := range 20 {
		definition := crd(t, fmt.Sprintf("g%d.example.com", i), "things", "Namespaced")
		_, err := admin.Apply(ctx, definition, asHelm)
		require.NoError(t, err)
		things = thingsOf(definition)
	}
	things.Namespace = ns
	tenant := connect(t, env.ConfigFor(t, "tenant"))
	require.Eventually(t, func() bool {
		_, err := tenant.List(ctx, things)
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	want, err := admin.Discover(ctx, deploy.DiscoverOptions{Fresh: true})
	require.NoError(t, err)
	time.Sleep(time.Second) // a refusal is believed for that long after a check

	require.NoError(t, env.RestartAPIServer())
	var callers sync.WaitGroup
	defer callers.Wait()
	// Each caller has its own loop, because the server makes some of them wait for seconds.
	callers.Go(func() {
		untilAnswered(t, func() bool {
			_, err := tenant.List(ctx, things)
			assert.False(t, apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err), "%v", err)
			return err == nil
		})
	})
	untilAnswered(t, func() bool {
		got, err := admin.Discover(ctx, deploy.DiscoverOptions{Fresh: true})
		if err != nil {
			assert.False(t, apierrors.IsInternalError(err), "the failed checks were not read: %v", err)
			return false
		}
		for kind := range want.Kinds {
			_, listed := got.Kinds[kind]
			require.True(t, listed || slices.Contains(got.Unavailable, kind.Group), "%s passed for absent", kind)
		}
		return true
	})
}

// untilAnswered repeats a call until it has been answered 20 times.
func untilAnswered(t *testing.T, call func() bool) {
	answers := 0
	for deadline := time.Now().Add(5 * time.Minute); answers < 20 && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if call() {
			answers++
		}
	}
	assert.Equal(t, 20, answers, "the server did not come back")
}

func TestATooOldKubernetesIsNamed(t *testing.T) {
	for version, refused := range map[string]bool{
		"v1.22.17-eks-abc": true, "v1.9.0": true, "v1.23.0-gke.1": false, "v1.34.3+k3s1": false, "v0.0.0-master+$Format:%H$": false, "": false,
	} {
		err := getObject(t.Context(), script{"/version": {{200, fmt.Sprintf(`{"gitVersion":%q}`, version)}}}.connect(t))
		if refused {
			require.ErrorIs(t, err, deploy.ErrInvalid, version)
			require.ErrorContains(t, err, "the oldest that is known to work is 1.25")
		} else {
			require.NoError(t, err, version)
		}
	}
}

func TestEveryRequestHasADeadline(t *testing.T) {
	for _, silentPath := range []string{"/readyz", "/version", "/apis", objectPath} {
		for configured, want := range map[time.Duration]time.Duration{0: time.Minute, 5 * time.Second: 5 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				answering := intercept(&rest.Config{}, smallServer).WrapTransport(nil)
				client := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
					if req.URL.Path != silentPath {
						return answering.RoundTrip(req)
					}
					<-req.Context().Done()
					return nil, req.Context().Err()
				})}
				cluster, err := kube.New(&rest.Config{Host: "https://cluster.example", Timeout: configured}, kube.Options{HTTPClient: client})
				require.NoError(t, err)
				began := time.Now()
				err = getObject(t.Context(), cluster)
				assert.Equal(t, want, time.Since(began), silentPath)
				assert.True(t, apierrors.IsTimeout(err), "%v", err)
				assert.NotErrorIs(t, err, context.DeadlineExceeded, "the caller's context has not ended")
				assert.Zero(t, client.Timeout, "the caller's client is not modified")
			})
		}
	}
}

func TestAnUninstallDoesNotTakeAMissingCoreAPIForDone(t *testing.T) {
	env, ctx := testenv.Get(t), t.Context()
	admin, id := connect(t, env.Config()), deploy.ID{Name: "web", Namespace: env.Namespace(t)}
	obj := configMap(id.Namespace, "a", nil)
	source, err := bundle.FromObjects(id.Name, id.Namespace, obj)
	require.NoError(t, err)
	_, err = deploy.New(admin, helmstore.New(admin), deploy.Options{}).Apply(ctx, deploy.Release{Name: id.Name, Namespace: id.Namespace, Source: source})
	require.NoError(t, err)

	var missing atomic.Bool
	missing.Store(true)
	cluster := connect(t, intercept(env.Config(), func(req *http.Request) (int, string) {
		if req.URL.Path == "/api" && missing.Load() {
			return http.StatusNotFound, ""
		}
		return 0, ""
	}))
	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{})
	_, err = deployer.Uninstall(ctx, id, deploy.UninstallOptions{})
	require.True(t, deploy.Retryable(err), "%v", err)
	_, err = admin.Get(ctx, deploy.RefOf(obj))
	require.NoError(t, err)

	missing.Store(false)
	_, err = deployer.Uninstall(ctx, id, deploy.UninstallOptions{})
	require.NoError(t, err)
	_, err = admin.Get(ctx, deploy.RefOf(obj))
	require.True(t, apierrors.IsNotFound(err), "%v", err)
}
