package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func TestMain(m *testing.M) { Main(m) }

// TestChild is the test binary that the others watch.
func TestChild(t *testing.T) {
	if os.Getenv("TESTENV_CHILD") == "" {
		t.Skip("run by the other tests")
	}
	env := Get(t)
	fmt.Println(env.dir, env.Kubeconfig(t))
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func child(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$", "-test.v")
	cmd.Env = append(append(os.Environ(), "TESTENV_CHILD=1", "TMPDIR="+t.TempDir()), env...)
	return cmd
}

func TestTheServerDiesWithItsParent(t *testing.T) {
	if _, err := Assets(); err != nil {
		Get(t) // skips, or fails
	}
	cmd := child(t)
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan()) // "=== RUN"
	require.True(t, lines.Scan())
	dir, kubeconfig, _ := strings.Cut(lines.Text(), " ")

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err, lines.Text())
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	resp, err := client.Get(config.Host + "/api/v1/secrets")
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	require.Equal(t, "200 OK", resp.Status)

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	assert.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(config.Host, "https://"))
		if err == nil {
			_ = conn.Close()
			return false
		}
		_, err = os.Stat(dir)
		return os.IsNotExist(err)
	}, time.Minute, 20*time.Millisecond)
}

func TestRequiredBinariesAreMissed(t *testing.T) {
	out, err := child(t, "KUBEBUILDER_ASSETS="+t.TempDir(), "SAFEHELM_REQUIRE_CONTROL_PLANE=1").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "KUBEBUILDER_ASSETS has no etcd")
}

func TestAFailedStartSaysWhy(t *testing.T) {
	assets := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(assets, "etcd"), []byte("#!/bin/sh\necho disk full; exit 1\n"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(assets, "kube-apiserver"), []byte("#!/bin/sh\nexec sleep 600\n"), 0o700))
	_, err := Start(t.Context(), assets, Options{})
	require.ErrorContains(t, err, "etcd exited:\ndisk full")
}

func TestPodsRunAcrossARestartOfTheAPIServer(t *testing.T) {
	env := OwnWith(t, Options{Controllers: true})
	namespace := env.Namespace(t)
	pods := "/api/v1/namespaces/" + namespace + "/pods"
	client := env.clientFor(t, &corev1.Pod{})

	env.StopAPIServer()
	require.ErrorContains(t, client.Get().AbsPath(pods).MaxRetries(0).Do(t.Context()).Error(), "connect")
	require.NoError(t, env.RestartAPIServer())
	require.NoError(t, env.AwaitReady(t.Context()))

	env.Kubelet.SetLog(namespace, "web:crash", "starting\nno such table\n")
	env.create(t, pods, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "web:crash"}}},
	})
	env.Settler(namespace).Wait(t)
	var pod corev1.Pod
	env.read(t, pods+"/web", &pod)
	assert.Equal(t, "CrashLoopBackOff", pod.Status.ContainerStatuses[0].State.Waiting.Reason)
	log, err := client.Get().AbsPath(pods, "web", "log").Param("tailLines", "1").Param("previous", "true").DoRaw(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "no such table\n", string(log))
}
