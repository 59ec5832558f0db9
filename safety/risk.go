package safety

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// A RiskKind says what a [Risk] takes away.
type RiskKind string

// The kinds of risk. The first three are lasting.
const (
	RiskStorage    RiskKind = "storage"    // data is deleted, or no longer mounted
	RiskCredential RiskKind = "credential" // a password, token or key is replaced or no longer read
	RiskAddress    RiskKind = "address"    // a load balancer or its fixed address is released
	RiskRoute      RiskKind = "route"      // a host, its TLS, an exposed port or a Service's pods are lost
	RiskCapacity   RiskKind = "capacity"   // a workload is dropped, or goes to zero
	RiskReference  RiskKind = "reference"  // pods would need an object that will not exist
)

// Lasting reports whether a rollback may fail to undo harm of this kind.
func (k RiskKind) Lasting() bool {
	return k == RiskStorage || k == RiskCredential || k == RiskAddress
}

// A Risk is something that a plan would take away from the running release.
type Risk struct {
	Kind   RiskKind   `json:"kind"`
	Object bundle.Key `json:"object"`
	// Subject distinguishes risks of the same kind and object. It is a claim, a host
	// or a Secret's key, or is empty.
	Subject string `json:"subject,omitempty"`
	// Message is a sentence that names the object.
	Message string `json:"message"`
	// Asked says that the values request this change: one of its causes is an added
	// or changed value that refers to the thing taken away.
	Asked bool `json:"asked"`
	// Generated says that the chart replaces one random value with another.
	Generated bool    `json:"generated,omitempty"`
	Causes    []Cause `json:"causes"`
	// Signs lists other evidence that the change is a mistake, such as a misspelt
	// key.
	Signs []string `json:"signs,omitempty"`
	// Held says that the plan waits for approval because of this risk.
	Held bool `json:"held,omitempty"`
}

// A Cause is a change of input that leads to a [Risk].
type Cause struct {
	// Path is a JSON Pointer into the values. It is empty if the cause is not a
	// value, but the chart or a change made in the cluster.
	Path string `json:"path"`
	// Source and Line say where the value is written. They are zero for a value
	// that is gone, and for one that came in a bundle.
	Source string `json:"source"`
	Line   int    `json:"line"`
	// Message is a clause: "/persistence/enabled is no longer set".
	Message string `json:"message"`
}

// String returns the risk on one line, with its causes.
func (r Risk) String() string {
	text := r.headline()
	if len(r.Causes) > 0 {
		causes := make([]string, len(r.Causes))
		for i, cause := range r.Causes {
			causes[i] = cause.Message
		}
		text += ", because " + printable.List(causes)
	}
	return printable.Line(text)
}

func (r Risk) headline() string {
	if r.Asked {
		return fmt.Sprintf("risk (%s, asked for): %s", r.Kind, r.Message)
	}
	return fmt.Sprintf("risk (%s): %s", r.Kind, r.Message)
}

// A RiskRule finds the risks in a change to one object of a caller's own kind.
// Planned is nil if the release drops the object. The rule sets each risk's
// Kind, its Message and, if it can return several of a kind, its Subject.
//
// It must be a pure function that modifies neither object: to find a risk's
// cause, it is also called on what other values would render.
type RiskRule func(live, planned *unstructured.Unstructured) []Risk

// A RiskMode says which risks hold a plan. A rollback is never held for its risks.
type RiskMode string

// The risk modes.
const (
	// HoldUnasked holds a risk that is not asked for, if it is lasting or comes
	// with a sign of a mistake.
	HoldUnasked RiskMode = "Unasked"
	HoldAll     RiskMode = "All"
	HoldNone    RiskMode = "None"
)

func (m RiskMode) holds(r Risk) bool {
	switch {
	case m == HoldAll:
		return true
	case m == HoldNone, r.Asked:
		return false
	}
	return len(r.Signs) > 0 || r.Kind.Lasting() && !r.Generated
}

// An AcceptedRisk matches every risk of one kind for one object.
type AcceptedRisk struct {
	Kind RiskKind `json:"kind"`
	// Object is [Risk.Object]. With no namespace it matches any namespace.
	Object bundle.Key `json:"object"`
}

// holdRisks marks the risks that hold a plan, and returns the reasons. The
// parameter gone lists the objects that the plan drops or recreates.
func (g Gate) holdRisks(plan *Plan, stakes Stakes, gone []bundle.Key) []string {
	var holds, signs []string
	for i := range plan.Risks {
		r := &plan.Risks[i]
		r.Held = plan.Action != Rollback && !stakes.Reverts && g.Policy.HoldRisks.holds(*r) && !g.accepts(plan.ChartDigest, *r, gone)
		if r.Held {
			holds = append(holds, r.Message)
			signs = append(signs, r.Signs...)
		}
	}
	slices.Sort(signs)
	for _, sign := range slices.Compact(signs) {
		holds = append(holds, "it looks like a mistake: "+sign)
	}
	return holds
}

// accepts reports whether the policy accepts a risk in advance. It does if
// Policy.Delete names the storage, or if a standing approval lists the risk or the
// deletion of its object.
func (g Gate) accepts(chartDigest string, r Risk, gone []bundle.Key) bool {
	claim := bundle.Key{Kind: "PersistentVolumeClaim", Namespace: r.Object.Namespace, Name: r.Subject}
	if r.Kind == RiskStorage && slices.ContainsFunc(gone, func(key bundle.Key) bool { return (key == r.Object || key == claim) && g.named(key) }) {
		return true
	}
	names := func(listed bundle.Key) bool { return matches(listed, r.Object, r.Object.Namespace) }
	return slices.ContainsFunc(g.Policy.Approvals, func(a StandingApproval) bool {
		listed := slices.ContainsFunc(a.Risks, func(accepted AcceptedRisk) bool { return accepted.Kind == r.Kind && names(accepted.Object) })
		return a.ChartDigest == chartDigest && (listed || slices.Contains(gone, r.Object) && slices.ContainsFunc(a.Deletions, names))
	})
}
