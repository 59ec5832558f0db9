package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/safehelm/safehelm/render/bundle"
)

// A ReadyCheck judges a live object, which it must not modify. It returns what
// the object is waiting for, or "" if it is ready. An error means that it has
// failed for good, and ends the attempt.
type ReadyCheck func(ctx context.Context, live *unstructured.Unstructured) (waiting string, err error)

// awaitReadiness goes by the inventory, so a call that only waits reads no record.
func (r *run) awaitReadiness(ctx context.Context) (observation, error) {
	entries := r.state.entries(current)
	if err := r.read(ctx, refsIn(entries)); err != nil {
		return observation{}, err
	}
	var blockers, failures []string
	var unready []*unstructured.Unstructured
	ended := map[bundle.Key]bool{}
	for _, e := range entries {
		seen := r.live[e.Key]
		if seen.err != nil {
			return observation{}, fmt.Errorf("reading %s: %w", e.Key, seen.err)
		}
		waiting, err := r.readiness(ctx, e, seen.object)
		ended[e.Key] = e.Fleeting && waiting == ""
		switch revision := r.state.Op.Revision; {
		case err != nil:
			failures = append(failures, fmt.Sprintf("%s: %v", e.Key, err))
		case waiting != "":
			blockers, unready = append(blockers, fmt.Sprintf("%s: %s", e.Key, waiting)), append(unready, seen.object)
		case e.Fleeting && e.Finished != revision:
			e.Finished, r.dirty = revision, true
		}
	}
	if err := r.restoreTTLs(ctx, func(key bundle.Key) bool { return ended[key] }); err != nil {
		return observation{}, err
	}
	switch {
	case len(failures) > 0:
		return failed("%s", some(failures)), nil
	case len(blockers) > 0:
		return waitingFor("%s", some(blockers)), r.makeRoom(ctx, unready)
	}
	return r.checkUndone(ctx, entries)
}

func (r *run) awaitsJobs() bool { return !r.steps().NoWait && !r.steps().NoWaitForJobs }

func (r *run) readiness(ctx context.Context, e *entry, live *unstructured.Unstructured) (waiting string, err error) {
	check, custom := r.opts.Readiness[e.GroupKind()]
	switch {
	case isJob(e.Key) && r.steps().NoWaitForJobs, live == nil && e.Finished == r.state.Op.Revision:
		return "", nil
	case live == nil:
		return "", errors.New("it was deleted after it was applied")
	case custom:
		return check(ctx, live)
	case isJob(e.Key) && field(live.Object, "spec", "suspend") == true,
		e.Kind == "Deployment" && e.Group == "apps" && field(live.Object, "spec", "paused") == true:
		return "", nil // it makes no progress, on purpose
	case isJob(e.Key):
		return jobOutcome(live)
	case isCore(e.Key, "PersistentVolumeClaim") && text(live, "status", "phase") == "Pending" && r.bindsLate(ctx, live):
		return "", nil
	case e.Kind == "DaemonSet" && e.Group == "apps" && daemonSetRolledOut(live):
		return "", nil
	case e.Kind == "APIService" && e.Group == "apiregistration.k8s.io" && trueCondition(live, "Available") == nil:
		return "it is not available", nil
	}
	return standardReadiness(live)
}

// standardReadiness goes by kstatus, which knows the built-in workloads and
// the conventions of custom resources, and heeds observedGeneration.
func standardReadiness(live *unstructured.Unstructured) (waiting string, err error) {
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return "its status cannot be read: " + err.Error(), nil //nolint:nilerr // its controller may yet mend it
	case result.Status == status.CurrentStatus:
		return "", nil
	case result.Status == status.FailedStatus:
		return "", errors.New(cmp.Or(result.Message, "it has failed"))
	}
	return cmp.Or(result.Message, "it is not ready"), nil
}

// daemonSetRolledOut is Helm's rule, which is laxer than kstatus's: nothing
// replaces pods under OnDelete, and a dead node must not stall a release.
// Unlike Helm, it wants one pod to be ready.
func daemonSetRolledOut(live *unstructured.Unstructured) bool {
	count := func(name string) int {
		n, _ := field(live.Object, "status", name).(int64)
		return int(n)
	}
	if count("observedGeneration") != int(live.GetGeneration()) {
		return false
	} else if text(live, "spec", "updateStrategy", "type") == "OnDelete" {
		return true
	}
	wanted := count("desiredNumberScheduled")
	limit := intstr.Parse(fmt.Sprint(field(live.Object, "spec", "updateStrategy", "rollingUpdate", "maxUnavailable")))
	spare, err := intstr.GetScaledValueFromIntOrPercent(&limit, wanted, true)
	return err == nil && count("updatedNumberScheduled") == wanted && count("numberReady") >= max(wanted-spare, 1)
}

// jobOutcome is stricter than kstatus, to which a Job that has started is ready.
func jobOutcome(job *unstructured.Unstructured) (waiting string, err error) {
	if c := trueCondition(job, "Failed"); c != nil {
		return "", errors.New(cmp.Or(strings.Trim(textIn(c, "reason")+": "+textIn(c, "message"), ": "), "it has failed"))
	}
	if trueCondition(job, "Complete") == nil {
		return "it has not finished", nil
	}
	return "", nil
}

// bindsLate reports whether a claim is bound only once a pod uses it. If a
// workload of the release does, that workload's readiness covers it.
func (r *run) bindsLate(ctx context.Context, claim *unstructured.Unstructured) bool {
	name := text(claim, "spec", "storageClassName")
	if name == "" {
		return false
	}
	class, err := r.readOne(ctx, Ref{Key: bundle.Key{Group: "storage.k8s.io", Kind: "StorageClass", Name: name}, Version: "v1"})
	// An account with rights in one namespace cannot tell, and must not wait for ever.
	return refused(err) || class != nil && text(class, "volumeBindingMode") == "WaitForFirstConsumer"
}
