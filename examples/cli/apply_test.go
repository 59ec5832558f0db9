package main

import (
	"context"
	"encoding/base64"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func TestPlanAndApply(t *testing.T) {
	s := newSite(t)
	assert.Contains(t, s.quiet(exitDone, "plan web "+web+" --skip-crds").stdout, "3 to create")
	s.quiet(exitDone, applyWeb+"--dry-run")

	o := s.run(exitDone, applyWeb+"--label team=shop --description first")
	assert.Equal(t, "revision 1 is deployed\n\nNOTES:\nThe password is (redacted).\n", o.stdout)
	assert.Contains(t, o.stderr, "applied Deployment "+s.namespace+"/web")
	assert.Equal(t, "shop", s.field("Deployment", "metadata", "labels", "team"))
	s.quiet(exitDone, applyWeb+"--label team=shop --description first")
	assert.Contains(t, s.quiet(exitDone, "plan web "+web+" --label team=shop").stdout, "already has this input")
	assert.Contains(t, s.quiet(exitDone, "history web").stdout, "first")

	plan := decode[map[string]any](t, s.quiet(exitDone, "plan web "+web+" --skip-crds --set tag=v2 -o json"))
	assert.Equal(t, "Upgrade", plan["action"])
	assert.NotContains(t, plan, "approval")
	o = cliWith(t.Context(), t, "tag: v2", exitDone, s.args(applyWeb+"-f - -o json")...)
	result := decode[deploy.Result](t, o)
	assert.Equal(t, safety.Deployed, result.Phase)
	assert.Equal(t, 2, result.Revision)
	assert.Equal(t, "v2", s.tag())

	assert.Contains(t, s.quiet(exitRefused, applyWeb+"--set port=70000").stdout, "problem: Deployment")
	assert.Contains(t, s.quiet(exitRefused, applyWeb+"--set password=").stderr, "a password is required")
}

func TestForceRenderMakesOneRevision(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	s.run(exitDone, applyWeb+"--force-render")
	s.quiet(exitDone, applyWeb)
	assert.Equal(t, []string{"superseded", "deployed"}, s.history())
	s.run(exitDone, applyWeb+"--force-render --history-max 2")
	assert.Len(t, s.history(), 2)
	assert.Contains(t, s.run(exitDone, "status web").stdout, "REVISION: 3\n")
}

func TestHoldAndApprove(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	token := decode[map[string]any](t, s.quiet(exitRefused, "plan web "+web+" --set enabled=false -o json"))["approval"].(string)
	assert.Contains(t, s.quiet(exitRefused, applyWeb+"--set enabled=false").stderr, "--approve "+token)
	assert.Equal(t, token, decode[resultOutput](t, s.quiet(exitRefused, applyWeb+"--set enabled=false -o json")).Approval)
	s.quiet(exitRefused, applyWeb+"--set enabled=false,tag=other --approve "+token)
	s.quiet(exitDone, "plan web "+web+" --set enabled=false --approve "+token)

	s.run(exitDone, applyWeb+"--set enabled=false --approve "+token)
	assert.Nil(t, s.get("Deployment", "web"))
}

func TestWhereAReleaseGoes(t *testing.T) {
	s := newSite(t)
	other := s.namespace + "-other"
	assert.Contains(t, s.quiet(exitRefused, applyWeb+"--kube-context other").stderr, "--create-namespace")
	s.run(exitDone, applyWeb+"--kube-context other --create-namespace")
	assert.Nil(t, s.get("ConfigMap", "web"))
	assert.Contains(t, s.run(exitDone, "status web -n "+other).stdout, "NAMESPACE: "+other+"\n")
	assert.Empty(t, decode[[]revision](t, s.run(exitDone, "list -o json")))
	assert.Contains(t, s.run(exitDone, "list -A").stdout, other)

	t.Setenv("KUBECONFIG", s.kubeconfig)
	cli(t, exitDone, strings.Fields(applyWeb)...)
	assert.Equal(t, s.namespace, s.field("ConfigMap", "data", "namespace"))
	assert.Contains(t, cli(t, exitDone, "template", "web", web).stdout, "namespace: "+s.namespace)
	assert.Contains(t, cli(t, exitFailed, "status", "web", "--kube-context", "absent").stderr, "absent")
}

func TestTakeOwnership(t *testing.T) {
	s := newSite(t)
	_, err := s.cluster.Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "web", "namespace": s.namespace},
	}}, deploy.WriteOptions{Manager: "kubectl"})
	require.NoError(t, err)
	assert.Contains(t, s.quiet(exitRefused, applyWeb).stderr, "--take-ownership")
	s.run(exitDone, applyWeb+"--take-ownership")
	assert.Equal(t, "v1", s.tag())
}

func TestHooksAndCRDs(t *testing.T) {
	s := newSite(t)
	crd := deploytest.Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.cli.example")
	s.run(exitDone, applyWeb+`--set hook=pre-install --no-hooks`)
	assert.Nil(t, s.get("ConfigMap", "web-hook"))
	_, err := s.cluster.Get(t.Context(), crd)
	require.Error(t, err)

	o := s.run(exitDone, "apply web "+web+" --wait=false --set hook=pre-upgrade")
	assert.Contains(t, o.stderr, "finished hook ConfigMap")
	_, err = s.cluster.Patch(t.Context(), crd, []byte(`{"spec": {"versions": [{"name": "v1", "served": true, "storage": true,
		"schema": {"openAPIV3Schema": {"type": "object", "description": "old"}}}]}}`), deploy.WriteOptions{Manager: "kubectl"})
	require.NoError(t, err)
	assert.NotContains(t, s.quiet(exitDone, "plan web "+web).stdout, "~ update CustomResourceDefinition")
	assert.Contains(t, s.quiet(exitDone, "plan web "+web+" --upgrade-crds").stdout, "CustomResourceDefinition")

	s.run(exitDone, applyWeb+"--set hook=test")
	assert.Contains(t, s.run(exitDone, "test web").stderr, "finished hook")
	assert.Contains(t, s.run(exitDone, "test web").stderr, "finished hook", "each run tests again")
}

// With no kubelet, a Deployment never becomes ready.
const waitInVain = "apply web " + web + " --skip-crds --timeout 1s "

func TestAFailureIsRetriedByThePlainCommand(t *testing.T) {
	s := newSite(t)
	o := s.run(exitFailed, waitInVain)
	assert.Contains(t, o.stderr, "waiting: Deployment")
	assert.Contains(t, o.stderr, "timed out after 1s")
	assert.Contains(t, s.run(exitDone, "status web").stdout, "STATUS: failed\n")
	assert.Contains(t, s.run(exitFailed, waitInVain).stderr, "waiting: Deployment")
	s.run(exitDone, applyWeb)
	assert.Equal(t, []string{"deployed"}, s.history())
}

func TestAnInterruptedWaitGetsAWholeTimeoutAgain(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.Equal(t, exitFailed, run(ctx, s.args(waitInVain+"--timeout 1m"), nil, io.Discard, writerFunc(func(p []byte) {
		if strings.Contains(string(p), "waiting: Deployment") {
			cancel()
		}
	})))
	time.Sleep(2 * time.Second)
	assert.Contains(t, s.run(exitFailed, waitInVain+"--timeout 2s").stderr, "waiting: Deployment")
}

func TestRollbackOnFailure(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb+"--set workload=false")
	for i, flag := range []string{"--rollback-on-failure", "--atomic"} {
		assert.Contains(t, s.run(exitFailed, waitInVain+"--set tag=v2 "+flag).stderr, "was rolled back")
		assert.Equal(t, "v1", s.tag())
		assert.Nil(t, s.get("Deployment", "web"))
		assert.Len(t, s.history(), 3+2*i, "the same command tries again")
	}
	s.run(exitFailed, waitInVain+"--set tag=v3 --cleanup-on-fail")
	assert.Equal(t, "v3", s.tag())
	assert.Nil(t, s.get("Deployment", "web"))
}

func TestApplyWaitsForALock(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	s.waitsForRival(applyWeb+"--set tag=v2", applyWeb+"--set tag=v3", func() {
		assert.Contains(t, s.quiet(exitFailed, applyWeb+"--set tag=v3 --timeout 300ms").stderr, "holds its lock")
		assert.Contains(t, s.quiet(exitFailed, "plan web "+web+" --timeout 300ms").stderr, "holds its lock")
	})
	assert.Equal(t, "v3", s.tag())
	assert.Equal(t, []string{"superseded", "superseded", "deployed"}, s.history())
}

// waitsForRival stalls rival once it has the lock, calls meanwhile, and lets the
// rival go on when line says that it is waiting. Both must succeed.
func (s *site) waitsForRival(rival, line string, meanwhile func()) {
	locked, finished := make(chan struct{}), make(chan int, 1)
	stall, resume := context.WithCancel(s.Context())
	defer resume()
	s.atWrite(1, func() { close(locked); <-stall.Done() })
	go func() { finished <- run(s.Context(), s.args(rival+" --lock-ttl 1h"), nil, io.Discard, io.Discard) }()
	<-locked
	meanwhile()
	stderr := writerFunc(func([]byte) { resume() })
	assert.Equal(s, exitDone, run(s.Context(), s.args(line), nil, io.Discard, stderr))
	assert.Equal(s, exitDone, <-finished)
}

func TestAWaitingApplyGivesWayToALaterWriter(t *testing.T) {
	for rival, tt := range map[string]struct {
		says      string
		revisions int
	}{
		applyWeb + "--set tag=v3":      {"revision 2 was overtaken by another writer's upgrade", 3},
		"rollback web --wait=false":    {"revision 2 was overtaken by another writer's rollback", 3},
		"uninstall web --keep-history": {"revision 2 was overtaken by another writer's uninstall", 2},
	} {
		s := newSite(t)
		s.run(exitDone, applyWeb)
		var stderr strings.Builder
		overtaken := make(chan int, 1)
		waiting := sync.OnceFunc(func() {
			go func() { overtaken <- run(t.Context(), s.args(rival), nil, io.Discard, io.Discard) }()
		})
		status := run(t.Context(), s.args(waitInVain+"--set tag=v2 --timeout 1m"), nil, io.Discard, writerFunc(func(p []byte) {
			if stderr.Write(p); strings.Contains(string(p), "waiting: Deployment") {
				waiting()
			}
		}))
		assert.Equal(t, exitFailed, status, rival)
		require.Contains(t, stderr.String(), tt.says)
		assert.Equal(t, exitDone, <-overtaken, rival)
		assert.Len(t, s.history(), tt.revisions, rival)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestHelmsPendingRevisionIsTakenOver(t *testing.T) {
	s := newSite(t)
	_, err := helmstore.New(s.cluster).PutRecord(t.Context(), &deploy.Record{
		Revision:  deploy.Revision{Location: deploy.Location{Namespace: s.namespace, Name: "web"}, Number: 1, Status: deploy.StatusPendingInstall},
		Namespace: s.namespace, Chart: bundle.Chart{Name: "web", Version: "1.0.0"}, LastDeployed: time.Now().Add(-2 * time.Minute),
	}, deploy.PutOptions{})
	require.NoError(t, err)
	assert.Contains(t, s.quiet(exitFailed, applyWeb+"--timeout 300ms").stderr, "pending-install")
	s.quiet(exitFailed, applyWeb+"--timeout 300ms --lock-ttl 30s --take-over-after 1h")
	s.run(exitDone, applyWeb+"--lock-ttl 30s")
	assert.Equal(t, "v1", s.tag())
}

func TestCancellationGivesUpTheLock(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.atWrite(3, cancel)
	assert.Contains(t, cliWith(ctx, t, "", exitFailed, s.args(applyWeb)...).stderr, "Run the same command")
	assert.NotContains(t, s.run(exitDone, applyWeb+"--timeout 5s").stderr, "lock")
	assert.Equal(t, []string{"deployed"}, s.history())
}

func TestOutputHoldsNoSecretAndNoControlSequence(t *testing.T) {
	s := newSite(t)
	const control = "\x1b[2J\u009b2J\u202e\a"
	values := file(t, `{"password": "second-password", "config": {"motd": "\e[2J\x9b2J\u202e\a"}, "key\e[2J": 1}`)
	var all strings.Builder
	show := func(want int, line string, more ...string) {
		for _, format := range []string{"table", "json", "yaml"} {
			o := s.run(want, line+" -o "+format, more...)
			all.WriteString(o.stdout + o.stderr)
		}
	}
	show(exitDone, applyWeb)
	show(exitDone, "check "+web, "-f", values)
	show(exitDone, "plan web "+web, "-f", values)
	show(exitDone, applyWeb, "-f", values, "--description", control)
	s.edit("Secret", `{"stringData": {"password": "third-password"}}`)
	s.edit("ConfigMap", `{"data": {"tag": "\u001b[2J\u009b2J"}}`)
	show(exitDrift, "drift web")
	show(exitDone, "status web")
	show(exitDone, "history web")
	show(exitDone, "list")
	show(exitRefused, "plan web", control)
	show(exitRefused, "status", control)
	all.WriteString(s.run(exitRefused, "apply", "--"+control).stderr)

	assert.Contains(t, all.String(), `\u001b[2J`)
	for _, forbidden := range []string{"\x1b", "\u009b", "\u202e", "\a"} {
		assert.NotContains(t, all.String(), forbidden)
	}
	for _, secret := range []string{"first-password", "second-password", "third-password"} {
		assert.NotContains(t, all.String(), secret)
		assert.NotContains(t, all.String(), base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	assert.Equal(t, control, decode[[]revision](t, s.run(exitDone, "list -o json"))[0].Description, "JSON keeps its meaning")
	assert.Contains(t, s.run(exitDone, "status web --show-notes").stdout, "The password is second-password.")
}
