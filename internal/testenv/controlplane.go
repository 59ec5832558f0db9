package testenv

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// startTimeout is generous because test binaries start their servers at once.
const startTimeout = 5 * time.Minute

// An Env is a running control plane: etcd and kube-apiserver, on loopback,
// with RBAC. No controller and no kubelet runs, so nothing becomes ready, is
// garbage-collected or finishes terminating unless a test makes it so.
type Env struct {
	dir       string
	config    *rest.Config
	processes []*process
}

// Start runs a control plane from the binaries in the directory assets.
func Start(ctx context.Context, assets string) (env *Env, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// Another process can take a free port before the server has bound it.
	for range 3 {
		env = &Env{}
		if err = env.start(ctx, assets); err == nil {
			return env, nil
		}
		env.Stop()
		if ctx.Err() != nil {
			break
		}
	}
	return nil, fmt.Errorf("starting the control plane in %s: %w", assets, err)
}

func (e *Env) start(ctx context.Context, assets string) (err error) {
	if e.dir, err = os.MkdirTemp("", "safehelm-control-plane-"); err != nil {
		return err
	}
	ports, err := freePorts(3)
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
	if err := e.run(filepath.Join(assets, "etcd"),
		"--data-dir", filepath.Join(e.dir, "etcd"), "--unsafe-no-fsync", "--log-level", "error",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer,
	); err != nil {
		return err
	}
	if err := e.run(filepath.Join(assets, "kube-apiserver"),
		"--etcd-servers", etcd, "--cert-dir", e.dir, "--secure-port", ports[2],
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		// The server dials webhooks at their cluster IP, so that is loopback too.
		"--service-cluster-ip-range", "127.77.0.0/16",
		"--authorization-mode", "RBAC", "--token-auth-file", tokenFile, "--allow-privileged",
		"--service-account-issuer", server, "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		// No controller makes the default service account that this plugin wants.
		"--disable-admission-plugins", "ServiceAccount",
	); err != nil {
		return err
	}
	e.config = &rest.Config{Host: server, BearerToken: token, QPS: -1, WarningHandler: rest.NoWarnings{}}
	return e.await(ctx)
}

func (e *Env) await(ctx context.Context) error {
	for !e.ready(ctx) {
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

func (e *Env) ready(ctx context.Context) bool {
	var err error
	if e.config.CAData, err = os.ReadFile(filepath.Join(e.dir, "apiserver.crt")); err != nil {
		return false
	}
	client, err := rest.HTTPClientFor(e.config)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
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
	for _, p := range slices.Backward(e.processes) {
		_ = p.lifeline.Close()
		<-p.exited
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

type process struct {
	name     string
	lifeline io.Closer
	exited   chan struct{}
	log      bytes.Buffer // to be read only once exited is closed
}

// tethered is a script that becomes the program in its arguments, beside a
// watcher that ends it and removes the directory $0 when standard input closes.
// The kernel closes that however the parent dies, on any Unix.
const tethered = `exec 3<&0
(trap '' HUP INT TERM; read -r _ <&3; kill -9 $$; rm -rf "$0") >/dev/null 2>&1 &
exec "$@" 3<&-`

func (e *Env) run(program string, args ...string) (err error) {
	p := &process{name: filepath.Base(program), exited: make(chan struct{})}
	cmd := exec.Command("sh", append([]string{"-c", tethered, e.dir, program}, args...)...)
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	if p.lifeline, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	e.processes = append(e.processes, p)
	return nil
}

func freePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer l.Close() // all stay open until the end, so that they differ
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
