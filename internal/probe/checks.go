package probe

import (
	"cmp"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/safehelm/safehelm/internal/yamlalias"
)

// A check refuses a call whose result would be too large, before it is built.
type check func(m *meter, name string, args []reflect.Value) error

// family is the same for a function and its variant that returns an error.
func family(name string) string { return strings.ToLower(strings.TrimPrefix(name, "must")) }

// accountFor returns what counts a function's result.
func accountFor(name string) func(m *meter, name string, result reflect.Value) error {
	size := func(result reflect.Value) float64 { return float64(shallowSize(result)) }
	switch family(name) {
	case "set", "merge", "mergeoverwrite": // they return the map that they were given
		return func(*meter, string, reflect.Value) error { return nil }
	case "deepcopy", "fromyaml", "fromyamlarray", "fromjson", "fromjsonarray", "fromtoml":
		size = func(result reflect.Value) float64 { return deepSize(result) }
	case "randalpha", "randalphanum", "randascii", "randnumeric": // each character is a draw of its own
		size = func(result reflect.Value) float64 { return length(result) * valueSize }
	}
	return func(m *meter, name string, result reflect.Value) error {
		n := size(result)
		return cmp.Or(m.checkResult(name, n), m.spend(int(n)))
	}
}

func checkFor(name string) check {
	switch family(name) {
	case "until", "randalpha", "randalphanum", "randascii", "randnumeric", "randbytes":
		return func(m *meter, name string, args []reflect.Value) error {
			return m.checkCount(name, 0, int(args[0].Int()), 0)
		}
	case "untilstep":
		return func(m *meter, name string, args []reflect.Value) error {
			return m.checkCount(name, int(args[0].Int()), int(args[1].Int()), int(args[2].Int()))
		}
	case "seq":
		return checkSeq
	case "uniq":
		return checkUniq
	case "repeat":
		return counted(func(text string) int { return len(text) })
	case "indent", "nindent":
		return counted(func(text string) int { return strings.Count(text, "\n") + 1 })
	case "has":
		return func(m *meter, _ string, args []reflect.Value) error {
			return m.countRead(items(args[1]) * comparisonSize)
		}
	case "list", "tuple", "append", "push", "prepend", "rest", "initial", "reverse", "without", "compact", "chunk",
		"dict", "set", "merge", "mergeoverwrite", "pick", "omit", "pluck", "values":
		return func(*meter, string, []reflect.Value) error { return nil } // they only copy references
	}
	if estimate := estimateFor(name); estimate != nil {
		return func(m *meter, name string, args []reflect.Value) error { return m.checkResult(name, estimate(args)) }
	}
	return func(m *meter, name string, args []reflect.Value) error {
		const small = 1 << 10 // the limit on steps covers such calls
		size := deepSize(args...)
		if err := m.checkResult(name, size); err != nil || size < small {
			return err
		}
		return m.countRead(int(size))
	}
}

// estimateFor returns what a function's result takes at most, within a small factor.
// It returns nil if that is the size of its arguments.
func estimateFor(name string) func(args []reflect.Value) float64 {
	switch family(name) {
	case "printf":
		return printfSize
	case "replace":
		return func(args []reflect.Value) float64 { return count(args[2], args[0]) * length(args[1]) }
	case "regexreplaceall", "regexreplaceallliteral":
		return func(args []reflect.Value) float64 { // each $ can repeat the whole match
			return matches(args[0], args[1], length(args[2]))*length(args[2]) + count(args[2], reflect.ValueOf("$"))*length(args[1])
		}
	case "regexsplit", "regexfindall":
		return func(args []reflect.Value) float64 { return matches(args[0], args[1], valueSize) * valueSize }
	case "split", "splitlist":
		return func(args []reflect.Value) float64 { return count(args[1], args[0]) * valueSize }
	case "splitn":
		return func(args []reflect.Value) float64 { return count(args[2], args[0]) * valueSize }
	case "join":
		return func(args []reflect.Value) float64 {
			return float64(items(args[1]))*length(args[0]) + deepSize(args[1])
		}
	case "wrapwith":
		return func(args []reflect.Value) float64 {
			return length(args[2]) / float64(max(args[0].Int(), 1)) * length(args[1])
		}
	case "concat", "keys":
		return func(args []reflect.Value) (size float64) {
			for _, item := range args[0].Seq2() {
				size += float64(shallowSize(item))
			}
			return size
		}
	case "fromyaml", "fromyamlarray":
		return func(args []reflect.Value) float64 {
			if size := length(args[0]) * decodedSize; size > maxValueSize {
				return size
			}
			return yamlalias.Size(args[0].String())
		}
	case "fromjson", "fromjsonarray", "fromtoml":
		return func(args []reflect.Value) float64 { return deepSize(args...) * decodedSize }
	}
	return nil
}

func items(list reflect.Value) int { return shallowSize(list) / itemSize }

func length(text reflect.Value) float64 { return float64(text.Len()) }

func count(text, part reflect.Value) float64 {
	return float64(strings.Count(text.String(), part.String()))
}

// matches bounds how often a pattern matches a text. It searches only if a match
// at every byte, each of the given size, would be past the limit.
func matches(pattern, text reflect.Value, size float64) float64 {
	if most := length(text) + 1; most*size <= maxValueSize/2 {
		return most
	}
	re, err := regexp.Compile(pattern.String())
	if err != nil {
		return 0 // the call fails
	}
	if found := len(re.FindAllStringIndex(text.String(), maxCount+1)); found <= maxCount {
		return float64(found)
	}
	return length(text) + 1
}

var printfWidth = regexp.MustCompile(`%[^a-zA-Z%]*?(\d{3,}|\*)`)

// printfSize allows for a format that repeats an argument, or pads each value.
func printfSize(args []reflect.Value) float64 {
	const maxWidth = 1e6 // fmt's own limit
	format, size := args[0].String(), deepSize(args[1])
	if !strings.ContainsAny(format, "0123456789*") {
		return size
	}
	values := 1.0
	for _, arg := range args[1].Seq2() {
		if kind := arg.Elem().Kind(); kind == reflect.Slice || kind == reflect.Map {
			values += deepSize(arg) / valueSize
		}
	}
	size *= float64(1 + min(strings.Count(format, "["), strings.Count(format, "%")))
	for _, match := range printfWidth.FindAllStringSubmatch(format, maxCount) {
		width, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			width = maxWidth
		}
		size += min(width, maxWidth) * values
	}
	return size
}

// counted checks a function that adds to a text in proportion to a count.
func counted(perCount func(text string) int) check {
	return func(m *meter, name string, args []reflect.Value) error {
		n := int(args[0].Int())
		size := float64(n) * float64(perCount(args[1].String()))
		if size > maxValueSize {
			m.counts = []int{n}
		} else {
			m.noteCounts(n)
		}
		return m.checkResult(name, size)
	}
}

// checkCount refuses to count from start to stop if that takes too many steps,
// or if the last step would overflow and so never end. A step of 0 stands for 1 or -1.
func (m *meter) checkCount(name string, start, stop, step int) error {
	m.noteCounts(start, stop)
	from, to, by := float64(start), float64(stop), float64(step)
	if step == 0 {
		by = math.Copysign(1, to-from)
	}
	if count := (to - from) / by; count > maxCount || count >= 0 && math.Abs(to)+math.Abs(by) >= math.MaxInt64 {
		m.counts = []int{start, stop}
		return m.exceed("%s would count past %d", name, maxCount)
	}
	return nil
}

// checkSeq takes END, START END or START STEP END.
func checkSeq(m *meter, name string, args []reflect.Value) error {
	switch n := args[0].Interface().([]int); len(n) {
	case 1:
		return m.checkCount(name, 1, n[0], 0)
	case 2:
		return m.checkCount(name, n[0], n[1], 0)
	case 3:
		return m.checkCount(name, n[0], n[2], n[1])
	}
	return nil
}

func checkUniq(m *meter, name string, args []reflect.Value) error {
	n := items(args[0])
	if n > maxCompared {
		return m.exceed("%s would compare more than %d items", name, maxCompared)
	}
	return m.countRead(n * n / 2)
}
