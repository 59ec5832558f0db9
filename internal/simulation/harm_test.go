package simulation

import (
	"cmp"
	"errors"
	"slices"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

const (
	loadBalancer = "LoadBalancer"
	clusterIP    = "ClusterIP"
)

// lasting are the values whose change or loss can do lasting harm. One that is
// zero is not in the file, so the chart's default holds.
type lasting struct {
	Password    string `json:"password,omitempty"`
	Persistence struct {
		Enabled *bool  `json:"enabled,omitempty"`
		Claim   string `json:"claim,omitempty"`
	} `json:"persistence,omitzero"`
	Service struct {
		Type string `json:"type,omitempty"`
	} `json:"service,omitzero"`
}

func (l lasting) password() string { return cmp.Or(l.Password, canary+"-default") }

func (l lasting) serviceType() string { return cmp.Or(l.Service.Type, clusterIP) }

// claim returns the one that the Deployment mounts, or "".
func (l lasting) claim() string {
	if on := l.Persistence.Enabled; on == nil || !*on {
		return ""
	}
	return cmp.Or(l.Persistence.Claim, "data")
}

func (l lasting) persistenceOff() bool {
	return l.Persistence.Enabled != nil && !*l.Persistence.Enabled
}

// lacksSomeOf reports whether a value that earlier had is gone.
func (l lasting) lacksSomeOf(earlier lasting) bool {
	return l.Password == "" && earlier.Password != "" || l.Service.Type == "" && earlier.Service.Type != "" ||
		l.Persistence.Enabled == nil && earlier.Persistence.Enabled != nil || l.Persistence.Claim == "" && earlier.Persistence.Claim != ""
}

// A harm is something lasting that an input would take from the running release.
type harm struct {
	promise promise
	what    string
	// asked says that the input writes out another value for that very thing.
	asked bool
}

// running reports whether a part's object is one that the last good revision, or
// the latest, put there as matches describes.
func (w *world) running(part string, matches func(input) bool) bool {
	obj, f := w.live[objects[part].Key], w.parts[part]
	return present(obj) && ours(obj) && !f.letGo && !f.overdue && !f.stray && !f.leftByHelm && !w.uninstalling &&
		slices.ContainsFunc([]input{w.revision(w.good).input, w.latest().input}, func(in input) bool { return in.has(part) && matches(in) })
}

// harms returns what a revision with the next input would take away.
func (w *world) harms(next input, policy safety.Policy) (harms []harm) {
	loses := func(part string, changed bool) bool {
		return next.has(part) && changed || !next.has(part) && !w.mayOutlast(part, next, policy)
	}
	for _, key := range namedBy(w.live[objects["web"].Key]) {
		accepted := slices.Contains(policy.Delete, key) && !next.has(key.Name)
		if key.Kind == claimKind && !accepted && loses("web", next.claim() != key.Name) && w.running("web", func(in input) bool { return in.claim() == key.Name }) {
			harms = append(harms, harm{storageNeedsIntent, "claim " + key.Name, next.persistenceOff() || cmp.Or(next.Persistence.Claim, key.Name) != key.Name})
		}
	}
	password := contentOf("secret", w.live[objects["secret"].Key])
	if loses("secret", next.password() != password) && w.running("secret", func(in input) bool { return in.password() == password }) {
		harms = append(harms, harm{passwordNeedsIntent, "its password", cmp.Or(next.Password, password) != password})
	}
	balanced := contentOf("service", w.live[objects["service"].Key]) == loadBalancer
	if balanced && loses("service", next.serviceType() != loadBalancer) && w.running("service", func(in input) bool { return in.serviceType() == loadBalancer }) {
		harms = append(harms, harm{addressNeedsIntent, "its load balancer", next.Service.Type == clusterIP})
	}
	return harms
}

// mayOutlast reports whether the gate has a reason to retain a part that the next input drops.
func (w *world) mayOutlast(part string, next input, policy safety.Policy) bool {
	key := objects[part].Key
	web := w.live[objects["web"].Key]
	return annotation(w.live[key], keepAnnotation) == "keep" || slices.Contains(policy.Retain, key.Kind) || !w.parts[part].deployed ||
		w.claimOwner() == key || slices.Contains(next.Reads, part) || slices.Contains(slices.Concat(namedBy(web), w.namedByNeighbour()), key)
}

// checkIntent fails if a revision begins that does lasting harm, which its values
// do not ask for and nobody has approved. A return to the last good input needs neither.
func (w *world) checkIntent(c *call) {
	if c.approved || c.overtaken || c.input.String() == w.revision(w.good).String() {
		return
	}
	for _, h := range w.harms(c.input, c.settings.Policy) {
		if !h.asked {
			w.fail(h.promise, "the release loses %s", h.what)
		}
	}
}

// checkHold fails if a plan is held for harm, and all that has changed since the
// deployed revision is that some lasting values are written out differently.
func (w *world) checkHold(c *call) {
	good, plan := w.revision(w.good), c.result.Plan
	unchanged := c.input
	unchanged.lasting = good.lasting
	if !errors.Is(c.err, deploy.ErrHeld) || c.verb != reconcile || c.overtaken || c.locked || good.number != w.latest().number ||
		unchanged.String() != good.String() || c.input.lacksSomeOf(good.lasting) {
		return
	}
	kinds := map[promise]safety.RiskKind{storageNeedsIntent: safety.RiskStorage, passwordNeedsIntent: safety.RiskCredential, addressNeedsIntent: safety.RiskAddress}
	for _, h := range w.harms(c.input, c.settings.Policy) {
		if h.asked && slices.ContainsFunc(plan.Risks, func(r safety.Risk) bool { return r.Held && r.Kind == kinds[h.promise] }) {
			w.fail(askedPasses, "it is held for the loss of %s:\n%s", h.what, plan)
		}
	}
}

// restate writes out one of the lasting values.
func (d dice) restate(l lasting) lasting {
	switch d.IntN(7) {
	case 0, 1:
		l.Password = canary + pick(d, "-first", "-second")
	case 2, 3:
		l.Service.Type = pick(d, loadBalancer, loadBalancer, clusterIP)
	case 4, 5:
		l.Persistence.Enabled = new(!d.oneIn(3))
	case 6:
		l.Persistence.Claim = pick(d, "data", "scratch")
	}
	return l
}

// forget loses some of the lasting values, as a bad merge does.
func (d dice) forget(l lasting) lasting {
	switch d.IntN(5) {
	case 0:
		l.Password = ""
	case 1:
		l.Service.Type = ""
	case 2:
		l.Persistence.Enabled = nil
	case 3:
		l.Persistence.Claim = ""
	case 4:
		l = lasting{}
	}
	return l
}
