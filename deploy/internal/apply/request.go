// Package apply describes the server-side apply of one object, and says what
// can be known of it without asking the server.
package apply

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/fieldowners"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

// ErrWait marks a write that cannot be made yet, and will be possible soon.
var ErrWait = errors.New("it has to wait")

// StillDeleting returns the [ErrWait] of an object that is terminating.
func StillDeleting(live *unstructured.Unstructured) error {
	if names := live.GetFinalizers(); len(names) > 0 {
		return errkind.Errorf(ErrWait, "it is being deleted, and waits for finalizer %s", printable.Line(strings.Join(names, ", ")))
	}
	return errkind.Errorf(ErrWait, "it is being deleted")
}

// A Request is the apply of one object. One worker owns it at a time.
type Request struct {
	// Object is a copy, so that replacing its Body affects no other worker.
	desired.Object
	Options drift.Options
	// Live is the object as last read, or nil.
	Live *unstructured.Unstructured
	// CRD is the live definition of the object's kind, if that is the release's.
	CRD *unstructured.Unstructured

	// Answer is the object that the server returned.
	Answer *unstructured.Unstructured
	// Undeclared are the fields that were left out because the server does not know them.
	Undeclared []string
}

// Preserve returns the object to send, with its excluded fields as they are live.
func (r *Request) Preserve() drift.Preserved {
	preserved := drift.Preserve(r.Body, r.Live, r.Options)
	if !preserved.Whole {
		clearOldAccount(preserved.Object, r.Live, r.Options.Manager)
	}
	return preserved
}

// Compare compares the desired object with the live one, without the server.
func (r *Request) Compare() drift.Result { return drift.Compare(r.Body, r.Baseline(), r.Options) }

// Baseline returns the live object to compare with. If it repeats the same env
// entries as the render, the repeats are removed as they were from Body.
func (r *Request) Baseline() *unstructured.Unstructured {
	if len(r.RepeatedEnv) > 0 && r.Live != nil && slices.Equal(workload.RepeatedEnv(r.Live), r.RepeatedEnv) {
		return normalize.WithoutRepeatedEnv(r.Live)
	}
	return r.Live
}

// CompareAnswer compares the desired object with the live one, using the result of a dry run.
func (r *Request) CompareAnswer() drift.Result {
	return drift.CompareDryRun(r.Body, r.Answer, r.Baseline(), r.Options)
}

// Sent reports whether the answer came from the server. An object that is
// excluded as a whole is not sent.
func (r *Request) Sent() bool { return r.Answer != nil && r.Answer != r.Live }

// InSync reports whether a write would certainly change nothing.
func (r *Request) InSync() bool {
	if r.Live == nil || r.repeatsStaleEnv() {
		return false
	}
	result := r.Compare()
	return result.Certain && len(result.Diff) == 0
}

// Settled reports whether the stored verdict shows that there is nothing to send.
func (r *Request) Settled(s *state.State) bool {
	e := s.Entry(r.Key)
	return e != nil && r.Live != nil && !e.Verdict.Partial && e.Verdict.Desired == r.Digest && e.Verdict.Live == drift.Fingerprint(r.Live) &&
		(r.Options.Autoscaled || !e.Verdict.Autoscaled) && !r.repeatsStaleEnv() &&
		// A verdict ignores fields that are excluded from drift only, which an upgrade must still set.
		!slices.ContainsFunc(s.Settings.Exclusions, func(x drift.Exclusion) bool { return x.DriftOnly }) &&
		!helmmeta.DriftDisabled(r.Body, r.Live)
}

// repeatsStaleEnv reports whether an upgrade has to remove a repeated env entry
// that Helm 3 left. A repeat that the render still has is left alone, so that no
// pod restarts.
func (r *Request) repeatsStaleEnv() bool {
	return r.Options.Upgrade && slices.ContainsFunc(workload.RepeatedEnv(r.Live), func(v workload.EnvVar) bool {
		return !slices.Contains(r.RepeatedEnv, v)
	})
}

// Verdict returns the verdict on an object whose desired fields are as they should be.
// It has no fingerprint if others have added to the object, which is drift too.
func (r *Request) Verdict(live *unstructured.Unstructured) state.Verdict {
	v := state.Verdict{Desired: r.Digest, Autoscaled: r.Options.Autoscaled, Partial: len(r.Undeclared) > 0}
	if r.Live == nil || drift.WithoutAdditions(r.Body, live, r.Options) == nil {
		v.Live = drift.Fingerprint(live)
	}
	return v
}

// Trim removes the unknown fields that the server has refused, and would have
// silently dropped from Helm 3's request. It returns nil if the request should be
// sent again.
func (r *Request) Trim(refusal error) error {
	trimmed := r.Body.DeepCopy()
	dropped, ok := normalize.DropUndeclared(trimmed, refusal)
	if !ok {
		return refusal
	} else if apierror.IsTypeError(refusal) && r.crdDeclares(dropped) {
		return errkind.Errorf(ErrWait, "the server has yet to take up the new schema of its CRD")
	}
	r.Body, r.Undeclared = trimmed, append(r.Undeclared, dropped...)
	return nil
}

// UndeclaredWarning names the fields that were left out.
func (r *Request) UndeclaredWarning() string {
	return fmt.Sprintf("%s: the API has no place for %s, so it is left out", r.Key, strings.Join(r.Undeclared, ", "))
}

// CanMerge reports whether a three-way patch can be computed against the live object.
func (r *Request) CanMerge() bool {
	return r.Live != nil && r.Live.GetAPIVersion() == r.Body.GetAPIVersion()
}

// MergeMayHelp reports whether an apply may have failed on a default that no
// manager owns, such as the rollingUpdate of a strategy that is now Recreate.
// Only a strategic merge patch can clear it.
func (r *Request) MergeMayHelp(err error) bool { return r.CanMerge() && apierrors.IsInvalid(err) }

// Replaces reports whether the request would change a value that the live
// object has at one of the JSON Pointers.
func (r *Request) Replaces(pointers []string) bool {
	if r.Live == nil || len(pointers) == 0 {
		return false
	}
	sent := r.Preserve().Object
	return slices.ContainsFunc(pointers, func(pointer string) bool {
		old, had := valuetree.Lookup(r.Live.Object, pointer)
		value, _ := valuetree.Lookup(sent.Object, pointer)
		return had && !reflect.DeepEqual(old, value)
	})
}

// KeepGenerated makes the request keep the live generated values of a hook's
// Secret, if kept lists it.
func (r *Request) KeepGenerated(kept []bundle.Fields, settings state.Settings) {
	i := slices.IndexFunc(kept, func(f bundle.Fields) bool { return f.Key == r.Key })
	if i < 0 || r.Live == nil {
		return
	}
	paths := slices.DeleteFunc(slices.Clone(kept[i].Paths), func(path string) bool {
		_, had := valuetree.Lookup(r.Live.Object, path)
		return !had
	})
	if len(paths) > 0 {
		// The settings have compiled before, and a Secret's key has no character that a path treats specially.
		r.Options.Exclusions, _ = settings.With([]drift.Exclusion{{Paths: paths}}).Compile()
	}
}

// Origin says who created the object of a successful request. An apply has no
// create-only mode, so someone else may have created it first.
func (r *Request) Origin(release desired.Release, e *state.Entry, managers fieldowners.Managers) state.Origin {
	switch {
	case r.Live == nil && managers.WrittenByOthers(r.Answer):
		return state.Adopted
	case r.Live == nil:
		return state.Created
	case e.UID != cmp.Or(r.Answer, r.Live).GetUID() && state.OtherOwner(release, r.Live, e) != "":
		return state.Adopted
	}
	return state.Updated
}
