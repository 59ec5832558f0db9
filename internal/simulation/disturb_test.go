package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
)

const customGroup = "shop.example"

var (
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("the role has been revoked"))
	errThrottled = apierrors.NewTooManyRequests("slow down", 1)
)

// arm draws a fault for the next call of a process.
func (s *simulation) arm(p *process) (disarm func()) {
	fault := deploytest.Fault{After: s.oneIn(2)}
	switch s.IntN(4) {
	case 0:
		fault.Nth = 1 + s.IntN(30)
	case 1:
		fault.Match, fault.Nth = deploytest.Call.IsWrite, 1+s.IntN(10)
	case 2:
		fault.Match, fault.Nth = func(c deploytest.Call) bool { return c.IsWrite() && partOf(c.Ref.Key) != "" }, 1+s.IntN(3)
	case 3:
		fault.Match, fault.Nth = func(c deploytest.Call) bool { return c.Verb == deploytest.Delete }, 1
	}
	var name string
	var do func(deploytest.Call)
	endOutage := func() {}
	kinds := 12
	if s.scheduler != nil {
		kinds = 9 // a call cannot be suspended for a rival while its other workers run
	}
	switch s.IntN(kinds) {
	case 0, 1, 2:
		name, fault.Err = "a crash", deploytest.ErrCrashed
	case 3, 4:
		name, fault.Err = "an error", pick[error](s.dice, errInternal, errTimeout, context.DeadlineExceeded)
	case 5:
		name, fault.Err, fault.After = "a refusal", pick[error](s.dice, errForbidden, errThrottled), false
	case 6:
		name, do = "an outage", func(deploytest.Call) { endOutage = p.cluster.Inject(deploytest.Fault{Err: errInternal}) }
	case 7:
		name, do = "a cancellation", func(deploytest.Call) { p.call.cancel() }
	case 8:
		name, do, fault.After = "an outsider", func(c deploytest.Call) { s.meddle(partOf(c.Ref.Key)) }, s.oneIn(4)
	case 9:
		name, do = "a rival", func(deploytest.Call) { s.rival(p) }
	case 10, 11:
		name, do = "a stall", func(c deploytest.Call) {
			p.call.stalled, p.call.inFlight = true, c.IsWrite() && !fault.After
			if c.Verb == deploytest.Get && recordNumber(c.Ref.Key) > 0 {
				p.call.updating = c.Ref.Key
			}
			s.sleep(lockTTL + time.Second)
			s.rival(p)
		}
	}
	if s.helm && s.oneIn(4) {
		name, do, fault.Err = "Helm", func(deploytest.Call) { s.interruptWithHelm(p.call) }, nil
	}
	fault.Do = func(c deploytest.Call) {
		s.logf("! %s %s %s", name, map[bool]string{false: "before", true: "after"}[fault.After], c)
		if do != nil {
			do(c)
		}
	}
	remove := p.cluster.Inject(fault)
	return func() { remove(); endOutage() }
}

// race has an outsider get in between the reading of an object and its deletion
// or scaling. That window is too narrow to leave to [simulation.arm].
func (s *simulation) race(p *process) (disarm func()) {
	return p.cluster.Inject(deploytest.Fault{
		Match: func(c deploytest.Call) bool {
			part := partOf(c.Ref.Key)
			return c.IsWrite() && part != "" && s.live[c.Ref.Key] != nil && (c.Verb == deploytest.Delete || part == "web")
		},
		Nth: 1 + s.IntN(2),
		Do: func(c deploytest.Call) {
			s.logf("! a race with %s", c)
			s.meddle(partOf(c.Ref.Key))
		},
	})
}

// rival has the other process make calls in the middle of one of p's.
func (s *simulation) rival(p *process) {
	other := 1 - slices.Index(s.processes[:], p)
	for range 1 + s.IntN(2) {
		if s.oneIn(2) {
			s.decide()
		}
		_, _ = s.process(other).do(s.deliver(s.wish))
	}
}

// meddle is someone with kubectl, or another controller. It prefers the part given, if any.
func (s *simulation) meddle(part string) {
	if part == "" {
		part = pick(s.dice, "a", "b", "c", "web", "web", pick(s.dice, objectParts...))
	}
	ref := objects[part]
	s.outside(func() {
		switch obj := s.cluster.Object(ref); {
		case ref.Group == customGroup && s.groupDown:
		case obj == nil && ref.Kind == "ConfigMap":
			s.squat(ref)
		case obj == nil:
		case part == "web" && !s.oneIn(4):
			replicas := 4 + s.IntN(2)
			s.logf("an autoscaler sets %d replicas", replicas)
			check(s.cluster.Scale(ref, replicas))
		case s.oneIn(4):
			s.logf("an outsider deletes %s", ref.Key)
			check(s.cluster.Remove(ref))
			if ref.Kind == "ConfigMap" && s.cluster.Object(ref) == nil && s.oneIn(2) {
				s.squat(ref)
			}
		case present(obj):
			s.editByHand(ref)
		}
	})
}

func (s *simulation) squat(ref deploy.Ref) {
	s.logf("an outsider creates %s", ref.Key)
	check(s.cluster.Seed(newObject(ref)))
}

func (s *simulation) editByHand(ref deploy.Ref) {
	set := func(value any, path ...string) {
		s.logf("an outsider sets %v of %s to %v", path, ref.Key, value)
		check(s.cluster.Edit(ref, "kubectl-edit", func(obj *unstructured.Unstructured) {
			check(unstructured.SetNestedField(obj.Object, value, path...))
		}))
	}
	switch n := s.IntN(6); {
	case n == 0:
		set([]any{finalizer}, "metadata", "finalizers")
	case n <= 2 && ref.Kind != "Deployment": // a kept one could never change its selector
		set("keep", "metadata", "annotations", keepAnnotation)
	case n == 3 && ref.Kind == "ConfigMap":
		set("other", "metadata", "annotations", releaseAnnotation)
	case n <= 3 && ref.Kind == "Deployment":
		s.logf("an outsider gives %s an image that works", ref.Key)
		check(s.cluster.Edit(ref, "kubectl-rollout", func(obj *unstructured.Unstructured) { containerOf(obj)["image"] = quick }))
	case ref.Kind == "ConfigMap" || ref.Kind == "Widget":
		set("edited", "data", "text")
	default:
		set("edited", "metadata", "labels", "note")
	}
}

const finalizer = "example.com/slow"

// relent undoes what outsiders have done that would block a release for good.
func (s *simulation) relent() {
	s.logf("the outsiders relent")
	s.outside(func() {
		s.groupDown = false
		s.cluster.SetAvailable(customGroup, true)
		if s.claimOwner() == objects["web"].Key { // it could not be recreated
			check(s.cluster.Remove(ownedClaim))
		}
		for _, part := range objectParts {
			ref := objects[part]
			if obj := s.cluster.Object(ref); obj != nil && slices.Contains(obj.GetFinalizers(), finalizer) {
				check(s.cluster.Edit(ref, "kubectl-edit", func(obj *unstructured.Unstructured) { obj.SetFinalizers(nil) }))
			}
			if obj := s.cluster.Object(ref); obj != nil && !ours(obj) {
				check(s.cluster.Remove(ref))
			}
		}
	})
}

// runHelm has the user go on with their Helm command, or start another. One
// that is left unfinished for too long, or that a Deployer overtakes, was killed.
func (s *simulation) runHelm() {
	if s.groupDown {
		return
	}
	h := helm{s.world}
	if len(s.unfinished) == 0 || s.writes != s.helmPausedAfter || s.cluster.Now().Sub(s.helmStarted) > helmTimeout {
		s.sleep(time.Second) // records tell releases apart by their times, in seconds
		s.helmStarted = s.cluster.Now()
		switch s.IntN(8) {
		case 0, 1:
			s.unfinished = h.upgrade(s.sound)
		case 2, 3:
			s.unfinished = h.upgrade(s.edit(s.sound))
		case 4:
			s.unfinished = h.upgrade(s.sound.running(fails, "web"))
		case 5, 6:
			s.unfinished = h.rollback(max(s.latest().number-s.IntN(3), 1))
		case 7:
			s.unfinished = h.uninstall(s.oneIn(2))
		}
	}
	s.continueHelm()
}

// interruptWithHelm begins an upgrade or rollback in the middle of a call. The
// model cannot follow one that crosses the removal of the release.
func (s *simulation) interruptWithHelm(c *call) {
	if s.groupDown || s.uninstalling || s.latest().number == 0 || c.verb == uninstall || c.verb == abandon {
		return
	}
	h := helm{s.world}
	if s.helmStarted = s.cluster.Now(); s.oneIn(3) {
		s.unfinished = h.upgrade(s.edit(s.sound))
	} else {
		s.unfinished = h.rollback(max(s.latest().number-s.IntN(3), 1))
	}
	s.continueHelm()
}

// continueHelm makes some or all of the writes of the unfinished command.
func (s *simulation) continueHelm() {
	writes := len(s.unfinished)
	if writes > 0 && s.oneIn(3) {
		writes = 1 + s.IntN(writes)
	}
	s.unfinished, s.helmPausedAfter = helm{s.world}.run(s.unfinished, writes), s.writes
}
