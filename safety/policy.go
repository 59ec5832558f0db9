package safety

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/safehelm/safehelm/render/bundle"
)

// A Policy is a caller's choices for one release. The zero Policy is the safe
// one. It can be embedded in a custom resource.
//
// Kinds are written "StatefulSet", for that kind in any group, or
// "StatefulSet.apps". Likewise, an object key with no group matches any group.
type Policy struct {
	// Default applies to each action that has no steps of its own.
	Default Steps `json:"default,omitzero"`
	// Install, Upgrade, Rollback and Uninstall each replace Default as a whole.
	Install   *Steps `json:"install,omitempty"`
	Upgrade   *Steps `json:"upgrade,omitempty"`
	Rollback  *Steps `json:"rollback,omitempty"`
	Uninstall *Steps `json:"uninstall,omitempty"`

	// CreateNamespace creates the release's namespace if it is missing.
	CreateNamespace bool `json:"createNamespace,omitempty"`
	// TakeOwnership adopts objects that exist and belong to another release or to none.
	TakeOwnership bool `json:"takeOwnership,omitempty"`
	// RefuseUnknownFields refuses an install or upgrade that would write an object
	// or a hook with a field that its API lacks. By default the field is left out,
	// with a warning, as it always is in a rollback.
	RefuseUnknownFields bool `json:"refuseUnknownFields,omitempty"`
	// Recreate lists the kinds that may be deleted and created again when an
	// immutable field changes. The deletion passes the gate.
	Recreate []string `json:"recreate,omitempty"`
	// Retain lists kinds to protect, besides those that the gate always protects.
	Retain []string `json:"retain,omitempty"`
	// Delete names protected objects that may be deleted anyway. A key with no
	// namespace means the release's namespace.
	Delete []bundle.Key `json:"delete,omitempty"`
	// Approvals let known deletions and risks through without a token for each release.
	Approvals []StandingApproval `json:"approvals,omitempty"`
	// HoldRisks defaults to [HoldUnasked].
	HoldRisks RiskMode `json:"holdRisks,omitempty"`
	// KeepGenerated keeps the live value of a password, key or certificate that
	// the chart generates anew in every render.
	KeepGenerated bool `json:"keepGenerated,omitempty"`

	// Drift defaults to [DriftReport].
	Drift DriftMode `json:"drift,omitempty"`
	// RemoveAdditions makes drift correction also remove fields that were added by
	// hand.
	RemoveAdditions bool `json:"removeAdditions,omitempty"`
}

// Steps says how one action is carried out.
type Steps struct {
	// Timeout bounds each phase and each hook. The default is 5 minutes.
	Timeout metav1.Duration `json:"timeout,omitzero"`
	// NoWait skips waiting for objects to be ready, or to be gone. Hooks and CRDs are
	// always awaited.
	NoWait bool `json:"noWait,omitempty"`
	// NoWaitForJobs waits for everything but the release's Jobs.
	NoWaitForJobs bool `json:"noWaitForJobs,omitempty"`
	NoHooks       bool `json:"noHooks,omitempty"`
	// FailFast ends an attempt as soon as a pod has a fault that waiting will not
	// cure, such as an image that does not exist.
	FailFast bool `json:"failFast,omitempty"`
	// EarlyPostHooks runs post hooks before waiting, for pods that need something
	// that those hooks create.
	EarlyPostHooks bool `json:"earlyPostHooks,omitempty"`
	// CRDs says how the crds/ folders are applied. The default is [CRDsCreate].
	CRDs CRDMode `json:"crds,omitempty"`
	// Tests runs the release's tests as the last step. By default they are not run.
	Tests TestMode `json:"tests,omitempty"`
	// TestFilters choose among the tests. By default all run.
	TestFilters []TestFilter `json:"testFilters,omitempty"`

	// MaxAttempts defaults to 5, or to 1 with OnFailure set. A negative number means
	// no limit, which is the default for an uninstall.
	MaxAttempts int `json:"maxAttempts,omitempty"`
	// RetryInterval is the pause between attempts. By default it is 10 seconds,
	// doubled after each failure up to 10 minutes.
	RetryInterval metav1.Duration `json:"retryInterval,omitzero"`
	// OnFailure says how to undo the action after its last attempt has failed. By
	// default the release stays as it is.
	OnFailure FailureMode `json:"onFailure,omitempty"`

	// Propagation applies to deletions. The default is background.
	Propagation metav1.DeletionPropagation `json:"propagation,omitempty"`
	// MaxHistory is the number of revisions kept: 10 by default, all if negative.
	MaxHistory int `json:"maxHistory,omitempty"`
	// Labels and Description go on the revision's record. As in Helm, labels
	// carry over from the revision before, and the value "null" removes one.
	Labels      map[string]string `json:"labels,omitempty"`
	Description string            `json:"description,omitempty"`
}

// A CRDMode says how a chart's crds/ folders are applied. No mode deletes a CRD.
type CRDMode string

// The CRD modes.
const (
	CRDsCreate  CRDMode = "Create" // create the missing ones, and update none
	CRDsUpgrade CRDMode = "Upgrade"
	CRDsSkip    CRDMode = "Skip"
)

// A TestMode says what a failed release test means.
type TestMode string

// The test modes.
const (
	TestsReport  TestMode = "Report"  // the revision is deployed all the same
	TestsRequire TestMode = "Require" // the attempt has failed
)

// A TestFilter includes or excludes the test hook with that name. An entry of
// Flux's test.filters unmarshals into it.
type TestFilter struct {
	Name    string `json:"name"`
	Exclude bool   `json:"exclude,omitempty"`
}

// RunsTest reports whether the filters choose a test. As in Helm, an excluded
// test never runs, and if any filter includes one, only those included do.
func (s Steps) RunsTest(name string) bool {
	includes := func(f TestFilter) bool { return !f.Exclude }
	return !slices.Contains(s.TestFilters, TestFilter{Name: name, Exclude: true}) &&
		(slices.Contains(s.TestFilters, TestFilter{Name: name}) || !slices.ContainsFunc(s.TestFilters, includes))
}

// A FailureMode says how a failed install or upgrade is undone. After a failed
// first install, both rollback and clean-up delete what that revision created.
type FailureMode string

// The failure modes.
const (
	FailureRollback FailureMode = "Rollback" // to the last good revision
	FailureCleanUp  FailureMode = "CleanUp"  // delete what the revision created
)

// A DriftMode says what is done about drift.
type DriftMode string

// The drift modes.
const (
	DriftOff     DriftMode = "Off"
	DriftReport  DriftMode = "Report"
	DriftCorrect DriftMode = "Correct"
)

// A StandingApproval lets any release of one chart drop the objects it lists,
// and take the risks it lists. It lifts no hold for [Stakes.Regenerated],
// [Stakes.Mistakes] or a caller's guard.
type StandingApproval struct {
	// ChartDigest is [Plan.ChartDigest].
	ChartDigest string `json:"chartDigest"`
	// Deletions must cover all that the plan drops or recreates. A key with no
	// namespace matches any namespace.
	Deletions []bundle.Key `json:"deletions"`
	// Risks lists further risks to accept. The risks of the objects in Deletions are
	// accepted already.
	Risks []AcceptedRisk `json:"risks,omitempty"`
}

// For returns the steps of an action.
func (p Policy) For(action Action) Steps {
	var own *Steps
	switch action {
	case Install:
		own = p.Install
	case Upgrade:
		own = p.Upgrade
	case Rollback:
		own = p.Rollback
	case Uninstall:
		own = p.Uninstall
	case Test:
	}
	if own == nil {
		return p.Default
	}
	return *own
}

// DefaultTimeout is used when [Steps.Timeout] is not set.
const DefaultTimeout = 5 * time.Minute

func (s Steps) timeout() time.Duration {
	if s.Timeout.Duration == 0 {
		return DefaultTimeout
	}
	return s.Timeout.Duration
}

func (s Steps) maxAttempts(action Action) int {
	switch {
	case s.MaxAttempts != 0:
		return s.MaxAttempts
	case action == Uninstall:
		return -1
	case s.OnFailure != "" && action != Rollback:
		return 1
	}
	return 5
}

var kindSyntax = regexp.MustCompile(`^[A-Z][-A-Za-z0-9]*(\.[-a-z0-9]+)*$`)

// Validate reports every malformed setting.
func (p Policy) Validate() error {
	errs := []error{oneOf("drift", p.Drift, DriftOff, DriftReport, DriftCorrect), oneOf("holdRisks", p.HoldRisks, HoldUnasked, HoldAll, HoldNone)}
	for _, steps := range []*Steps{&p.Default, p.Install, p.Upgrade, p.Rollback, p.Uninstall} {
		if steps != nil {
			errs = append(errs, steps.Validate())
		}
	}
	// Otherwise "secrets", written for "Secret", would silently protect nothing.
	for _, kind := range slices.Concat(p.Retain, p.Recreate) {
		if !kindSyntax.MatchString(kind) {
			errs = append(errs, fmt.Errorf("%q is not a kind: write it as in a manifest, like StatefulSet or StatefulSet.apps", kind))
		}
	}
	for _, key := range p.Delete {
		if key.Kind == "" || key.Name == "" {
			errs = append(errs, fmt.Errorf("delete %q needs a kind and a name", key))
		}
	}
	for _, approval := range p.Approvals {
		if approval.ChartDigest == "" {
			errs = append(errs, errors.New("a standing approval needs a chart digest"))
		}
		for _, r := range approval.Risks {
			if r.Kind == "" || r.Object.Kind == "" || r.Object.Name == "" {
				errs = append(errs, errors.New("an accepted risk needs a kind, and an object with a kind and a name"))
			}
			errs = append(errs, oneOf("a risk's kind", r.Kind, RiskStorage, RiskCredential, RiskAddress, RiskRoute, RiskCapacity, RiskReference))
		}
	}
	return errors.Join(errs...)
}

// maxDescription keeps a description within the room that a record has for it.
const maxDescription = 1024

// Validate reports every malformed setting.
func (s Steps) Validate() error {
	errs := []error{
		oneOf("crds", s.CRDs, CRDsCreate, CRDsUpgrade, CRDsSkip),
		oneOf("tests", s.Tests, TestsReport, TestsRequire),
		oneOf("onFailure", s.OnFailure, FailureRollback, FailureCleanUp),
		oneOf("propagation", s.Propagation, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan),
	}
	if s.Timeout.Duration < 0 {
		errs = append(errs, fmt.Errorf("timeout %s is negative", s.Timeout.Duration))
	}
	if s.RetryInterval.Duration < 0 {
		errs = append(errs, fmt.Errorf("retryInterval %s is negative", s.RetryInterval.Duration))
	}
	if slices.ContainsFunc(s.TestFilters, func(f TestFilter) bool { return f.Name == "" }) {
		errs = append(errs, errors.New("a test filter needs a name"))
	}
	if len(s.Description) > maxDescription {
		errs = append(errs, fmt.Errorf("the description has %d bytes; the limit is %d", len(s.Description), maxDescription))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(s.Labels[key])...); len(faults) > 0 {
			errs = append(errs, fmt.Errorf("label %q: %s", key, faults[0]))
		}
	}
	return errors.Join(errs...)
}

func oneOf[T ~string](name string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q; it must be one of %v", name, value, allowed)
}
