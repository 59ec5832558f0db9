package readiness

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A controller clears a failure only once it has made progress. A Deployment keeps
// ProgressDeadlineExceeded for a while after a rollback, and after a missing
// Secret has appeared.

// FailureMark identifies the failure that a live object's conditions report, so
// that a later one can be told from it. It is "" if there is none, or live is nil.
func FailureMark(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	var mark string
	for _, c := range object.Items(live.Object, "status", "conditions") {
		switch {
		case c["reason"] == "ProgressDeadlineExceeded" && object.IsApps(bundle.KeyOf(live), "Deployment"):
			mark = object.Text(c, "lastUpdateTime") + object.Text(c, "message")
		case c["type"] == "Stalled" && c["status"] == "True":
			mark = fmt.Sprint(object.Field(live.Object, "status", "observedGeneration"), c)
		}
	}
	if mark == "" {
		return ""
	}
	// The mark is stored, and a condition's message may hold a secret.
	return strings.TrimPrefix(envelope.Digest([]byte(mark)), "sha256:")[:16]
}

// After is [Object] for a rollout that began when the object had the given
// [FailureMark]. That failure predates the rollout, so After keeps waiting instead
// of failing.
func After(live *unstructured.Unstructured, priorFailure string) (waiting string, err error) {
	if waiting, err = Object(live); err != nil && priorFailure != "" && FailureMark(live) == priorFailure {
		return fmt.Sprintf("it has not recovered from an earlier failure (%v)", err), nil
	}
	return waiting, err
}
