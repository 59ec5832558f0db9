package simulation

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
)

// helmBegan tells the model of a record that Helm has created.
func (w *world) helmBegan(number int, in input, status deploy.RecordStatus) {
	if status == deploy.StatusPendingInstall {
		w.stored = settings{} // those of an earlier release of this name do not hold
		w.forgetInventory()
	}
	for _, c := range w.active {
		c.behindHelm = c.locked
	}
	w.begin(number, in)
	latest := w.latest()
	latest.status, latest.byHelm, latest.helmBusyUntil = status, true, w.cluster.Now().Add(takeOverAfter)
	w.good = w.lastGood()
}

// helmMarked tells the model of a status that Helm has stored.
func (w *world) helmMarked(number int, status deploy.RecordStatus) {
	revision := w.revision(number)
	if revision.status = status; !isPending(status) {
		revision.helmBusyUntil = time.Time{}
	}
	switch status {
	case deploy.StatusDeployed:
		w.confirm()
		w.leftByHelm(revision.input)
	case deploy.StatusUninstalling:
		if !w.uninstalling { // a Deployer carries on with an uninstall of its own
			revision.helmBusyUntil = w.cluster.Now().Add(takeOverAfter)
		}
		w.uninstalling, w.good = true, 0
		w.forgetInventory()
	case deploy.StatusSuperseded:
		// If Helm ends here, and an earlier record also says deployed, nothing stored shows that this one was good.
		if number == w.good {
			w.good = w.lastGood()
		}
	case deploy.StatusUninstalled:
		w.leftByHelm(input{})
	default:
	}
}

func (w *world) helmPurged() {
	w.revisions, w.good = nil, 0
	w.forgetInventory()
	w.leftByHelm(input{})
}

// recordWrittenBehindHelm follows a write to an earlier record, by a call that
// has yet to notice Helm's. The record is nil if it was deleted.
func (w *world) recordWrittenBehindHelm(number int, record *unstructured.Unstructured) {
	if number == w.latest().number {
		w.fail(goodRecordStays, "Helm's revision %d was written by a call that had not read it", number)
	} else if record != nil {
		w.revision(number).status = deploy.RecordStatus(text(record, "metadata", "labels", "status"))
	}
	w.good = w.lastGood()
}

// leftByHelm notes the objects that outlast a command of Helm's, which knows
// only of two manifests and leaves owner references in place.
func (w *world) leftByHelm(in input) {
	for _, part := range objectParts {
		w.note(part, func(f *facts) { f.leftByHelm = !in.has(part) && w.live[objects[part].Key] != nil })
	}
}

// lastGood returns the revision that the stored statuses show as the last to be deployed.
func (w *world) lastGood() (superseded int) {
	for _, r := range slices.Backward(w.revisions) {
		switch {
		case w.live[recordKey(r.number)] == nil:
		case r.status == deploy.StatusDeployed:
			return r.number
		case r.status == deploy.StatusUninstalling, r.status == deploy.StatusUninstalled:
			return superseded
		case r.status == deploy.StatusSuperseded:
			superseded = max(superseded, r.number)
		}
	}
	return superseded
}

// checkHelmIsIdle fails a write that comes while Helm may still be at work.
func (w *world) checkHelmIsIdle() {
	if latest := w.latest(); w.cluster.Now().Before(latest.helmBusyUntil) {
		w.fail(helmIsAwaited, "revision %d is %s", latest.number, latest.status)
	}
}
