package keys

import (
	"regexp"
	"slices"
	"strings"
)

// call models the template functions. Those not named take scalars and return
// nothing that holds the user's keys.
func (a *analysis) call(name string, args []value) value {
	if rest, ok := strings.CutPrefix(name, "must"); ok && rest != "" {
		name = strings.ToLower(rest[:1]) + rest[1:]
	}
	switch name {
	case "dict":
		return a.dict(args)
	case "list", "tuple":
		return a.newObject(object{items: args}).value()
	}
	if len(args) == 0 {
		return unknown()
	}
	for _, family := range [...]func(*analysis, string, []value) (value, bool){
		(*analysis).callControl, (*analysis).callMap, (*analysis).callList, (*analysis).callText,
	} {
		if v, ok := family(a, name, args); ok {
			return v
		}
	}
	for _, arg := range args {
		a.print(arg)
	}
	return unknown()
}

func (a *analysis) callControl(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	switch name {
	case "default", "coalesce", "or":
		return a.unionOf(args), true
	case "ternary":
		return a.unionOf(args[:len(args)-1]), true
	case "and", "required":
		return last, true
	case "include":
		return a.includeAny(first, last), true
	case "tpl":
		return a.tpl(first, last), true
	case "kindIs", "kindOf", "typeIs", "typeIsLike", "typeOf":
		note(last, polymorphic)
		return unknown(), true
	case "int", "int64", "atoi":
		// The number keeps its position, in case it goes on to until.
		a.print(last)
		return append(slices.DeleteFunc(slices.Clone(last), func(t atom) bool { return t.form != formPosition }), atom{}), true
	case "until":
		note(last, counted|printed)
		return unknown(), true
	case "untilStep":
		if len(args) == 3 && slices.Equal(last, value{{form: formNumber, text: "1"}}) && len(first) == 1 && first[0].exact() {
			note(args[1], counted)
		}
	case "not", "empty", "len", "all", "any", "eq", "ne", "contains", "deepEqual",
		"sha1sum", "sha256sum", "sha512sum", "adler32sum":
		// Tests and checksums look at a value without giving its keys a meaning.
		return unknown(), true
	}
	return nil, false
}

func (a *analysis) callMap(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	switch name {
	case "index", "get":
		return a.descend(first, args[1:]), true
	case "hasKey":
		a.index(first, last)
		return unknown(), true
	case "dig":
		if len(args) < 3 {
			return nil, true
		}
		return a.union(a.descend(last, args[:len(args)-2]), args[len(args)-2]), true
	case "pluck":
		return a.listOf(a.index(a.unionOf(args[1:]), first)), true
	case "pick":
		picked := a.newObject(object{}).value()
		for _, key := range args[1:] {
			a.set(picked, key, a.index(first, key))
		}
		return picked, true
	case "deepCopy":
		return a.deepCopy(first, 0), true
	case "omit":
		return a.copyOf(first), true
	case "unset":
		unsettle(first)
		return first, true
	case "set":
		if len(args) == 3 {
			a.set(first, args[1], last)
		}
		return first, true
	case "mergeOverwrite":
		unsettle(first)
		fallthrough
	case "merge":
		a.merge(first, a.unionOf(args[1:]))
		return first, true
	case "keys":
		return value{{form: formKeys, object: a.newObject(object{base: a.unionOf(args)})}}, true
	}
	return nil, false
}

func (a *analysis) callList(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	items, exact := exactList(first)
	switch name {
	case "first", "last":
		if !exact || len(items) == 0 {
			return a.members(first, collection), true
		}
		if name == "first" {
			return items[0], true
		}
		return items[len(items)-1], true
	case "append", "push", "prepend":
		return a.listOf(a.union(a.members(first, collection), last)), true
	case "concat":
		return a.listOf(a.members(a.unionOf(args), collection)), true
	case "rest", "initial", "reverse", "uniq", "compact", "without", "slice", "sortAlpha", "toStrings", "values":
		return a.listOf(a.members(first, collection)), true
	case "has":
		for _, t := range last {
			if t.form == formKeys {
				a.index(t.object.base, first)
			}
		}
		return unknown(), true
	case "chunk":
		return a.listOf(last), true
	}
	return nil, false
}

func (a *analysis) callText(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	switch name {
	case "toYaml", "toYamlPretty", "toJson", "toPrettyJson", "toRawJson", "toToml":
		return value{{form: formEncoded, object: a.newObject(object{base: first})}}, true
	case "fromYaml", "fromYamlArray", "fromJson", "fromJsonArray", "fromToml":
		return a.decode(first), true
	case "indent", "nindent", "trim", "toString":
		return last, true
	case "print":
		return a.format(strings.Repeat("%v", len(args)), args), true
	case "printf":
		if len(first) == 1 && first[0].form == formText {
			return a.format(first[0].text, args[1:]), true
		}
	case "splitList", "split":
		if len(first) == 1 && first[0].exact() {
			return a.split(last, first[0].text), true
		}
	}
	return nil, false
}

func (a *analysis) dict(args []value) value {
	o := a.newObject(object{fields: make(map[string]value, len(args)/2)})
	for i := 0; i+1 < len(args); i += 2 {
		key, v := args[i], args[i+1]
		a.set(o.value(), key, v)
		if len(key) == 1 && key[0].exact() && len(v) == 1 && (v[0].exact() && v[0].text != "" || v[0].isContext()) {
			o.settled = append(o.settled, key[0].text)
		}
	}
	return o.value()
}

func (a *analysis) listOf(members value) value {
	return a.newObject(object{rest: members}).value()
}

func (a *analysis) descend(v value, keys []value) value {
	for _, key := range keys {
		v = a.index(v, key)
	}
	return v
}

func (a *analysis) decode(v value) value {
	var decoded value
	for _, t := range v {
		switch t.form {
		case formEncoded:
			decoded = a.union(decoded, t.object.base)
		case formPosition:
			decoded = a.union(decoded, value{t})
		default:
			decoded = a.union(decoded, unknown())
		}
	}
	return a.deepCopy(decoded, 0)
}

var verb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]`)

// format returns the strings that printf may give, for they may be keys or the
// names of templates and files.
func (a *analysis) format(format string, args []value) value {
	const maxStrings = 32
	for _, arg := range args {
		a.print(arg)
	}
	if len(format) > maxKeyLength {
		return unknown()
	}
	results, end := text(""), 0
	for i, at := range verb.FindAllStringIndex(format, -1) {
		arg := unknown()
		if v := format[at[0]:at[1]]; i < len(args) && len(args[i]) > 0 && (v == "%s" || v == "%v" || v == "%d") {
			arg = args[i]
		}
		if len(results)*len(arg) > maxStrings {
			arg = unknown()
		}
		var next value
		for _, r := range results {
			for _, t := range arg {
				if t.text == "" && t.form != formText || len(t.text) > maxKeyLength {
					t.text = gap
				}
				next = a.union(next, text(r.text+format[end:at[0]]+t.text))
			}
		}
		results, end = next, at[1]
	}
	for i := range results {
		results[i].text += format[end:]
	}
	return results
}

func (a *analysis) split(v value, separator string) (lists value) {
	a.print(v)
	for _, t := range v {
		if t.form != formText || len(t.text) > maxKeyLength {
			lists = a.union(lists, unknown())
			continue
		}
		var items []value
		for part := range strings.SplitSeq(t.text, separator) {
			items = append(items, text(part))
		}
		lists = a.union(lists, a.newObject(object{items: items}).value())
	}
	return lists
}

// matches reports whether a string with gaps may be s.
func matches(pattern, s string) bool {
	parts := strings.Split(pattern, gap)
	s, ok := strings.CutPrefix(s, parts[0])
	if len(parts) == 1 {
		return ok && s == ""
	}
	return ok && strings.HasSuffix(s, parts[len(parts)-1]) &&
		!slices.ContainsFunc(parts[1:], func(part string) bool { return !strings.Contains(s, part) })
}
