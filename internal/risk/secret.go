package risk

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// unreadSecrets finds the Secrets that a workload stops reading. Secrets that the
// plan deletes are left to [replacedCredentials].
func unreadSecrets(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		planned := c.Planned[key]
		if runsOnce(key) || planned == live || c.Retained[key] {
			continue
		}
		for _, ref := range workload.References(live) {
			rendered := c.Live[ref.Key] != nil
			if ref.Kind != "Secret" || rendered && c.Planned[ref.Key] == nil || planned != nil && workload.Names(planned, ref.Key) {
				continue
			}
			if stillRead := c.Planned.names(ref.Key); planned != nil || !stillRead {
				loss := lossf(safety.RiskCredential, key, ref.Name, "stops reading Secret %s", ref.Name)
				loss.Unread, loss.Own, loss.Routine = true, rendered || c.Live.provides(ref.Key), rendered || stillRead
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

// droppedProviders finds the custom resources whose deletion also removes a Secret
// that pods still need.
func droppedProviders(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		// The Secret of a Certificate outlives it.
		if !c.deleted(key) || !wrapsSecret(key) {
			continue
		}
		for _, planned := range c.Planned.sorted() {
			for _, ref := range workload.References(planned) {
				if providesSecret(key, live, ref.Key) && c.Planned[ref.Key] == nil && !c.Planned.provides(ref.Key) {
					loss := lossf(safety.RiskCredential, key, ref.Name, "is dropped, and pods still need its Secret %s", ref.Name)
					loss.Routine = true
					losses = append(losses, loss)
				}
			}
		}
	}
	return losses
}

// names reports whether the pods of some workload name an object.
func (o Objects) names(key bundle.Key) bool {
	for _, obj := range o {
		if workload.Names(obj, key) {
			return true
		}
	}
	return false
}

// provides reports whether one of the objects asks a controller to make a Secret.
func (o Objects) provides(secret bundle.Key) bool {
	for key, obj := range o {
		if providesSecret(key, obj, secret) {
			return true
		}
	}
	return false
}

// wrapsSecret reports whether an object is of a kind like ExternalSecret or SealedSecret.
func wrapsSecret(key bundle.Key) bool {
	return key.Group != "" && strings.HasSuffix(key.Kind, "Secret")
}

func providesSecret(key bundle.Key, obj *unstructured.Unstructured, secret bundle.Key) (found bool) {
	switch {
	case secret.Kind != "Secret" || key.Namespace != secret.Namespace:
		return false
	case wrapsSecret(key):
		valuetree.Walk(obj.Object["spec"], "", func(_ string, value any) { found = found || value == secret.Name })
		return found || key.Name == secret.Name
	}
	return key.Kind == "Certificate" && object.Text(obj.Object, "spec", "secretName") == secret.Name
}
