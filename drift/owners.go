package drift

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// An entry is one item of an object's managedFields.
type entry struct {
	manager, subresource, time, apiVersion string
	// ours is true of our own manager, and of the tool that installed the
	// release before us, whose fields we are about to inherit.
	ours bool
	// writesStatus is true of a manager that writes the object's status.
	writesStatus bool
}

// An ownership is what one entry owns at and below some place, in the FieldsV1 form.
type ownership struct {
	*entry
	fields map[string]any
}

func (c ownership) leaf() bool {
	_, self := c.fields["."]
	return len(c.fields) == 0 || self && len(c.fields) == 1
}

// owners are the ownerships of one place. They also stand in for the object's
// schema, which this package never sees: they show which lists have keys, and
// which values an apply replaces whole.
type owners []ownership

func ownersOf(obj *unstructured.Unstructured, manager string) owners {
	entries, _ := dig(obj.Object, "metadata", "managedFields").([]any)
	var all owners
	for _, e := range entries {
		fields, _ := dig(e, "fieldsV1").(map[string]any)
		if len(fields) == 0 {
			continue
		}
		c := ownership{fields: fields, entry: &entry{
			manager: text(e, "manager"), subresource: text(e, "subresource"),
			time: text(e, "time"), apiVersion: text(e, "apiVersion"),
		}}
		installer := dig(fields, "f:metadata", "f:annotations", "f:meta.helm.sh/release-name") != nil
		c.ours = c.subresource == "" && (c.manager == manager || installer)
		all = append(all, c)
	}
	for _, c := range all {
		c.writesStatus = all.any(func(other ownership) bool { return other.manager == c.manager && other.fields["f:status"] != nil })
	}
	return all
}

func (o owners) any(test func(ownership) bool) bool { return slices.ContainsFunc(o, test) }

// granular reports whether the parts of this value are owned one by one, so
// that an apply leaves alone those it does not mention.
func (o owners) granular() bool { return o.any(func(c ownership) bool { return !c.leaf() }) }

// atomic reports whether this value, or an enclosing one, is owned as a whole.
func (o owners) atomic() bool { return len(o) > 0 && !o.granular() }

func (o owners) ours() bool { return o.any(func(c ownership) bool { return c.ours }) }

func (o owners) include(managers []string) bool {
	return o.any(func(c ownership) bool { return slices.Contains(managers, c.manager) })
}

// otherManager returns the other manager that last wrote here, or "".
func (o owners) otherManager() string {
	var last entry
	for _, c := range o {
		if !c.ours && c.time >= last.time {
			last = *c.entry
		}
	}
	return last.manager
}

// member returns the owners of a member of this map.
func (o owners) member(name string) owners {
	if o.atomic() {
		return o
	}
	var next owners
	for _, c := range o {
		if fields, ok := c.fields["f:"+name].(map[string]any); ok {
			next = append(next, ownership{c.entry, fields})
		}
	}
	return next
}

// items returns the owners of the items of this list, by identity, and the fields
// that make an identity. A set has owners and no such fields.
func (o owners) items() (byID map[string]owners, keys []string) {
	type element struct {
		id        any
		ownership ownership
	}
	var elements []element
	for _, c := range o {
		for name, fields := range c.fields {
			form, encoded, _ := strings.Cut(name, ":")
			var id any
			if form != "k" && form != "v" || json.Unmarshal([]byte(encoded), &id) != nil {
				continue
			}
			if key, ok := id.(map[string]any); ok && form == "k" && len(key) > len(keys) {
				keys = names(key, nil)
			}
			fields, _ := fields.(map[string]any)
			elements = append(elements, element{id, ownership{c.entry, fields}})
		}
	}
	byID = make(map[string]owners, len(elements))
	for _, e := range elements {
		id := identity(e.id, keys)
		byID[id] = append(byID[id], e.ownership)
	}
	return byID, keys
}
