package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
)

const web, many = "testdata/web", "testdata/many"

// asProgram makes the test binary the program itself, so that a test can kill it.
const asProgram = "SAFEHELM_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Setenv("KUBECONFIG", os.DevNull) // never the developer's own cluster
	testenv.Main(m)
}

type outcome struct {
	stdout, stderr string
}

// cli runs the program in process, and requires an exit status.
func cli(t *testing.T, want int, args ...string) outcome {
	t.Helper()
	return cliWith(t.Context(), t, "", want, args...)
}

func cliWith(ctx context.Context, t *testing.T, stdin string, want int, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(ctx, args, strings.NewReader(stdin), &stdout, &stderr)
	require.Equal(t, want, status, "%q\n%s%s", args, &stdout, &stderr)
	return outcome{stdout.String(), stderr.String()}
}

func decode[T any](t *testing.T, o outcome) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(o.stdout), &value), o.stdout)
	return value
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A site is a namespace of the real server, which the program reaches through a proxy.
type site struct {
	*testing.T
	namespace, kubeconfig string
	cluster               *kube.Cluster
	writes                atomic.Int64
	// written, if set, runs between a write and its reply.
	written atomic.Pointer[func(n int64)]
}

func newSite(t *testing.T) *site {
	t.Helper()
	env := testenv.Get(t)
	s := &site{T: t, namespace: env.Namespace(t), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	var err error
	s.cluster, err = kube.New(env.Config(), kube.Options{})
	require.NoError(t, err)

	target, err := url.Parse(env.Config().Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(env.Config())
	require.NoError(t, err)
	writer := *proxy
	writer.ModifyResponse = func(*http.Response) error {
		if n, written := s.writes.Add(1), s.written.Load(); written != nil {
			(*written)(n)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isWrite(r) {
			writer.ServeHTTP(w, r)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)

	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"proxy": {Server: server.URL}},
		Contexts: map[string]*clientcmdapi.Context{
			"site":  {Cluster: "proxy", Namespace: s.namespace},
			"other": {Cluster: "proxy", Namespace: s.namespace + "-other"},
		},
		CurrentContext: "site",
	}, s.kubeconfig))
	return s
}

func isWrite(r *http.Request) bool {
	if r.Method != http.MethodDelete {
		return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun")
	}
	body, _ := io.ReadAll(r.Body) // a deletion has its options there
	r.Body = io.NopCloser(bytes.NewReader(body))
	var options metav1.DeleteOptions
	return json.Unmarshal(body, &options) != nil || len(options.DryRun) == 0
}

// args splits a command line, and adds the kubeconfig and arguments that may hold spaces.
func (s *site) args(line string, more ...string) []string {
	return slices.Concat(strings.Fields(line), more, []string{"--kubeconfig", s.kubeconfig})
}

func (s *site) run(want int, line string, more ...string) outcome {
	s.Helper()
	return cli(s.T, want, s.args(line, more...)...)
}

// quiet is run for a command that must not write.
func (s *site) quiet(want int, line string, more ...string) outcome {
	s.Helper()
	before := s.writes.Load()
	o := s.run(want, line, more...)
	require.Equal(s, before, s.writes.Load(), "%s has written", line)
	return o
}

// atWrite calls do once the server has taken n more writes, before the last is answered.
func (s *site) atWrite(n int64, do func()) {
	n += s.writes.Load()
	s.written.Store(new(func(count int64) {
		if count == n {
			do()
		}
	}))
}

// applyWeb needs no kubelet, and leaves out the CRD that all tests would share.
const applyWeb = "apply web " + web + " --wait=false --skip-crds "

func (s *site) ref(kind, name string) deploy.Ref {
	if kind == "Deployment" {
		return deploytest.Ref("apps/v1", kind, s.namespace, name)
	}
	return deploytest.Ref("v1", kind, s.namespace, name)
}

// get returns nil if there is no such object.
func (s *site) get(kind, name string) *unstructured.Unstructured {
	s.Helper()
	obj, err := s.cluster.Get(s.Context(), s.ref(kind, name))
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s, err)
	return obj
}

func (s *site) field(kind string, path ...string) any {
	s.Helper()
	obj := s.get(kind, "web")
	require.NotNil(s, obj, kind)
	value, _, err := unstructured.NestedFieldNoCopy(obj.Object, path...)
	require.NoError(s, err)
	return value
}

func (s *site) tag() any      { return s.field("ConfigMap", "data", "tag") }
func (s *site) replicas() any { return s.field("Deployment", "spec", "replicas") }

func (s *site) edit(kind, patch string) {
	s.Helper()
	_, err := s.cluster.Patch(s.Context(), s.ref(kind, "web"), []byte(patch), deploy.WriteOptions{Manager: "kubectl-edit"})
	require.NoError(s, err)
}

// history returns the status of each revision.
func (s *site) history() (statuses []string) {
	s.Helper()
	for _, r := range decode[[]revision](s.T, s.run(exitDone, "history web -o json")) {
		statuses = append(statuses, string(r.Status))
	}
	return statuses
}
