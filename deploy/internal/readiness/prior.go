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

// FailureMark identifies the failure that a live object reports, so that a later
// one can be told from it. It is "" if there is none, or live is nil. A custom
// check may find a failure anywhere in a custom resource's status, so by default
// the whole status is marked.
func FailureMark(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	var mark string
	if key, status := bundle.KeyOf(live), live.Object["status"]; status != nil && strings.Contains(key.Group, ".") && !object.IsCRD(key) {
		mark = fmt.Sprint(status)
	}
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

// FailedBefore reports whether a failed object still has the [FailureMark] that it
// had when the rollout began. Such a failure is a reason to wait, and not to fail.
func FailedBefore(live *unstructured.Unstructured, mark string) bool {
	return mark != "" && FailureMark(live) == mark
}
