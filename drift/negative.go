package drift

import "slices"

// resolve returns ps, plus a copy of each path that has a negative index, with the
// actual index in value. An unresolved negative index matches no item.
func (ps paths) resolve(value any) paths {
	resolved := slices.Clip(ps)
	for _, p := range ps {
		if p.countsFromEnd() {
			resolved = append(resolved, p.resolve(value)...)
		}
	}
	return resolved
}

func (p path) countsFromEnd() bool {
	return slices.ContainsFunc(p, func(s step) bool { return s.fromEnd > 0 })
}

// resolve also expands the wildcards before a negative index, because the lists
// that they match may differ in length.
func (p path) resolve(value any) (found paths) {
	if !p.countsFromEnd() {
		return paths{p}
	}
	descend := func(s step, child any) {
		for _, rest := range p[1:].resolve(child) {
			found = append(found, append(path{s}, rest...))
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if p[0].matchesName(name) {
				descend(step{glob: []string{name}, index: -1}, member)
			}
		}
	case []any:
		for i, item := range value {
			if p[0].matchesItem(item, i) || p[0].fromEnd == len(value)-i {
				descend(step{glob: []string{""}, index: i, where: p[0].where}, item)
			}
		}
	}
	return found
}
