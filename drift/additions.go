package drift

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// WithoutAdditions returns a copy of live with the additions that [Compare]
// reports taken out, or nil if there are none. The copy has live's
// resourceVersion: send it as an update, and read again on a conflict.
func WithoutAdditions(desired, live *unstructured.Unstructured, opts Options) *unstructured.Unstructured {
	if desired == nil || live == nil || opts.Manager == "" {
		return nil
	}
	s, o := opts.scope(desired, live), ownersOf(live, opts.Manager)
	s.paths = append(s.paths, builtinExclusions(desired, live, o, opts.Autoscaled)...)
	obj := copyOf(live.Object)
	found, places := additions(rootOf(o, s.paths, desired, live), content(desired), obj.Object, s.managers)
	if len(found) == 0 {
		return nil
	}
	// Remove from the end, so that the earlier indexes stay valid.
	for _, p := range slices.Backward(places) {
		switch holder := p.parent.in(obj.Object).(type) {
		case map[string]any:
			delete(holder, p.name)
		case []any:
			if list, ok := p.parent.parent.in(obj.Object).(map[string]any); ok {
				list[p.parent.name] = slices.Delete(holder, p.item.pair.live, p.item.pair.live+1)
			}
		}
	}
	return obj
}

// in returns the value at p in the given live object.
func (p *place) in(live any) any {
	if p.parent == nil {
		return live
	}
	holder := p.parent.in(live)
	if list, ok := holder.([]any); ok {
		return list[p.item.pair.live]
	}
	return get(holder, p.name)
}

func additions(root *place, want, live map[string]any, managers []string) (Diff, []*place) {
	f := finder{managers: managers}
	f.value(root, want, live)
	return f.found, f.places
}

// A finder looks for additions: live values that are not desired, and that a person wrote.
type finder struct {
	managers []string
	found    Diff
	places   []*place
}

func (f *finder) value(p *place, want, live any) {
	if p.rules.covers() || p.owners.otherManager() == "" || bookkeeping(p) {
		return
	}
	want = canonical(want)
	if !present(want) && f.added(p, live) {
		f.found, f.places = append(f.found, changeAt(p, want, live)), append(f.places, p)
		return
	}
	// A list item counts as an addition only as a whole.
	if !p.owners.granular() || p.item != nil && !present(want) {
		return
	}
	switch live := live.(type) {
	case map[string]any:
		wantMap, _ := want.(map[string]any)
		p.enter(wantMap, live)
		for _, name := range names(live, nil) {
			f.value(p.member(name), get(want, name), live[name])
		}
	case []any:
		wantList, _ := want.([]any)
		a := align(p, wantList, live)
		for _, pr := range slices.SortedFunc(slices.Values(a.pairs), byLive) {
			if pr.live >= 0 {
				f.value(p.element(&a, pr, wantList, live), at(wantList, pr.want), live[pr.live])
			}
		}
	}
}

// added reports whether a value that is not desired counts, as a whole, as one addition.
func (f *finder) added(p *place, live any) bool {
	_, isList := live.([]any)
	switch {
	case p.owners.granular() && (isList || freeForm(p) || p.name == "metadata" || p.top()):
		return false // its parts are judged one by one
	case p.owners.include(f.managers), p.rules.reach(live) && (p.item == nil || !wildcardsOnly(p)):
		return false
	case p.builtin && p.item == nil && (isDefault(p, live) || derived(p)):
		return false
	}
	return !p.owners.any(func(c ownership) bool { return !byHand(p, c) })
}

// wildcardsOnly reports whether every exclusion inside an item applies to all
// items of its list. Such exclusions do not hide an added item.
func wildcardsOnly(p *place) bool { return len(p.rules) == len(p.parent.rules.item(nil, -1)) }

// byHand reports whether an owner of p looks like a person. Kubernetes does not
// record that, so the manager's name decides. Where controllers often write, only
// a known editing tool counts.
func byHand(p *place, c ownership) bool {
	name := strings.ToLower(c.manager)
	switch {
	case c.ours || c.subresource != "":
		return false
	case handTool(name):
		return true
	case c.writesStatus || strings.HasPrefix(name, "kube-") || name == "kubelet" || name == "k3s" || name == "before-first-apply":
		return false
	case p.within("metadata") || p.secrecy != public:
		return false
	}
	return !containsAny(name, "controller", "operator", "manager", "injector", "webhook")
}

// handTool reports whether a field manager is a tool that people edit objects with.
func handTool(manager string) bool {
	name := strings.ToLower(manager)
	return containsAny(name, "kubectl", "k9s", "dashboard", "headlamp", "mozilla") || name == "oc"
}

func containsAny(name string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// bookkeeping reports whether p is written as a side effect of ordinary work.
func bookkeeping(p *place) bool {
	switch {
	case p.parent == nil:
		return false
	case p.parent.name == "metadata":
		return p.name != "labels" && p.name != "annotations"
	case p.parent.name == "annotations" || p.parent.name == "labels":
		return strings.HasPrefix(p.name, "kubectl.kubernetes.io/") || strings.HasPrefix(p.name, "deprecated.") ||
			p.name == "kubernetes.io/change-cause" || p.name == "kubernetes.io/metadata.name"
	case p.top():
		return p.name == "status" || p.name == "secrets" && p.kind == "ServiceAccount"
	}
	// An object that sets no replicas leaves the count to others.
	return p.name == "replicas" && p.parent.top()
}

// derived reports whether the server computes the field at p from others.
func derived(p *place) bool {
	switch p.name {
	case "serviceAccount", "targetPort", "nodePort", "healthCheckNodePort", "clusterIP", "clusterIPs", "ipFamilies",
		"volumeName", "policyTypes", "listKind", "singular":
		return !freeForm(p.parent)
	}
	return false
}
