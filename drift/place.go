package drift

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/redact"
)

// A place is a position in an object, with its owners, exclusions and secrecy.
type place struct {
	parent *place
	// name is a member's name. An item has the name of its list.
	name string
	// item is set for a list item.
	item *listItem

	kind    string
	builtin bool // the kind is compiled into the API server
	owners  owners
	rules   paths
	secrecy secrecy
}

type listItem struct {
	list  *alignment
	pair  pair
	value any // as live has it, or else as desired
	// guarded says that the patch already tests this item's identity.
	guarded bool
}

// rootOf returns the place of a whole object.
func rootOf(o owners, rules paths, states ...*unstructured.Unstructured) *place {
	obj := states[0]
	p := &place{kind: obj.GetKind(), builtin: builtinGroup(obj.GroupVersionKind().Group), owners: o, rules: rules}
	for _, state := range states {
		if state != nil && redact.IsSecret(state.Object) {
			p.secrecy = secretRoot
		}
	}
	return p
}

func (p *place) member(name string) *place {
	next := *p
	next.parent, next.name, next.item = p, name, nil
	next.owners, next.rules, next.secrecy = p.owners.member(name), p.rules.member(name), p.secrecy.member(name)
	return &next
}

// element returns the place of a list item. An exclusion's index counts in the
// desired list, or in the live one for an item that is only there.
func (p *place) element(a *alignment, pr pair, want, live []any) *place {
	wanted, found := at(want, pr.want), at(live, pr.live)
	next := *p
	next.parent, next.item = p, &listItem{list: a, pair: pr, value: found}
	if pr.live < 0 {
		next.item.value = wanted
	}
	next.owners, next.secrecy = a.ownersOf(found), p.secrecy.element()
	index := pr.want
	if index < 0 && pr.live >= len(want) {
		index = pr.live
	}
	next.rules = p.rules.advance(func(s step) bool { return s.matchesItem(wanted, index) || s.matchesItem(found, index) })
	return &next
}

// enter marks p as a Secret if the values there are a Secret's manifest.
func (p *place) enter(values ...map[string]any) {
	for _, m := range values {
		p.secrecy = p.secrecy.enter(m)
	}
}

// within reports whether p is, or is below, a member with one of the names.
func (p *place) within(names ...string) bool {
	for ; p != nil; p = p.parent {
		for _, name := range names {
			if p.name == name {
				return true
			}
		}
	}
	return false
}

// top reports whether p is a top-level field of the object.
func (p *place) top() bool { return p.parent != nil && p.parent.parent == nil }

// path returns p as an exclusion would name it.
func (p *place) path() string {
	switch {
	case p.parent == nil:
		return ""
	case p.item == nil:
		return p.parent.path() + "/" + escaper.Replace(p.name)
	}
	index := p.item.pair.want
	if index < 0 {
		index = p.item.pair.live
	}
	return p.parent.path() + "/" + escaper.Replace(p.item.list.label(p.item.value, index))
}

// pointer returns p as a JSON Pointer into the live object.
func (p *place) pointer() string {
	switch {
	case p.parent == nil:
		return ""
	case p.item == nil:
		return p.parent.pointer() + "/" + escaper.Replace(p.name)
	}
	return p.parent.pointer() + "/" + strconv.Itoa(p.item.pair.live)
}
