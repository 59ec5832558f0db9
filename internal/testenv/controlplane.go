package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/safehelm/safehelm/internal/testenv/kubelet"
)

// startTimeout is generous because test binaries start their servers at once.
const startTimeout = 5 * time.Minute

const apiServer, controllerManager = "kube-apiserver", "kube-controller-manager"

// Options say what a control plane runs beside etcd and kube-apiserver.
type Options struct {
	// Controllers adds kube-controller-manager, ServiceAccount admission and a
	// stand-in for the kubelet. Without them nothing becomes ready, is
	// garbage-collected or finishes terminating unless a test makes it so.
	Controllers bool
}

// An Env is a running control plane, on loopback and with RBAC.
type Env struct {
	// Kubelet is nil without [Options.Controllers].
	Kubelet *kubelet.Kubelet

	opts        Options
	assets, dir string
	config      *rest.Config
	serverArgs  []string
	processes   []*process
}

// Start runs a control plane from the binaries in the directory assets.
func Start(ctx context.Context, assets string, opts Options) (env *Env, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// Another process can take a free port before the server has bound it.
	for range 3 {
		env = &Env{opts: opts, assets: assets}
		if err = env.start(ctx); err == nil {
			return env, nil
		}
		env.Stop()
		if ctx.Err() != nil {
			break
		}
	}
	return nil, fmt.Errorf("starting the control plane in %s: %w", assets, err)
}

func (e *Env) start(ctx context.Context) (err error) {
	if e.dir, err = os.MkdirTemp("", "safehelm-control-plane-"); err != nil {
		return err
	}
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token, keyFile, tokenFile := rand.Text(), filepath.Join(e.dir, "sa.key"), filepath.Join(e.dir, "tokens.csv")
	if err := errors.Join(
		os.WriteFile(keyFile, key, 0o600),
		os.WriteFile(tokenFile, []byte(token+",admin,admin,system:masters\n"), 0o600),
	); err != nil {
		return err
	}
	etcd, peer, server := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], "https://127.0.0.1:"+ports[2]
	if err := e.run("etcd",
		"--data-dir", filepath.Join(e.dir, "etcd"), "--unsafe-no-fsync", "--log-level", "error",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer,
	); err != nil {
		return err
	}
	disabled := "TaintNodesByCondition" // nothing would lift the taint of a new node
	if !e.opts.Controllers {
		disabled += ",ServiceAccount" // nor make the default account
	}
	e.serverArgs = []string{
		"--etcd-servers", etcd, "--cert-dir", e.dir, "--secure-port", ports[2],
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		// The server dials webhooks at their cluster IP, so that is loopback too.
		"--service-cluster-ip-range", "127.77.0.0/16",
		"--authorization-mode", "RBAC", "--token-auth-file", tokenFile, "--allow-privileged",
		"--service-account-issuer", server, "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--disable-admission-plugins", disabled,
	}
	e.config = &rest.Config{Host: server, BearerToken: token, QPS: -1, WarningHandler: rest.NoWarnings{}}
	if err := e.run(apiServer, e.serverArgs...); err != nil {
		return err
	}
	if err := e.AwaitReady(ctx); err != nil || !e.opts.Controllers {
		return err
	}
	return e.startControllers(ctx, keyFile)
}

func (e *Env) startControllers(ctx context.Context, keyFile string) (err error) {
	kubeconfig := filepath.Join(e.dir, "kubeconfig")
	if err := e.WriteKubeconfig(kubeconfig); err != nil {
		return err
	}
	if e.Kubelet, err = kubelet.Start(ctx, e.config); err != nil {
		return err
	}
	if err := e.run(controllerManager,
		"--kubeconfig", kubeconfig, "--secure-port", "0", "--leader-elect=false", "--kube-api-qps", "1000", "--kube-api-burst", "1000",
		"--service-account-private-key-file", keyFile, "--flex-volume-plugin-dir", filepath.Join(e.dir, "plugins"),
		"--pvclaimbinder-sync-period", "2s",
		// These would evict the pods of a node that sends no heartbeat.
		"--controllers", "*,-node-lifecycle-controller,-taint-eviction-controller",
	); err != nil {
		return err
	}
	return e.await(ctx, "/api/v1/namespaces/default/serviceaccounts/default")
}

// StopAPIServer kills kube-apiserver, and leaves the rest running. Only a test
// that has a control plane of its [Own] may call it.
func (e *Env) StopAPIServer() {
	if i := slices.IndexFunc(e.processes, func(p *process) bool { return p.name == apiServer }); i >= 0 {
		e.processes[i].kill()
		e.processes = slices.Delete(e.processes, i, i+1)
	}
}

// RestartAPIServer stops kube-apiserver if it runs, and starts it with the same
// address and data. It returns at once: [Env.AwaitReady] waits for the server.
func (e *Env) RestartAPIServer() error {
	e.StopAPIServer()
	return e.run(apiServer, e.serverArgs...)
}

// AwaitReady waits until the API server is ready.
func (e *Env) AwaitReady(ctx context.Context) error {
	return e.await(ctx, "/readyz", "/api/v1/namespaces/default")
}

// await waits until the server has every path.
func (e *Env) await(ctx context.Context, paths ...string) error {
	for !e.serves(ctx, paths) {
		for _, p := range e.processes {
			select {
			case <-p.exited:
				log := p.log.Bytes()
				return fmt.Errorf("%s exited:\n%s", p.name, log[max(len(log)-2000, 0):])
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(100 * time.Millisecond):
			}
		}
	}
	return nil
}

func (e *Env) serves(ctx context.Context, paths []string) bool {
	if e.config.CAData == nil {
		// The server writes its certificate first, and then its key.
		if _, err := os.Stat(filepath.Join(e.dir, "apiserver.key")); err != nil {
			return false
		}
		e.config.CAData, _ = os.ReadFile(filepath.Join(e.dir, "apiserver.crt"))
	}
	client, err := rest.HTTPClientFor(e.config)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, path := range paths {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, e.config.Host+path, nil)
		resp, err := client.Do(req)
		if err != nil {
			return false
		}
		_ = resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return false
		}
	}
	return true
}

// Stop ends the control plane and removes its files.
func (e *Env) Stop() {
	if e.Kubelet != nil {
		e.Kubelet.Stop()
	}
	for _, p := range slices.Backward(e.processes) {
		p.kill()
	}
	_ = os.RemoveAll(e.dir)
}

// Config returns a new configuration with all rights and no rate limit.
func (e *Env) Config() *rest.Config { return rest.CopyConfig(e.config) }

// WriteKubeconfig writes the equivalent of [Env.Config] to a file.
func (e *Env) WriteKubeconfig(path string) error {
	const name = "safehelm"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: e.config.Host, CertificateAuthorityData: e.config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: e.config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
