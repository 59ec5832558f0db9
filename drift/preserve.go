package drift

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Preserved is a desired object in which every excluded field has its live value.
type Preserved struct {
	// Object is what to send by forced server-side apply. It shares no memory
	// with the arguments, and holds real values, so do not log it.
	Object *unstructured.Unstructured `json:"-"`
	// Suppressed has the desired values that were replaced by live ones.
	Suppressed Diff `json:"suppressed,omitempty"`
	// Whole says that the whole object is excluded, so there is no need to send it.
	Whole bool `json:"whole,omitempty"`
}

// String returns the suppressed changes, so that printing p shows no secret.
func (p Preserved) String() string { return p.Suppressed.String() }

// Preserve returns desired with the live value, or the absence, of each field
// that is excluded or that a controller is known to write: the replicas of an
// autoscaled workload, replicas that desired no longer sets, injected CA
// bundles and pull secrets, the rules of an aggregated ClusterRole, the size of
// an enlarged claim, and keys that a Secret or ConfigMap ships empty.
//
// If there is any such field, the object has live's resourceVersion, so that
// applying it cannot undo a change made since live was read: on a conflict, read
// again. If live is nil, desired is returned unchanged. A new list item keeps its
// desired values too.
func Preserve(desired, live *unstructured.Unstructured, opts Options) Preserved {
	if desired == nil {
		return Preserved{}
	}
	s := opts.scope(desired, live)
	whole := s.paths.covers()
	if live == nil {
		return Preserved{Object: copyOf(desired.Object), Whole: whole}
	}
	o := ownersOf(live, opts.Manager)
	s.paths = append(s.paths, builtinExclusions(desired, live, o, opts.Autoscaled)...)
	if s.empty() {
		return Preserved{Object: copyOf(desired.Object)}
	}
	k := preserver{scope: s}
	obj := copyOf(k.object(desired, live, o))
	obj.SetResourceVersion(live.GetResourceVersion())
	return Preserved{Object: obj, Suppressed: k.suppressed.Redact(desired, live), Whole: whole}
}

func copyOf(content map[string]any) *unstructured.Unstructured {
	copied, _ := clone(content).(map[string]any)
	return &unstructured.Unstructured{Object: copied}
}

// A preserver puts the excluded values of a live object into a desired one.
type preserver struct {
	scope
	suppressed Diff
}

// object returns content that may share memory with its arguments.
func (k *preserver) object(desired, live *unstructured.Unstructured, o owners) map[string]any {
	want := content(desired)
	if k.empty() {
		return want
	}
	kept, _ := k.value(rootOf(o, k.paths, desired, live), want, content(live)).(map[string]any)
	return kept
}

// value returns what to send at p, or absent.
func (k *preserver) value(p *place, want, live any) any {
	want, live = canonical(want), canonical(live)
	managed := p.owners.include(k.managers)
	if managed && p.owners.atomic() && !emptyMap(live) {
		p.rules = paths{{}}
	}
	if len(p.rules) == 0 && !managed || identifying(p) {
		return want
	}
	covered := p.rules.covers()
	wantMap, wantsMap := want.(map[string]any)
	liveMap, hasMap := live.(map[string]any)
	wantList, wantsList := want.([]any)
	liveList, hasList := live.([]any)
	unset := want == nil || !present(want)
	switch {
	case covered && !p.owners.granular() && p.parent != nil && (!p.top() || p.name != "metadata"):
		// The value is excluded as a whole, so its parts need no visit.
	case p.secrecy == hidden && !covered:
		return want
	case hasMap && (wantsMap || unset), wantsMap && !covered:
		return k.members(p, want, live, wantMap, liveMap)
	case hasList && (wantsList || unset), wantsList && !covered:
		return k.items(p, want, live, wantList, liveList)
	case !covered:
		return want
	}
	if present(want) {
		c := comparer{mode: local}
		c.value(p, want, live, want)
		k.suppressed = append(k.suppressed, c.diff...)
	}
	return live
}

func emptyMap(v any) bool {
	m, ok := v.(map[string]any)
	return ok && len(m) == 0
}

// identifying reports whether p is part of the object's identity, such as its name.
func identifying(p *place) bool {
	if p.top() {
		return p.name == "apiVersion" || p.name == "kind"
	}
	return p.parent != nil && p.parent.top() && p.parent.name == "metadata" && (p.name == "name" || p.name == "namespace")
}

// survivesOmission reports whether an apply that omits the value at p leaves it alone.
// Sending it anyway would make us a co-owner, and keep its owner from ever
// removing it.
func (k *preserver) survivesOmission(p *place) bool {
	return p.parent.owners.granular() && !p.owners.ours()
}

func (k *preserver) members(p *place, want, live any, wantMap, liveMap map[string]any) any {
	p.enter(wantMap, liveMap)
	// A partial probe is invalid, so an excluded field is dropped with its probe.
	if wantMap == nil && !p.rules.covers() && strings.HasSuffix(p.name, "Probe") {
		return want
	}
	out := make(map[string]any, len(wantMap))
	for _, name := range names(wantMap, liveMap) {
		member, wanted := p.member(name), get(wantMap, name)
		if !present(wanted) && k.survivesOmission(member) && (p.item == nil || !slices.Contains(p.item.list.keys, name)) {
			continue
		}
		if v := k.value(member, wanted, get(liveMap, name)); present(v) {
			out[name] = v
		}
	}
	switch {
	case len(out) > 0, emptyMap(live) && p.rules.covers():
		return out
	case len(wantMap) == 0:
		return want
	case !present(live):
		return absent{} // all that it held is excluded
	}
	return out
}

func (k *preserver) items(p *place, want, live any, wantList, liveList []any) any {
	a := align(p, wantList, liveList)
	ranks := liveRanks(a.pairs, len(liveList))
	var kept []pair
	values := map[pair]any{}
	for _, pr := range a.pairs {
		item := p.element(&a, pr, wantList, liveList)
		if k.upgrade && pr.want >= 0 && pr.live >= 0 {
			// An upgrade that moves an item must not reset the fields excluded by its old index.
			item.rules = append(item.rules, p.rules.item(liveList[pr.live], ranks[pr.live])...)
		}
		v := at(wantList, pr.want)
		if item.rules.covers() && (pr.want >= 0 || !k.survivesOmission(item)) || pr.want >= 0 && pr.live >= 0 {
			v = k.value(item, v, at(liveList, pr.live))
		}
		if present(v) {
			kept, values[pr] = slices.Insert(kept, slot(kept, pr), pr), v
		}
	}
	if p.rules.covers() || p.rules.item(nil, -1).covers() { // the order is excluded too
		slices.SortFunc(kept, byLive)
	}
	out := make([]any, len(kept))
	for i, pr := range kept {
		out[i] = values[pr]
	}
	switch {
	case len(out) == 0 && len(wantList) == 0:
		return want
	case len(out) == 0 && !present(live):
		return absent{}
	}
	return out
}

// slot returns where an item goes: last if it is desired, and otherwise after
// the item that it follows in the live list.
func slot(kept []pair, item pair) int {
	if item.want >= 0 {
		return len(kept)
	}
	position, before := 0, -1
	for i, other := range kept {
		if before < other.live && other.live < item.live {
			position, before = i+1, other.live
		}
	}
	return position
}

// liveRanks returns the position of each live item among those that are desired.
func liveRanks(pairs []pair, lives int) []int {
	ranks := make([]int, lives+1)
	for _, pr := range pairs {
		if pr.want >= 0 && pr.live >= 0 {
			ranks[pr.live+1] = 1
		}
	}
	for i := range lives {
		ranks[i+1] += ranks[i]
	}
	return ranks
}
