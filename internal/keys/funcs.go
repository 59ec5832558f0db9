package keys

import (
	"regexp"
	"slices"
	"strings"
)

// functions models the functions and methods that Helm gives to templates.
type functions struct {
	heap    *heap
	mutator *mutator
	runner  *runner
	opened  map[*file]bool // the files that a template has read through .Files
}

// call models a template function. A function that is not listed is assumed to take
// scalars and to return none of the user's keys.
func (fn *functions) call(name string, args []value) value {
	if rest, ok := strings.CutPrefix(name, "must"); ok && rest != "" {
		name = strings.ToLower(rest[:1]) + rest[1:]
	}
	switch name {
	case "dict":
		return fn.dict(args)
	case "list", "tuple":
		return fn.heap.newObject(object{items: args}).value()
	}
	if len(args) == 0 {
		return unknown()
	}
	for _, family := range [...]func(*functions, string, []value) (value, bool){
		(*functions).callControl, (*functions).callMap, (*functions).callList, (*functions).callText,
	} {
		if v, ok := family(fn, name, args); ok {
			return v
		}
	}
	for _, arg := range args {
		fn.heap.markPrinted(arg)
	}
	return unknown()
}

func (fn *functions) callControl(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	switch name {
	case "default", "coalesce", "or":
		return fn.heap.unionOf(args), true
	case "ternary":
		return fn.heap.unionOf(args[:len(args)-1]), true
	case "and", "required":
		return last, true
	case "include":
		return fn.runner.includeAny(first, last), true
	case "tpl":
		return fn.runner.tpl(first, last), true
	case "kindIs", "kindOf", "typeIs", "typeIsLike", "typeOf":
		mark(last, polymorphic)
		return unknown(), true
	case "int", "int64", "atoi":
		// The number keeps its position, in case it goes on to until.
		fn.heap.markPrinted(last)
		return append(slices.DeleteFunc(slices.Clone(last), func(t atom) bool { return t.form != formPosition }), atom{}), true
	case "until":
		mark(last, counted|printed)
		return unknown(), true
	case "untilStep":
		if len(args) == 3 && slices.Equal(last, value{{form: formNumber, text: "1"}}) && len(first) == 1 && first[0].exact() {
			mark(args[1], counted)
		}
	case "not", "empty", "len", "all", "any", "eq", "ne", "contains", "deepEqual",
		"sha1sum", "sha256sum", "sha512sum", "adler32sum":
		// Tests and checksums look at a value without giving its keys a meaning.
		return unknown(), true
	}
	return nil, false
}

func (fn *functions) callMap(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	switch name {
	case "index", "get":
		return fn.heap.descend(first, args[1:]), true
	case "hasKey":
		fn.heap.index(first, last)
		return unknown(), true
	case "dig":
		if len(args) < 3 {
			return nil, true
		}
		return fn.heap.union(fn.heap.descend(last, args[:len(args)-2]), args[len(args)-2]), true
	case "pluck":
		return fn.heap.listOf(fn.heap.index(fn.heap.unionOf(args[1:]), first)), true
	case "pick":
		picked := fn.heap.newObject(object{}).value()
		for _, key := range args[1:] {
			fn.mutator.set(picked, key, fn.heap.index(first, key))
		}
		return picked, true
	case "deepCopy":
		return fn.mutator.deepCopy(first, 0), true
	case "omit":
		return fn.mutator.copyOf(first), true
	case "unset":
		dropConstants(first)
		return first, true
	case "set":
		if len(args) == 3 {
			fn.mutator.set(first, args[1], last)
		}
		return first, true
	case "mergeOverwrite":
		dropConstants(first)
		fallthrough
	case "merge":
		fn.mutator.merge(first, fn.heap.unionOf(args[1:]))
		return first, true
	case "keys":
		return value{{form: formKeys, object: fn.heap.newObject(object{base: fn.heap.unionOf(args)})}}, true
	}
	return nil, false
}

func (fn *functions) callList(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	items, exact := exactList(first)
	switch name {
	case "first", "last":
		if !exact || len(items) == 0 {
			return fn.heap.members(first, collection), true
		}
		if name == "first" {
			return items[0], true
		}
		return items[len(items)-1], true
	case "append", "push", "prepend":
		return fn.heap.listOf(fn.heap.union(fn.heap.members(first, collection), last)), true
	case "concat":
		return fn.heap.listOf(fn.heap.members(fn.heap.unionOf(args), collection)), true
	case "rest", "initial", "reverse", "uniq", "compact", "without", "slice", "sortAlpha", "toStrings", "values":
		return fn.heap.listOf(fn.heap.members(first, collection)), true
	case "has":
		for _, t := range last {
			if t.form == formKeys {
				fn.heap.index(t.object.base, first)
			}
		}
		return unknown(), true
	case "chunk":
		return fn.heap.listOf(last), true
	}
	return nil, false
}

func (fn *functions) callText(name string, args []value) (value, bool) {
	first, last := args[0], args[len(args)-1]
	switch name {
	case "toYaml", "toYamlPretty", "toJson", "toPrettyJson", "toRawJson", "toToml":
		return value{{form: formEncoded, object: fn.heap.newObject(object{base: first})}}, true
	case "fromYaml", "fromYamlArray", "fromJson", "fromJsonArray", "fromToml":
		return fn.decode(first), true
	case "indent", "nindent", "trim", "toString":
		return last, true
	case "print":
		return fn.format(strings.Repeat("%v", len(args)), args), true
	case "printf":
		if len(first) == 1 && first[0].form == formText {
			return fn.format(first[0].text, args[1:]), true
		}
	case "splitList", "split":
		if len(first) == 1 && first[0].exact() {
			return fn.split(last, first[0].text), true
		}
	}
	return nil, false
}

func (fn *functions) dict(args []value) value {
	o := fn.heap.newObject(object{fields: make(map[string]value, len(args)/2)})
	for i := 0; i+1 < len(args); i += 2 {
		key, v := args[i], args[i+1]
		fn.mutator.set(o.value(), key, v)
		if len(key) == 1 && key[0].exact() && len(v) == 1 && (v[0].exact() && v[0].text != "" || v[0].isContext()) {
			o.constant = append(o.constant, key[0].text)
		}
	}
	return o.value()
}

func (fn *functions) decode(v value) value {
	var decoded value
	for _, t := range v {
		switch t.form {
		case formEncoded:
			decoded = fn.heap.union(decoded, t.object.base)
		case formPosition:
			decoded = fn.heap.union(decoded, value{t})
		default:
			decoded = fn.heap.union(decoded, unknown())
		}
	}
	return fn.mutator.deepCopy(decoded, 0)
}

var verb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]`)

// format returns the strings that printf may produce, since they may be keys or the
// names of templates and files.
func (fn *functions) format(format string, args []value) value {
	const maxStrings = 32
	for _, arg := range args {
		fn.heap.markPrinted(arg)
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
				next = fn.heap.union(next, text(r.text+format[end:at[0]]+t.text))
			}
		}
		results, end = next, at[1]
	}
	for i := range results {
		results[i].text += format[end:]
	}
	return results
}

func (fn *functions) split(v value, separator string) (lists value) {
	fn.heap.markPrinted(v)
	for _, t := range v {
		if t.form != formText || len(t.text) > maxKeyLength {
			lists = fn.heap.union(lists, unknown())
			continue
		}
		var items []value
		for part := range strings.SplitSeq(t.text, separator) {
			items = append(items, text(part))
		}
		lists = fn.heap.union(lists, fn.heap.newObject(object{items: items}).value())
	}
	return lists
}

// matches reports whether s fits a pattern whose gaps stand for any text.
func matches(pattern, s string) bool {
	parts := strings.Split(pattern, gap)
	s, ok := strings.CutPrefix(s, parts[0])
	if len(parts) == 1 {
		return ok && s == ""
	}
	return ok && strings.HasSuffix(s, parts[len(parts)-1]) &&
		!slices.ContainsFunc(parts[1:], func(part string) bool { return !strings.Contains(s, part) })
}
