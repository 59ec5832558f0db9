package safety

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Plan is what an action would do. It holds no secret, so it can be printed,
// logged, or encoded as JSON.
type Plan struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Action is empty if the release already has this input.
	Action   Action `json:"action,omitempty"`
	Revision int    `json:"revision"`
	// Chart is its name and version: "web-1.4.2".
	Chart       string `json:"chart,omitempty"`
	ChartDigest string `json:"chartDigest,omitempty"`
	// Input is the digest of what is to be deployed.
	Input string `json:"input,omitempty"`

	// Risks are what the plan would take away from the running release, the lasting
	// ones first.
	Risks []Risk `json:"risks,omitzero"`

	Changes []Change `json:"changes,omitempty"`
	// Unchanged counts the objects that will not be written.
	Unchanged int `json:"unchanged"`
	// Hooks are in the order in which they will run.
	Hooks    []Hook   `json:"hooks,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// Objects has every object that the release would have, with its CRDs and the
	// hooks that run. The values of Secrets are redacted. The field is set only in the
	// plan that a guard receives.
	Objects []*unstructured.Unstructured `json:"-"`

	// Problems are why the plan cannot be carried out.
	Problems []Problem `json:"problems,omitempty"`
	// Holds are why the plan waits for approval, and Approval is the token that
	// approves the plan.
	Holds    []string `json:"holds,omitempty"`
	Approval string   `json:"approval,omitempty"`
	// ReviewToken approves exactly these changes. Given as an approval, it lifts the
	// holds of this plan and refuses any other as stale, held or not. A plan that
	// the cluster refuses has none.
	ReviewToken string `json:"reviewToken,omitempty"`
}

// An Op is what a plan does with one object.
type Op string

// The operations.
const (
	OpCreate   Op = "create"
	OpUpdate   Op = "update"
	OpAdopt    Op = "adopt"    // it exists, and becomes the release's
	OpRecreate Op = "recreate" // it is deleted and created again
	OpDelete   Op = "delete"
	OpRetain   Op = "retain"  // the chart no longer has it, but it is not deleted
	OpLeave    Op = "leave"   // it is not the release's to delete
	OpUnknown  Op = "unknown" // it cannot be read, and is tried again later
	OpNone     Op = "none"    // exclusions suppress all of the chart's changes to it
)

// A Change is what a plan does to one object.
type Change struct {
	Op       Op         `json:"op"`
	Object   bundle.Key `json:"object"`
	Template string     `json:"template,omitempty"`
	// Labels are the object's labels, for guards to inspect.
	Labels map[string]string `json:"-"`
	Reason string            `json:"reason,omitempty"`
	// Diff is the difference from the live object.
	Diff drift.Diff `json:"diff,omitempty"`
	// Suppressed are the chart's values that an exclusion keeps from being applied.
	Suppressed drift.Diff `json:"suppressed,omitempty"`
	// Unstable has JSON Pointers to the fields that differ from one render to the next.
	Unstable []string `json:"unstable,omitempty"`
	// Unchecked says why the server has not yet accepted a dry run of this change.
	Unchecked string `json:"unchecked,omitempty"`
}

// A Hook is one hook that a plan runs.
type Hook struct {
	Event  bundle.HookEvent `json:"event"`
	Object bundle.Key       `json:"object"`
	Weight int              `json:"weight,omitempty"`
	// Unchecked says why the server has not yet accepted a dry run of this hook.
	Unchecked string `json:"unchecked,omitempty"`
}

// A Problem is one reason why a plan cannot be carried out.
type Problem struct {
	// Object is zero for a problem of the release as a whole.
	Object   bundle.Key    `json:"object,omitzero"`
	Template string        `json:"template,omitempty"`
	Message  string        `json:"message"`
	Reason   ProblemReason `json:"reason,omitempty"`
}
