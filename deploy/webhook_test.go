package deploy_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

// A webhook on loopback checks the Services of one namespace, and denies those named "denied".
type webhook struct {
	w    *world
	down atomic.Bool
	// configuration is the manifest that registers it.
	configuration string
}

func newWebhook(w *world) *webhook {
	h := &webhook{w: w}
	server := httptest.NewTLSServer(h)
	w.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	h.configuration = document("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "NS", fmt.Sprintf(
		`webhooks: [{name: NS.check.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}},
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE]}]}]`,
		server.URL, base64.StdEncoding.EncodeToString(ca)))
	return h
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if h.down.Load() || json.NewDecoder(r.Body).Decode(&review) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: review.Request.Name != "denied", Result: &metav1.Status{Message: "not that name", Code: 500},
	}
	_ = json.NewEncoder(w).Encode(review)
}

// await returns once the server calls the webhook.
func (h *webhook) await() {
	probe := &unstructured.Unstructured{}
	require.NoError(h.w, probe.UnmarshalJSON(toJSON(h.w, service("denied", "{}"))))
	probe.SetNamespace(h.w.ns)
	require.Eventually(h.w, func() bool {
		_, err := h.w.admin.Create(h.w.ctx, probe, deploy.WriteOptions{DryRun: true})
		return err != nil && strings.Contains(err.Error(), "webhook")
	}, time.Minute, 10*time.Millisecond)
}

func TestADenialIsAProblemWhateverItsCode(t *testing.T) {
	w := onServer(t)
	h := newWebhook(w)
	w.create(h.configuration)
	h.await()
	require.Contains(w, w.refuse(w.release(configMap("a", "1"), service("denied", "{}")), deploy.ErrPreflight).Message, "not that name")

	h.down.Store(true)
	require.Empty(w, w.writesOf(func() {
		_, err := w.Reconcile(w.ctx, w.release(configMap("a", "1"), service("web", "{}")))
		require.True(w, deploy.Retryable(err), "another's webhook that is down gives no verdict: %v", err)
	}))
}

func TestAnUpgradeMayRepairItsOwnWebhook(t *testing.T) {
	w := onServer(t)
	h := newWebhook(w)
	w.deploy(w.release(h.configuration, deployment("server", "broken")))
	h.await()
	h.down.Store(true)

	repair := w.release(h.configuration, deployment("server", "fixed"), service("checked", "{}"))
	result := w.reconcile(repair)
	require.Contains(w, result.Plan.String(), "the release's own webhook does not answer")
	require.Equal(w, safety.Applying, result.Phase)
	require.Equal(w, "fixed", w.field("Deployment/server", image), "what comes after the blocked object is applied")

	h.down.Store(false)
	w.deploy(repair)
	w.has("Service/checked")
	require.Equal(w, 1, w.status().Attempt)
	require.Equal(w, 2, w.count(deploy.EventObjectApplied, "server"))
}

func TestADroppedWebhookThatIsDownGoesFirst(t *testing.T) {
	w := onServer(t)
	h := newWebhook(w)
	w.deploy(w.release(ballast(h.configuration)...))
	h.await()
	h.down.Store(true)
	w.deploy(w.release(ballast(service("checked", "{}"))...))
	w.lacks("ValidatingWebhookConfiguration/NS")
}
