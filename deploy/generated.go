package deploy

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// generatedIn returns the paths of a Secret's values that differ in every render.
func generatedIn(key bundle.Key, unstable []string) (paths []string) {
	for _, pointer := range unstable {
		if name, ok := strings.CutPrefix(pointer, "/stringData/"); ok {
			pointer = "/data/" + name
		}
		if isCore(key, "Secret") && strings.HasPrefix(pointer, "/data") {
			paths = append(paths, pointer)
		}
	}
	return paths
}

// regenerates reports whether a Secret would get a new random value in place of one that it has.
func (s *shipment) regenerates(unstable []string) bool {
	paths := generatedIn(s.Key, unstable)
	if s.live == nil || len(paths) == 0 {
		return false
	}
	sent := drift.Preserve(s.body, s.live, s.opts).Object
	return slices.ContainsFunc(paths, func(pointer string) bool {
		old, had := lookUp(s.live.Object, pointer)
		value, _ := lookUp(sent.Object, pointer)
		return had && !sameJSON(old, value)
	})
}

// keptGenerated returns the generated values of hooks that Helm would not have
// replaced, such as an encryption key. It never deletes a hook whose policies
// omit that, and it follows a failed install with an upgrade, where we install again.
func (r *run) keptGenerated(p *proposal) (kept []bundle.Fields) {
	again := p.op.Action == safety.Install && r.exists() && r.state.Op.Action != safety.Uninstall
	unstable := unstableFields(p.content)
	for _, h := range p.target.hooks {
		lasting := len(h.deleteWhen) > 0 && !slices.Contains(h.deleteWhen, bundle.BeforeHookCreation)
		once := again && !slices.Contains(h.events, bundle.PreUpgrade) && !slices.Contains(h.events, bundle.PostUpgrade)
		if paths := generatedIn(h.Key, unstable(h.Key)); len(paths) > 0 && (lasting || once) && !slices.Contains(h.deleteWhen, bundle.HookSucceeded) {
			kept = append(kept, bundle.Fields{Key: h.Key, Paths: paths})
		}
	}
	return kept
}

// warnOfKept names the hooks that will not be as this render has them.
func (r *run) warnOfKept(p *proposal) {
	for _, kept := range p.op.Generated {
		switch live := r.live[kept.Key].object; {
		case live == nil:
		case frozen(live):
			p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf("hook %s is immutable and has generated values, so it is left as it is; delete it to have it made again", kept.Key))
		default:
			p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf("hook %s keeps its generated values, and any copy of them in another object will differ", kept.Key))
		}
	}
}

func frozen(live *unstructured.Unstructured) bool { return live.Object["immutable"] == true }

// shipHook returns a shipment of a copy of a hook's object, which has been read,
// with the generated values that it keeps excluded.
func (r *run) shipHook(o *object, op *operation) *shipment {
	s := r.ship(new(*o), true)
	if i := slices.IndexFunc(op.Generated, func(f bundle.Fields) bool { return f.Key == o.Key }); i >= 0 && s.live != nil {
		paths := slices.DeleteFunc(slices.Clone(op.Generated[i].Paths), func(path string) bool {
			_, had := lookUp(s.live.Object, path)
			return !had
		})
		if len(paths) == 0 {
			return s
		}
		// The settings have compiled before, and a Secret's key has no character that a path treats specially.
		s.opts.Exclusions, _ = r.state.Settings.with([]drift.Exclusion{{Paths: paths}}).compile()
	}
	return s
}

// regenerated returns the Secrets in which a proposal would replace a generated value.
func (r *run) regenerated(p *proposal, checkups []*checkup) (keys []bundle.Key) {
	var shipments []*shipment
	for _, c := range checkups {
		if c.op != "" {
			shipments = append(shipments, c.shipment)
		}
	}
	for _, h := range r.hooksOf(p.target, p.op) {
		if !slices.Contains(h.deleteWhen, bundle.HookSucceeded) {
			shipments = append(shipments, r.shipHook(h.object, &p.op))
		}
	}
	unstable := unstableFields(p.content)
	for _, s := range shipments {
		if s.regenerates(unstable(s.Key)) && !slices.Contains(keys, s.Key) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}
