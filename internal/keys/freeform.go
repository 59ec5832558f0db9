package keys

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// walkFreeForm finds the keys in a free-form value that look like mistakes. Any
// key may be right there, so the evidence has to be strong. outermost is false
// for the maps nested within it.
func (w *walker) walkFreeForm(v view, value any, outermost bool) {
	if len(v) == 0 || len(w.path) > maxDepth {
		return
	}
	items, _ := value.([]any)
	for i, item := range items {
		if member := v.each(); member.has(apiObject) {
			w.path = append(w.path, strconv.Itoa(i))
			w.walkFreeForm(member, item, false)
			w.path = w.path[:len(w.path)-1]
		}
	}
	given, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		w.path = append(w.path, key)
		if c, named := v.child(key); named {
			w.walkFreeForm(c, given[key], false)
		} else if w.looksMistaken(v, given, outermost) {
			w.report(given[key], inFreeForm)
		}
		w.path = w.path[:len(w.path)-1]
	}
}

// looksMistaken reports whether the current key, which the chart does not name in the
// free-form map v, is probably a mistake. given is what the user wrote for v.
func (w *walker) looksMistaken(v view, given map[string]any, outermost bool) bool {
	mapKey, key := w.path[len(w.path)-2], w.path[len(w.path)-1]
	value, names := given[key], w.budget.names(v)
	if misspeltDefault(v, names, given, key) || kubernetesRefuses(v, mapKey, key, value) || readByName(v, names) {
		return true
	}
	// The sections of a file such as app.ini often share their names with keys of
	// the chart, and so do the fields of a list's items, such as a volume's emptyDir.
	isSection := strings.Contains(mapKey, ".") && !isCamelCase(key)
	isItem := strings.Trim(mapKey, "0123456789") == ""
	if isSection || isItem || outermost && mayDescribeAPod(mapKey, key) && !avoidsCamelCase(names) || fitsAsMember(v, value) {
		return false
	}
	return w.tooDeep(value, outermost) || w.belongsBeside(v, names, given, outermost) || tooShallow(v, names, given, key)
}

// readByName reports whether v is free-form only because the analysis lost track
// of it, while the templates read most of its keys one by one.
func readByName(v view, names []string) bool {
	if !v.has(whole) || v.has(dumped) {
		return false
	}
	var read int
	for _, name := range names {
		read += min(v.named(name).reads(), 1)
	}
	return read > 1 && 3*read >= 2*len(names)
}

// settingAmongSections reports whether value is a scalar while all the defaults of v
// are maps and lists. Very common keys, such as "name", do not count.
func settingAmongSections(v view, names []string, key string, value any) bool {
	kinds := childKinds(v, names)
	return kindOf(value)&kindScalar != 0 && kinds != 0 && kinds&kindScalar == 0 &&
		!slices.Contains([]string{"name", "namespace", "host", "port", "url", "path", "type", "kind", "version", "enabled", "debug"}, key)
}

// listAmongSettings reports whether value is a list while v has several defaults,
// all of them scalars.
func listAmongSettings(v view, names []string, value any) bool {
	kinds := childKinds(v, names)
	return len(names) > 2 && kinds != 0 && kinds&^kindScalar == 0 && kindOf(value) == kindList
}

func childKinds(v view, names []string) (kinds kind) {
	for _, name := range names {
		kinds |= v.named(name).kinds()
	}
	return kinds
}

// fitsAsMember reports whether every key of value is a field of the members of v.
func fitsAsMember(v view, value any) bool {
	named, all := namedKeys(v.each(), value)
	return all > 0 && named == all
}

// namedKeys counts the keys of value that v names, and all of them.
func namedKeys(v view, value any) (named, all int) {
	inner, _ := value.(map[string]any)
	for key := range inner {
		if len(v.named(key)) > 0 {
			named++
		}
	}
	return named, len(inner)
}

// misspeltDefault reports whether key is a typo for a name that the chart has in the same map.
func misspeltDefault(v view, names []string, given map[string]any, key string) bool {
	return len(key) <= maxKeyLength && slices.ContainsFunc(names, func(name string) bool {
		_, both := given[name]
		if both {
			return false
		}
		target := v.named(name)
		if isTypo(key, name) {
			// The capitals in a comment may themselves be wrong.
			return target.has(declared) || target.has(commented) && spelling.Fold(key) != spelling.Fold(name)
		}
		if plural(key) != name && plural(name) != key || !fitsDefault(target, given[key]) {
			return false
		}
		// A singular and a plural are often both real, but not with the same content.
		named, all := namedKeys(target, given[key])
		return kindOf(given[key])&(kindList|kindBool|kindNumber) != 0 || all > 0 && named == all
	})
}

// tooShallow reports whether key is one level too high within the free-form map v:
// the defaults have it in one of v's sections, where the user did not set it. The
// shorter the key, the more other evidence is needed.
func tooShallow(v view, names []string, given map[string]any, key string) bool {
	value := given[key]
	isSetting, words := settingAmongSections(v, names, key, value), len(stems(key))
	return slices.ContainsFunc(names, func(section string) bool {
		target := v.named(section).named(key)
		if _, set := valuetree.Step(given[section], key); set || !fitsDefault(target, value) {
			return false
		}
		named, all := namedKeys(target, value)
		_, sectionWritten := given[section]
		return isSetting || all > 0 && named == all || all == 0 && (words > 2 || words > 1 && sectionWritten)
	})
}

// tooDeep reports whether the current key is one of the chart's own that has
// been indented into the free-form map before it. In the maps nested within
// that one, only one level too many counts.
func (w *walker) tooDeep(value any, outermost bool) bool {
	last := len(w.path) - 1
	key, mapKey := w.path[last], w.path[last-1]
	// Labels and variables take any short name with a string value. An overlay is
	// meant to repeat the chart's keys.
	if kindOf(value) == kindString && len(stems(key)) < 3 || hasWord(mapKey, stems(key)...) ||
		isOverlay(mapKey) || hasWord(mapKey, "extra", "additional", "custom", "global") && !isConfig(mapKey) {
		return false
	}
	if !outermost {
		beside := w.root.at(w.path[:last-1])
		inner, _ := value.(map[string]any)
		target := beside.named(key)
		return distinctive(beside, key, value) || len(inner) > 0 && target.has(defaulted) && mismatchCost(target, inner) == 0
	}
	for depth := last - 1; depth >= 0; depth-- {
		if parent := w.path[:depth]; distinctive(w.root.at(parent), key, value) && !w.written(parent, key) {
			return true
		}
	}
	return false
}

// belongsBeside reports whether the current key is missing from beside the
// free-form map v, where the defaults have it and its value fits. That is weaker
// evidence than [walker.tooDeep] asks for, so it never counts in an overlay, and
// seldom in an application's configuration or a nested map.
func (w *walker) belongsBeside(v view, names []string, given map[string]any, outermost bool) bool {
	last := len(w.path) - 1
	key, mapKey, parent := w.path[last], w.path[last-1], w.path[:last-1]
	value, target := given[key], w.root.at(parent).named(key)
	if !fitsDefault(target, value) || w.written(parent, key) || isOverlay(mapKey) {
		return false
	}
	named, all := namedKeys(target, value)
	others := slices.DeleteFunc(slices.AppendSeq(slices.Clone(names), maps.Keys(given)), func(name string) bool { return name == key })
	otherKinds := childKinds(v, names)
	for _, name := range others {
		otherKinds |= kindOf(given[name])
	}
	switch {
	case listAmongSettings(v, names, value):
		return true
	case !outermost:
		return false
	case holdsMetadata(mapKey) && kindOf(value)&(kindBool|kindNumber) != 0:
		return true
	case key == "enabled" && value == true && w.root.at(parent).has(off) && len(others) > 0:
		return true // the map has no effect while its parent stays off
	case hasWord(mapKey, "default", "common"):
		return false
	case settingAmongSections(v, names, key, value), endsInWord(mapKey, "annotation") && lacksPrefix(key, others):
		return true
	case isConfig(mapKey):
		// A configuration that embeds Kubernetes objects is in camel case, as they are.
		isKubernetes := target.has(apiObject) && named > 0 || hasServiceType(value)
		return len(others) > 0 && !slices.ContainsFunc(others, isCamelCase) &&
			(isKubernetes || isCamelCase(key) && (avoidsCamelCase(others) || otherKinds == kindMap))
	case isCamelCase(key):
		return true
	case kindOf(value)&kindScalar != 0:
		return key == "replicas" && holdsStrings(mapKey)
	case holdsStrings(mapKey), otherKinds&kindScalar != 0 && otherKinds&^kindScalar == 0 && (kindOf(value) == kindList || allCapitals(others)):
		return true
	}
	// Sections of an application's configuration have the same short names as a
	// chart's keys, so the content has to match too. Among other sections a lone
	// "enabled" is not enough, since it fits everywhere.
	_, switched := valuetree.Step(value, "enabled")
	return named > 0 && (childKinds(v, names)&kindMap == 0 || !switched || all > 1)
}

// lacksPrefix reports whether key has no prefix, while there are others and all have one.
func lacksPrefix(key string, others []string) bool {
	bare := func(name string) bool { return !strings.Contains(name, "/") }
	return len(others) > 0 && bare(key) && !slices.ContainsFunc(others, bare)
}

func (w *walker) written(parent []string, key string) bool {
	_, ok := valuetree.Lookup(w.user, valuetree.Child(valuetree.Pointer(parent...), key))
	return ok
}

// fitsDefault reports whether v has a default of the type of value, and a place for all its keys.
func fitsDefault(v view, value any) bool {
	kinds := v.kinds()
	switch { // The use of a null default tells its type.
	case kinds == 0 && v.has(printed):
		kinds = kindScalar
	case kinds == 0 && v.has(dumped):
		kinds = kindMap | kindList
	}
	return v.has(defaulted) && kinds&kindOf(value) != 0 && len(strays(v, value)) == 0
}

// distinctive reports whether key and its value fit the defaults of parent, and the key
// is one that an application's own configuration is unlikely to use.
func distinctive(parent view, key string, value any) bool {
	v := parent.named(key)
	if !fitsDefault(v, value) {
		return false
	}
	if isCamelCase(key) {
		return true
	}
	inner, _ := value.(map[string]any)
	for innerKey, value := range inner {
		if !v.freeForm() && (key == "persistence" || key == "ingress" || key == "autoscaling" || distinctive(v, innerKey, value)) {
			return true
		}
	}
	return false
}

// isOverlay reports whether a map of that name is meant to repeat keys of the chart.
func isOverlay(mapKey string) bool {
	return hasWord(mapKey, "spec", "context", "template", "override", "merge", "patch", "value")
}

// isConfig reports whether a map of that name holds an application's configuration.
func isConfig(mapKey string) bool {
	return hasWord(mapKey, "cfg", "conf", "config", "configuration", "setting")
}

// avoidsCamelCase reports whether names are spelt like log_level or LogLevel, and none like logLevel.
func avoidsCamelCase(names []string) bool {
	return !slices.ContainsFunc(names, isCamelCase) &&
		slices.ContainsFunc(names, func(name string) bool { return hasSeparator(name) || len(stems(name)) > 1 })
}

// allCapitals reports whether names are spelt like environment variables.
func allCapitals(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return name != strings.ToUpper(name) })
}

func hasSeparator(key string) bool { return strings.ContainsAny(key, "_-./") }

// isCamelCase reports whether key is several words in camel case, letters only.
func isCamelCase(key string) bool {
	return len(stems(key)) > 1 && unicode.IsLower(rune(key[0])) && !strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
}
