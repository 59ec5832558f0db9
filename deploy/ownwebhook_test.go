package deploy_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

func TestAFirstInstallWaitsForItsOwnWebhook(t *testing.T) {
	// Each comes after the webhook in Helm's order, as a Service of the manifest would not.
	for name, c := range map[string]struct{ doc, object string }{
		"a custom resource":   {widget("v1", "checked", "{}"), "Widget.NS.example/checked"},
		"a post-install hook": {hook("post-install", service("checked", "{}")), "Service/checked"},
	} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			h := newWebhook(w)
			h.down.Store(true)
			w.Deployer = deploy.New(w.cluster, helmstore.New(w.cluster), deploy.Options{Clock: w.clock, Observer: func(_ context.Context, e deploy.Event) {
				w.events = append(w.events, e)
				if e.Type == deploy.EventObjectApplied && e.Object.Kind == "ValidatingWebhookConfiguration" {
					h.await() // or the object could slip in before the server has taken the webhook up
				}
			}})
			configuration := strings.NewReplacer(`- ""`, "- \"\"\n    - NS.example", "- services", "- services\n    - widgets").Replace(h.configuration)
			release := w.release(configuration, widgets("v1"), deployment("server", "a"), c.doc)

			for calls, waits := 0, 0; waits < 3; calls++ {
				require.Less(w, calls, 200, "it never comes to wait for the webhook")
				w.sleep(time.Second)
				result := w.reconcile(release)
				require.False(w, result.Phase.AtRest(), result.Message)
				require.Positive(w, result.RequeueAfter)
				if strings.Contains(result.Message, "failed calling webhook") {
					waits++
				}
			}
			require.Equal(w, "Fail", w.field("ValidatingWebhookConfiguration/NS", "webhooks.0.failurePolicy"))
			w.has("Deployment/server")
			w.lacks(c.object)
			require.Equal(w, []string{"1 pending-install"}, w.history())

			h.down.Store(false)
			require.Equal(w, safety.Install, w.deploy(release).Action)
			w.has(c.object)
			require.Equal(w, []string{"1 deployed"}, w.history())
			require.Equal(w, 1, w.status().Attempt, "waiting spends no attempt")
			require.Equal(w, 1, w.count(deploy.EventObjectApplied, "server"), "progress is kept")
		})
	}
}
