package main

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/safehelm/safehelm/internal/testenv"
)

// asOperator has the test binary run main, so that tests can kill a real process.
const asOperator = "SAFEHELM_TEST_AS_OPERATOR"

func TestMain(m *testing.M) {
	if os.Getenv(asOperator) == "" {
		ctrllog.SetLogger(logr.Discard())
		testenv.Main(m)
	}
	go func() { // the input closes however the tests end
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	main()
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), asOperator+"=1")
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	return cmd
}

// An operator is a running process. It has the shipped service account, and
// reaches the API server through a proxy that notes its requests.
type operator struct {
	cmd     *exec.Cmd
	exited  chan struct{}
	log     bytes.Buffer // to be read only once exited is closed
	metrics string
	probes  string
	// fatal chooses the request at which the process is killed. The server never gets it.
	fatal atomic.Pointer[func(request) bool]
	// deploymentWatches counts those that are open.
	deploymentWatches atomic.Int32

	mu                  sync.Mutex
	requests, forbidden []request
}

type request struct {
	Method, Path  string
	DryRun, Watch bool
}

func requestOf(r *http.Request) request {
	return request{r.Method, r.URL.Path, r.URL.Query().Has("dryRun"), r.URL.Query().Has("watch")}
}

func (r request) writes() bool { return r.Method != http.MethodGet && !r.DryRun }

func (r request) on(resource string) bool { return strings.Contains(r.Path, "/"+resource) }

// start runs an operator on the world's shard. Its interval is longer than any
// test, so whatever it notices, a watch has shown it.
func (w *world) start(args ...string) *operator {
	t := w.t
	ports, err := testenv.FreePorts(2)
	require.NoError(t, err)
	o := &operator{exited: make(chan struct{}), metrics: "127.0.0.1:" + ports[0], probes: "127.0.0.1:" + ports[1]}
	o.cmd = command(t, append([]string{
		"-kubeconfig", w.kubeconfig(o.proxy(w)), "-shard", w.namespace, "-lease", "1m", "-interval", "1h",
		"-metrics-address", o.metrics, "-probe-address", o.probes, "-chart-host", w.charts.Listener.Addr().String(),
	}, args...)...)
	o.cmd.Stdout, o.cmd.Stderr = &o.log, &o.log
	require.NoError(t, o.cmd.Start())
	go func() {
		_ = o.cmd.Wait()
		close(o.exited)
	}()
	t.Cleanup(func() {
		o.stop(syscall.SIGKILL)
		assert.Empty(t, o.takeForbidden(), "the shipped RBAC lacks something")
		assert.NotContains(t, o.log.String(), password)
		assert.NotContains(t, o.log.String(), "panic")
		if t.Failed() {
			t.Logf("The operator's log:\n%s", &o.log)
		}
	})
	return o
}

func (o *operator) stop(signal os.Signal) {
	_ = o.cmd.Process.Signal(signal)
	<-o.exited
}

func (o *operator) proxy(w *world) *httptest.Server {
	config := rest.AnonymousClientConfig(w.env.Config())
	target, err := url.Parse(config.Host)
	require.NoError(w.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(w.t, err)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(resp *http.Response) error {
		if resp.StatusCode == http.StatusForbidden {
			o.note(&o.forbidden, requestOf(resp.Request))
		}
		return nil
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		req := requestOf(r)
		if fatal := o.fatal.Load(); fatal != nil && (*fatal)(req) {
			o.stop(syscall.SIGKILL)
			return
		}
		if req.Watch && req.on("deployments") {
			o.deploymentWatches.Add(1)
			defer o.deploymentWatches.Add(-1)
		}
		o.note(&o.requests, req)
		proxy.ServeHTTP(out, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, proxy.ErrorLog
	server.StartTLS()
	w.t.Cleanup(server.Close)
	return server
}

func (o *operator) note(list *[]request, r request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*list = append(*list, r)
}

// take returns the requests that match, and forgets all.
func (o *operator) take(match func(request) bool) []request {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken := slices.DeleteFunc(o.requests, func(r request) bool { return !match(r) })
	o.requests = nil
	return taken
}

func (o *operator) takeForbidden() (taken []request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken, o.forbidden = o.forbidden, nil
	return taken
}

// onRelease matches the requests that are not the operator's own bookkeeping.
func onRelease(r request) bool {
	return r.on("namespaces/") && !r.on("leases") && !r.on("events") && !r.on("chartreleases")
}

func writeOnRelease(r request) bool { return r.writes() && onRelease(r) }

func (w *world) kubeconfig(server *httptest.Server) string {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "safehelm-system", Name: operatorName}}
	token := new(authenticationv1.TokenRequest)
	require.NoError(w.t, w.client.SubResource("token").Create(w.t.Context(), account, token))
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	path := filepath.Join(w.t.TempDir(), "kubeconfig")
	require.NoError(w.t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server.URL, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path))
	return path
}

func fetch(t require.TestingT, address, path string) string {
	resp, err := http.Get("http://" + address + path)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode)
	return string(body)
}

// metric returns the value of a series, or "" if there is none.
func (o *operator) metric(t require.TestingT, series string) string {
	_, after, _ := strings.Cut(fetch(t, o.metrics, "/metrics"), "\n"+series+" ")
	value, _, _ := strings.Cut(after, "\n")
	return value
}

func (o *operator) running() bool {
	select {
	case <-o.exited:
		return false
	default:
		return true
	}
}
