package simulation

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// A promise is something that holds whatever happens.
type promise string

const (
	refusalWritesNothing promise = "a refused call writes nothing"
	resultsAreTrue       promise = "a result is true to what was done"
	secretsStaySecret    promise = "no secret is shown"
	oneWriter            promise = "only the lock's holder writes"
	goodRecordStays      promise = "the last good record is never lost"
	hooksRunOnce         promise = "a hook whose success is recorded does not run again"
	protectedStays       promise = "no protected object is deleted unless it is named"
	keptStays            promise = "no kept object is deleted"
	foreignStays         promise = "no one else's object is deleted or taken"
	desiredStays         promise = "no desired object is deleted, but to recreate it or clean up"
	massNeedsToken       promise = "no mass deletion begins without its token"
	storageNeedsIntent   promise = "a claim is given up only if the values ask or someone approves"
	passwordNeedsIntent  promise = "a password is lost only if the values ask or someone approves"
	addressNeedsIntent   promise = "a load balancer is given up only if the values ask or someone approves"
	askedPasses          promise = "harm that the values ask for is not held"
	ownNeedsStay         promise = "nothing is deleted that the release's own workload names"
	neighboursNeedsStay  promise = "nothing is deleted that another workload names"
	ownerStays           promise = "the owner of a claim is not deleted unless it is named"
	unusedIsPruned       promise = "what was retained for its users is pruned once it has none"
	onlyChangeRevises    promise = "the same input and the same output make no revision"
	changeRevises        promise = "output that differs for a new Kubernetes is deployed"
	readyFirst           promise = "a revision is ready before it prunes or is deployed"
	onlyDesiredWritten   promise = "only the latest revision's content is written"
	exclusionStands      promise = "an excluded field keeps its live value"
	eventsAreTrue        promise = "an event tells of something that happened"
	eventsComeOnce       promise = "no event is repeated"
	cacheAnswers         promise = "with nothing to do, a fresh cache spares every request"
	tendMaintains        promise = "Tend looks after what is running"
	refusedInputIsLeft   promise = "Tend stores nothing of input that it refuses"
	uninstallIsLeft      promise = "Tend does not carry on an uninstall"
	failureSendsNothing  promise = "a hub that cannot render has no bundle"
	bundlesInOrder       promise = "an agent refuses a bundle exactly if it is stale"
	reportsAreTrue       promise = "an agent's report is true"
	helmIsAwaited        promise = "nothing is written while Helm may be at work"
	helmIsNoticed        promise = "no round of deletions begins once Helm has begun a revision"
	equalIsAdopted       promise = "what Helm has deployed as desired gets no new revision"
	workersAreBounded    promise = "a call has no more requests in flight than it is allowed"
	onlyReviewedBegins   promise = "a saved plan does what it showed, to the revision that it was made against"
	freshPlanPasses      promise = "a saved plan is not stale if nothing has changed"
	converges            promise = "without faults, the release comes to be as desired and then is quiet"
)

const (
	releaseAnnotation = "meta.helm.sh/release-name"
	keepAnnotation    = "helm.sh/resource-policy"
)

func ours(obj *unstructured.Unstructured) bool { return annotation(obj, releaseAnnotation) == id.Name }

// squatter reports whether an outsider made obj, and no release has adopted it.
func squatter(obj *unstructured.Unstructured) bool {
	return annotation(obj, releaseAnnotation) == "" && annotation(obj, "helm.sh/hook") == ""
}

func (m *model) protected(key bundle.Key) bool {
	always := []string{"CustomResourceDefinition", "Namespace", "PersistentVolumeClaim"}
	return slices.Contains(always, key.Kind) || slices.Contains(m.stored.Retain, key.Kind)
}

// mayDelete reports whether the policy or the uninstall names an object for deletion.
func (m *model) mayDelete(key bundle.Key) bool {
	return slices.Contains(m.stored.Delete, key) || slices.Contains(m.named, key)
}

func (w *world) checkDeletion(c *call, key bundle.Key, old *unstructured.Unstructured) {
	part, latest := partOf(key), w.latest()
	switch {
	case key.Kind == "Pod" && len(old.GetOwnerReferences()) > 0 && old.GetOwnerReferences()[0].Kind == "Job":
	case key == ownedClaim.Key: // its owner's deletion is judged
	case squatter(old), part != "" && !ours(old):
		w.fail(foreignStays, "%s was deleted", key)
	case annotation(old, keepAnnotation) == "keep":
		w.fail(keptStays, "%s was deleted", key)
	case c.movedOn && part != "" && part != "web" && latest.has(part): // the Deployment may be recreated as it is applied
		w.fail(helmIsNoticed, "%s was deleted, and revision %d has it", key, latest.number)
	case c.inFlight:
		// It was decided under the lock. Kubernetes cannot make a write to one
		// object depend on another, so only what the object itself says can stop it.
	case w.protected(key) && !w.mayDelete(key):
		w.fail(protectedStays, "%s was deleted", key)
	case w.parts[part].keep:
		w.fail(keptStays, "%s was deleted, though it was recorded as kept", key)
	case part == "", w.uninstalling:
	case !latest.has(part):
		w.checkRolledOut("pruning "+key.String(), true)
		w.note(part, func(f *facts) { f.pruned = true })
	case part == "web" && latest.mayRecreate && text(old, "spec", "selector", "matchLabels", "app") != latest.Selector:
	case latest.mayCleanUp && latest.status == deploy.StatusFailed && w.parts[part].createdIn == latest.number && !w.revision(w.good).has(part):
	default:
		w.fail(desiredStays, "%s was deleted, and revision %d has it", key, latest.number)
	}
}

// checkRolledOut lets a stalled writer's late apply pass for drift, if nothing is pruned on its word.
func (w *world) checkRolledOut(what string, prunes bool) {
	if latest := w.latest(); latest.doomed("web") && !latest.maySkipWaiting && (prunes || !w.parts["web"].stray) {
		w.fail(readyFirst, "revision %d is %s, and its Deployment %s", latest.number, what, latest.Images["web"])
	}
}

// checkApproval fails if a revision that is plainly a mass deletion begins unapproved.
func (w *world) checkApproval(c *call, next input) {
	if c.approved || c.overtaken {
		return
	}
	good := w.revision(w.good)
	var running, dropped []string
	for _, part := range objectParts {
		key := objects[part].Key
		obj := w.live[key]
		// An object that a failed revision has retained, or tried to prune, is not dropped twice.
		retained := w.parts[part].letGo
		since := slices.ContainsFunc(w.revisions, func(r revision) bool { return r.number >= w.good && r.has(part) })
		if since || ours(obj) && !retained {
			running = append(running, part)
		}
		excused := retained || w.parts[part].overdue || w.parts[part].pruned && c.verb != reconcile
		if good.has(part) && !next.has(part) && present(obj) && ours(obj) && !excused {
			dropped = append(dropped, part)
		}
	}
	switch {
	case len(dropped) == 0:
	case !slices.ContainsFunc(objectParts, next.has), slices.Contains(dropped, "web"), c.verb == reconcile && next.Typo && !good.Typo,
		len(dropped) > 1 && 2*len(dropped) > len(running):
		w.fail(massNeedsToken, "it drops %v of %v", dropped, running)
	}
}

// checkUpdate judges the creation or change of a part's object.
func (w *world) checkUpdate(c *call, part string, old, obj *unstructured.Unstructured) {
	key, replicas := objects[part].Key, []string{"spec", "replicas"}
	switch taken := old != nil && !ours(old) && ours(obj); {
	case c.inFlight:
	case taken && !w.stored.TakeOwnership && !c.overtaken && (!squatter(old) || !w.parts[part].deployed):
		w.fail(foreignStays, "%s was taken", key)
	case old != nil && w.stored.ExcludeReplicas && field(old, replicas...) != field(obj, replicas...):
		w.fail(exclusionStands, "%s went from %v replicas to %v", key, field(old, replicas...), field(obj, replicas...))
	case old != nil && contentOf(part, old) == contentOf(part, obj):
	case !w.latest().has(part) || contentOf(part, obj) != w.latest().content(part):
		w.fail(onlyDesiredWritten, "%s has %q, which revision %d does not", key, contentOf(part, obj), w.latest().number)
	}
}

// contentOf returns what an object has of its input, to compare with [input.content].
func contentOf(part string, obj *unstructured.Unstructured) string {
	switch part {
	case "web":
		return fmt.Sprint(imageOf(obj), " ", field(obj, "spec", "selector", "matchLabels", "app"))
	case "secret":
		return string(must(base64.StdEncoding.DecodeString(text(obj, "data", "password"))))
	case "service":
		return text(obj, "spec", "type")
	}
	return text(obj, "data", "text")
}

func (in input) content(part string) string {
	switch part {
	case "web":
		return cmp.Or(in.Images["web"], quick) + " " + in.Selector
	case "secret":
		return in.password()
	case "service":
		return in.serviceType()
	case "a", "b", "c", "d", "widget":
		return in.Text
	}
	return ""
}

// checkObjects fails unless the cluster has an input's objects, and of the
// release's others only those that were let go.
func (w *world) checkObjects(in input) {
	for _, part := range objectParts {
		switch key, obj, f := objects[part].Key, w.live[objects[part].Key], w.parts[part]; {
		case !in.has(part):
			if present(obj) && ours(obj) && !f.letGo && !f.stray && !f.leftByHelm {
				w.fail(converges, "%s is left over, and was not reported", key)
			}
		case !present(obj) || !ours(obj):
			w.fail(converges, "%s is missing", key)
		case contentOf(part, obj) != in.content(part):
			w.fail(converges, "%s has %q, not %q", key, contentOf(part, obj), in.content(part))
		case part == "web" && !w.stored.ExcludeReplicas && field(obj, "spec", "replicas") != in.Replicas:
			w.fail(converges, "%s has %v replicas", key, field(obj, "spec", "replicas"))
		}
	}
}

// checkRecords fails unless the latest revision alone is deployed, and none is pending.
func (w *world) checkRecords() {
	for key, record := range w.live {
		number, status := recordNumber(key), text(record, "metadata", "labels", "status")
		if w.revision(number).late {
			continue
		}
		if number > 0 && (number == w.latest().number) != (status == "deployed") ||
			slices.Contains([]string{"pending-install", "pending-upgrade", "pending-rollback", "uninstalling"}, status) {
			w.fail(converges, "revision %d of %d is %s", number, w.latest().number, status)
		}
	}
}
