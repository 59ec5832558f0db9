// Package risk finds what a change would take away from a running release. Its
// rules are pure functions of the live and the planned objects, and know kinds
// of Kubernetes, never a chart.
package risk

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Objects are a release's objects, by identity.
type Objects map[bundle.Key]*unstructured.Unstructured

// sorted yields the objects in a fixed order.
func (o Objects) sorted() iter.Seq2[bundle.Key, *unstructured.Unstructured] {
	return func(yield func(bundle.Key, *unstructured.Unstructured) bool) {
		for _, key := range slices.SortedFunc(maps.Keys(o), bundle.Key.Compare) {
			if !yield(key, o[key]) {
				return
			}
		}
	}
}

// occurrences counts the strings that contain a text, in what programs can read:
// the objects' specs and data. Mount paths do not count.
func (o Objects) occurrences(text string) (n int) {
	count := func(pointer string, value any) {
		if s, ok := value.(string); ok && strings.Contains(s, text) && !strings.HasSuffix(pointer, "/mountPath") {
			n++
		}
	}
	for key, obj := range o {
		switch {
		case object.IsCore(key, "Secret"):
			for _, value := range SecretData(obj) {
				count("", value)
			}
		case !object.IsCRD(key):
			valuetree.Walk([]any{obj.Object["spec"], obj.Object["data"]}, "", count)
		}
	}
	return n
}

// A Change is a release before and after a plan.
type Change struct {
	// Live are the objects that the release has now.
	Live Objects
	// Planned are those that it would have, the unchanged ones included.
	Planned Objects
	// Retained marks the live objects that the release drops and does not delete.
	Retained map[bundle.Key]bool
	// Recreated marks those that it deletes and creates again.
	Recreated map[bundle.Key]bool

	// Absent marks the objects of [Change.NewReferences] that the cluster does not have.
	Absent map[bundle.Key]bool
	// Resources has the stored resources of each of [Change.NarrowedCRDs].
	Resources map[bundle.Key][]*unstructured.Unstructured

	// Rules are the caller's, for its own kinds.
	Rules map[schema.GroupKind]safety.RiskRule
}

// deleted reports whether a live object would be gone.
func (c Change) deleted(key bundle.Key) bool { return c.Planned[key] == nil && !c.Retained[key] }

// An ID identifies a loss among those of other plans for the same release.
type ID struct {
	Kind    safety.RiskKind
	Object  bundle.Key
	Subject string
}

// A Loss is a risk whose cause is not yet known.
type Loss struct {
	ID
	Message string

	// Value is the name, address or credential that is lost, as the values may
	// have spelt it. It may be a secret.
	Value string
	// Replacement is the new value of a credential that is replaced in its Secret.
	Replacement string
	// Unread is set if a workload stops reading the Secret that Value names, and
	// Own if that Secret comes with the release.
	Unread, Own bool
	// Routine says that new chart versions do this without harm, so that it is a
	// risk only if the values cause it.
	Routine bool
	// Vanishes says that Value is nowhere in the planned release. If the values
	// gave it, the chart has stopped reading them, and the loss is not routine.
	Vanishes bool
}

func lossf(kind safety.RiskKind, key bundle.Key, subject, format string, args ...any) Loss {
	return Loss{ID: ID{kind, key, subject}, Value: subject, Message: key.String() + " " + fmt.Sprintf(format, args...)}
}

// Find returns what a change takes away, the lasting losses first.
func Find(c Change) []Loss {
	var losses []Loss
	for _, rule := range []func(Change) []Loss{
		unmountedStorage, movedMounts, deletedClaims, droppedClaimFields, narrowedCRDs,
		replacedCredentials, replacedVariables, unreadSecrets, unreadEntries, droppedProviders,
		releasedAddresses, droppedHosts, droppedPorts, emptiedSelectors,
		lostCapacity, danglingReferences, callersLosses,
	} {
		losses = append(losses, rule(c)...)
	}
	order := []safety.RiskKind{safety.RiskReference, safety.RiskCapacity, safety.RiskRoute, safety.RiskAddress, safety.RiskCredential, safety.RiskStorage}
	slices.SortStableFunc(losses, func(a, b Loss) int {
		return cmp.Or(slices.Index(order, b.Kind)-slices.Index(order, a.Kind), a.Object.Compare(b.Object), cmp.Compare(a.Subject, b.Subject))
	})
	return slices.CompactFunc(losses, func(a, b Loss) bool { return a.ID == b.ID })
}

func callersLosses(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if rule := c.Rules[key.GroupKind()]; rule != nil && live != c.Planned[key] {
			for _, r := range rule(live, c.Planned[key]) {
				losses = append(losses, Loss{ID: ID{r.Kind, key, r.Subject}, Value: r.Subject, Message: r.Message})
			}
		}
	}
	return losses
}

// number reads an integer, however it was decoded.
func number(value any) (n int64, ok bool) {
	switch value := value.(type) {
	case int64:
		return value, true
	case float64:
		return int64(value), true
	}
	return 0, false
}

// texts returns the strings of a list.
func texts(value any) (texts []string) {
	list, _ := value.([]any)
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
