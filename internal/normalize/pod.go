package normalize

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// podSpec removes the duplicate list items that a create accepts and an apply refuses.
func (n *normalizer) podSpec(spec map[string]any) {
	dedupe(spec, "imagePullSecrets", "name")
	mergeHostAliases(spec)
	for _, key := range []string{"initContainers", "containers"} {
		for _, container := range mapsAt(spec, key) {
			n.env(container)
			n.ports(container)
		}
	}
}

// dedupe keeps the first of the list's items that agree in a field, or of
// equal strings if there is no field. Null items name nothing, and go too.
func dedupe(parent map[string]any, key, field string) {
	list, ok := parent[key].([]any)
	if !ok {
		return
	}
	seen := map[string]bool{}
	parent[key] = slices.DeleteFunc(list, func(item any) bool {
		if item == nil {
			return true
		}
		if m, ok := item.(map[string]any); ok {
			item = m[field]
		}
		id, ok := item.(string)
		if !ok && item != nil {
			return false
		}
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

func mergeHostAliases(spec map[string]any) {
	first := map[string]map[string]any{}
	for _, alias := range mapsAt(spec, "hostAliases") {
		ip, _ := alias["ip"].(string)
		if earlier, ok := first[ip]; !ok {
			first[ip] = alias
		} else if more, ok := alias["hostnames"].([]any); ok {
			names, _ := earlier["hostnames"].([]any)
			earlier["hostnames"] = slices.Concat(names, more)
		}
	}
	dedupe(spec, "hostAliases", "ip")
}

// reference matches what the kubelet expands in a value: "$$" and "$(NAME)".
var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// env keeps the last of each name, which is the one that the container sees.
// A variable that refers to an earlier one still gets the earlier value.
func (n *normalizer) env(container map[string]any) {
	vars := mapsAt(container, "env")
	last := map[string]int{}
	for i, v := range vars {
		name, ok := v["name"].(string)
		if !ok {
			return
		}
		last[name] = i
	}
	if len(last) == len(vars) {
		return
	}
	shadowed := map[string]string{} // what a reference to a dropped variable becomes
	used := map[string]bool{}
	aliases := map[string]bool{}
	var kept []any
	for i, v := range vars {
		name, _ := v["name"].(string)
		value, literal := v["value"].(string)
		if literal {
			value = reference.ReplaceAllStringFunc(value, func(ref string) string {
				if earlier, ok := shadowed[ref]; ok {
					used[earlier] = true
					return earlier
				}
				return ref
			})
			v["value"] = value
		}
		ref := "$(" + name + ")"
		switch {
		case last[name] == i:
			delete(shadowed, ref)
			kept = append(kept, v)
			continue
		case v["valueFrom"] == nil && !strings.Contains(value, "$"):
			shadowed[ref] = value
		default: // known only at run time, so it stays under another name
			alias := fmt.Sprintf("%s_SHADOWED_%d", name, i)
			v["name"], shadowed[ref], aliases[alias] = alias, "$("+alias+")", true
			kept = append(kept, v)
		}
		n.warn("container %q sets env %q more than once; the last one is used", nameOf(container), name)
	}
	container["env"] = slices.DeleteFunc(kept, func(v any) bool {
		m, _ := v.(map[string]any)
		return aliases[nameOf(m)] && !used["$("+nameOf(m)+")"]
	})
}

// ports merges repeats of a port. A second name must survive, because a
// Service may target it. An apply tells items apart by number and protocol as
// written, and the server then reads an empty protocol as TCP, so a TCP port
// can be there twice.
func (n *normalizer) ports(container map[string]any) {
	ports := mapsAt(container, "ports")
	if len(ports) < 2 {
		return
	}
	seen := map[string][]map[string]any{}
	var kept []any
	for _, port := range ports {
		number, ok := port["containerPort"].(int64)
		if !ok {
			return
		}
		protocol, _ := port["protocol"].(string)
		protocol = cmp.Or(protocol, "TCP")
		id := fmt.Sprintf("%d/%s", number, protocol)
		earlier := seen[id]
		if len(earlier) > 0 {
			n.warn("container %q lists port %s more than once", nameOf(container), id)
			if i := slices.IndexFunc(earlier, func(e map[string]any) bool { return compatible(e, port) }); i >= 0 {
				delete(port, "protocol")
				maps.Copy(earlier[i], port)
				continue
			}
			if protocol != "TCP" || len(earlier) > 1 {
				n.warn("container %q loses its entry %q for port %s, which an apply cannot repeat; refer to the port by number",
					nameOf(container), nameOf(port), id)
				continue
			}
			earlier[0]["protocol"], port["protocol"] = protocol, ""
		}
		seen[id] = append(earlier, port)
		kept = append(kept, port)
	}
	container["ports"] = kept
}

// compatible reports whether two entries for a port can be merged without loss.
func compatible(a, b map[string]any) bool {
	for _, key := range []string{"name", "hostPort", "hostIP"} {
		if a[key] != nil && b[key] != nil && fmt.Sprint(a[key]) != fmt.Sprint(b[key]) {
			return false
		}
	}
	return true
}

func nameOf(item map[string]any) string {
	name, _ := item["name"].(string)
	return name
}
