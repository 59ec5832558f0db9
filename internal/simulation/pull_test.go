package simulation

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// A hub turns the user's wishes into bundles.
type hub struct {
	// report is the last that reached it, or nil.
	report *deploy.Report
	// outdated is set if the agent has reported another Kubernetes since the newest bundle.
	outdated bool
	// published has a request for each bundle, in order of sequence.
	published []request
}

// newest returns what an agent does that has every bundle.
func (h *hub) newest() request {
	if len(h.published) == 0 {
		return request{verb: maintain}
	}
	return h.published[len(h.published)-1]
}

// A delivery is a bundle as it reaches the agent.
type delivery struct {
	sequence int64
	data     []byte
	damaged  bool
}

func (d *delivery) String() string {
	if d.damaged {
		return fmt.Sprint("damaged bundle ", d.sequence)
	}
	return fmt.Sprint("bundle ", d.sequence)
}

// open ignores the error, as a careless agent would: Receive must refuse what that leaves.
func (d *delivery) open() *bundle.Bundle {
	b, _ := bundle.Unmarshal(d.data)
	return b
}

// publish packs a wish, unless the newest bundle has it already.
func (s *simulation) publish(wish request) {
	if wish.same(s.hub.newest()) && (!s.hub.outdated || wish.verb == uninstall) {
		return
	}
	sequence := int64(len(s.hub.published) + 1)
	sealed, err := s.pack(wish, sequence)
	s.logf("the hub packs bundle %d: %v", sequence, err)
	s.checkShown(new(call), fmt.Sprintf("%+v", err))
	// Only a cluster can tell that an object is invalid.
	switch renders := wish.input.Mistake == "" || wish.input.Mistake == "object"; {
	case !renders && (sealed != nil || err == nil):
		s.fail(failureSendsNothing, "a mistake (%s) gave %v", wish.input.Mistake, sealed)
	case renders:
		check(err)
		wish.delivery = &delivery{sequence: sequence, data: must(sealed.MarshalBinary())}
		s.hub.published, s.hub.outdated = append(s.hub.published, wish), false
	}
}

func (s *simulation) pack(r request, sequence int64) (*bundle.Bundle, error) {
	if s.sabotage.pack != nil {
		r = s.sabotage.pack(r)
	}
	if r.verb == uninstall {
		return deploy.PackRemoval(id, deploy.RemovalOptions{Sequence: sequence, Delete: r.delete, KeepHistory: r.history, RetryToken: r.token})
	}
	return deploy.Pack(s.ctx, s.release(r), deploy.PackOptions{Report: s.hub.report, KubeVersion: oldKubernetes, Sequence: sequence})
}

// transmit publishes a wish, and returns what the agent does with whatever then
// reaches it: the newest bundle, an earlier one, part of one, or nothing.
func (s *simulation) transmit(wish request) request {
	s.publish(wish)
	r := s.hub.newest()
	switch n := s.IntN(12); {
	case r.delivery == nil:
	case n < 3:
		return pick(s.dice, s.hub.published...)
	case n < 4:
		return request{verb: maintain}
	case n < 5:
		data := r.delivery.data
		r.delivery = &delivery{sequence: r.delivery.sequence, data: data[:pick(s.dice, 0, len(data)/2)], damaged: true}
	}
	return r
}

// report has an agent describe its release to the hub, just after a call.
func (s *simulation) report(p *process) {
	last := p.previous
	report, err := p.deployer.Report(s.ctx, id, last.result)
	if s.sabotage.report != nil {
		s.sabotage.report(&report)
	}
	data := must(json.Marshal(report))
	s.checkShown(last, string(data))
	switch {
	case err != nil:
		s.fail(reportsAreTrue, "there is none: %v", err)
	case report.Revision != s.latest().number && s.live[recordKey(s.latest().number)] != nil, report.LastGood != s.good:
		s.fail(reportsAreTrue, "it has revision %d and last good %d, not %d and %d", report.Revision, report.LastGood, s.latest().number, s.good)
	case report.Sequence < s.sequences.taken || report.Sequence > s.sequences.offered:
		s.fail(reportsAreTrue, "it has sequence %d, and the model %+v", report.Sequence, s.sequences)
	case errors.Is(last.err, deploy.ErrHeld) && report.Approval != last.result.Plan.Approval, last.refused() && report.Error == "":
		s.fail(reportsAreTrue, "it does not tell of %v", last.err)
	}
	s.hub.outdated = s.hub.outdated || s.hub.report != nil && s.hub.report.KubeVersion != report.KubeVersion
	s.hub.report = new(deploy.Report)
	check(json.Unmarshal(data, s.hub.report))
}

// sequences bound the one that the agent has stored. They differ after a call
// that was cut short, which may or may not have taken its bundle.
type sequences struct{ taken, offered int64 }

// bundleLocked notes that a call is acting on a bundle.
func (w *world) bundleLocked(c *call) {
	if c.delivery.sequence < w.sequences.taken {
		w.fail(bundlesInOrder, "it acts on %s after bundle %d", c.delivery, w.sequences.taken)
	}
	w.sequences.offered = max(w.sequences.offered, c.delivery.sequence)
}

func (w *world) checkDelivery(c *call) {
	switch sequence := c.delivery.sequence; {
	case c.overtaken, c.requests == 0:
	case errors.Is(c.err, deploy.ErrStale):
		// A removal is also stale if it has been taken, and someone has installed the release since.
		if sequence > w.sequences.offered || sequence == w.sequences.offered && c.verb != uninstall {
			w.fail(bundlesInOrder, "%s is refused, and none is newer: %v", c.delivery, c.err)
		}
	case !c.completed():
	case sequence < w.sequences.taken:
		w.fail(bundlesInOrder, "%s passes after bundle %d", c.delivery, w.sequences.taken)
	default:
		w.sequences.taken = sequence
	}
}
