package probe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
)

var (
	// builtins are those of text/template that build nothing.
	builtins = strings.Fields(`and or not call index len eq ne lt le gt ge`)
	// selectors return a part of an argument, or a small fact about it.
	selectors = strings.Fields(`
		default empty coalesce all any ternary required get dig unset hasKey first last mustFirst mustLast
		slice mustSlice deepEqual kindIs kindOf typeIs typeIsLike typeOf
		contains hasPrefix hasSuffix trunc substr trim trimAll trimPrefix trimSuffix`)
	// varying depend on chance, the clock or the order of a map.
	varying = strings.Fields(`
		randAlpha randAlphaNum randAscii randBytes randInt randNumeric shuffle uuidv4
		bcrypt htpasswd encryptAES genPrivateKey genCA genCAWithKey
		genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey
		now ago date dateInZone date_in_zone durationRound htmlDate htmlDateInZone
		keys values`)
)

// function returns what the trial calls under a name.
func (t *Trial) function(name string) any {
	switch name {
	case stepFunction:
		return t.step
	case printFunction:
		return t.checkPrinted
	case rangeFunction:
		return t.noteRange
	case "include":
		return t.include
	case "tpl":
		return t.tpl
	case "lookup":
		return t.metered(name, t.countedLookup)
	}
	f, known := functions()[name]
	if !known {
		f = func(args ...any) (any, error) {
			if err := t.countRead(engineCallSize); err != nil {
				return nil, err
			}
			return callInEngine(t.engine, name, args)
		}
	}
	if slices.Contains(selectors, name) {
		return f
	}
	return t.metered(name, f)
}

// metered returns f with a check before each call and after it. Most functions
// have no error to return, so it panics, which a template reports as an error.
func (t *Trial) metered(name string, f any) any {
	original, varies := reflect.ValueOf(f), slices.Contains(varying, name)
	before, after := checkFor(name), accountFor(name)
	var call caller = original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	call = t.refusingCycles(name, reusingKeys(name, call))
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		t.varied = t.varied || varies
		if err := cmp.Or(before(&t.meter, name, args), t.countKeys(keyCost(name, args))); err != nil {
			panic(err)
		}
		results := call(args)
		if err := after(&t.meter, name, results[0]); err != nil {
			panic(err)
		}
		return results
	}).Interface()
}

// refusingCycles refuses a call with which text for tpl makes a map hold itself, since
// that overflows the stack of whatever walks the map. Some charts do so with care, and
// the text may use their maps and their templates.
func (t *Trial) refusingCycles(name string, call caller) caller {
	var first int // of the arguments that a new cycle would pass through
	switch family(name) {
	case "set":
		first = 2
	case "merge", "mergeoverwrite":
	default:
		return call
	}
	return func(args []reflect.Value) []reflect.Value {
		if !t.inText || deepSize(args[first:]...) > maxValueSize {
			return call(args)
		}
		results := call(args)
		if err := t.checkResult(name, deepSize(args[first:]...)); err != nil {
			panic(err)
		}
		return results
	}
}

func (t *Trial) countedLookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	if t.lookups[[4]string{apiVersion, kind, namespace, name}] = true; len(t.lookups) > maxLookups {
		return nil, t.exceed("lookup is asked for more than %d different objects", maxLookups)
	}
	return t.lookup(apiVersion, kind, namespace, name)
}

// noteRange returns what a loop ranges over, just as it came.
func (m *meter) noteRange(v reflect.Value) reflect.Value {
	if v.CanInt() {
		m.noteCounts(int(v.Int()))
	}
	return v
}

// checkPrinted returns its argument just as it came, so that it prints as it would have.
func (m *meter) checkPrinted(v reflect.Value) (reflect.Value, error) {
	return v, m.checkSize("a printed value", deepSize(v))
}

// functions are the ones that both Helms have and that charts call often.
var functions = sync.OnceValue(func() map[string]any {
	all := sprig.GenericFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} { // Helm removes or disarms them
		delete(all, name)
	}
	has := all["has"].(func(any, any) bool)
	mustHas := all["mustHas"].(func(any, any) (bool, error))
	maps.Copy(all, map[string]any{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
		"toYaml": toYAML, "required": required,
		"fromYaml": mapFrom(unmarshalYAML), "fromYamlArray": listFrom(unmarshalYAML),
		"fromJson": mapFrom(json.Unmarshal), "fromJsonArray": listFrom(json.Unmarshal),
		// Two renders in a row would agree on the time to the second. This differs in every unit.
		"now":      func() time.Time { return time.Now().Add(9625*time.Hour + time.Minute + time.Second) },
		"bcrypt":   anyHash,
		"htpasswd": func(user, password string) string { return user + ":" + anyHash(password) },
		"has":      func(item, list any) bool { return has(item, recorded(item, list)) },
		"mustHas":  func(item, list any) (bool, error) { return mustHas(item, recorded(item, list)) },
	})
	return all
})

// recorded turns the recorder of APIs into a list that gives its answer about item.
func recorded(item, list any) any {
	ask, isRecorder := list.(engine.Recorder)
	if !isRecorder {
		return list
	}
	if api, ok := item.(string); ok && ask(api) {
		return []string{api}
	}
	return []string{}
}

func required(message string, value any) (any, error) {
	if value == nil || value == "" {
		return nil, errors.New(message)
	}
	return value, nil
}

// toYAML gives no text for a value that it cannot encode, as in Helm.
func toYAML(value any) string {
	data, _ := yaml.Marshal(value)
	return strings.TrimSuffix(string(data), "\n")
}

func unmarshalYAML(data []byte, into any) error { return yaml.Unmarshal(data, into) }

// mapFrom and listFrom put an error into the result, as Helm does.
func mapFrom(unmarshal func([]byte, any) error) func(string) map[string]any {
	return func(text string) map[string]any {
		fields := map[string]any{}
		if err := unmarshal([]byte(text), &fields); err != nil {
			fields["Error"] = err.Error()
		}
		return fields
	}
}

func listFrom(unmarshal func([]byte, any) error) func(string) []any {
	return func(text string) []any {
		items := []any{}
		if err := unmarshal([]byte(text), &items); err != nil {
			return []any{err.Error()}
		}
		return items
	}
}

// callInEngine has the engine render a template of one call. That is slow, but it
// serves for the rare functions, and for any that a later Helm adds.
func callInEngine(e engine.Engine, name string, args []any) (any, error) {
	values := map[string]any{}
	var call strings.Builder
	for i, arg := range args {
		values[fmt.Sprint("arg", i)] = arg
		fmt.Fprint(&call, " .Values.arg", i)
	}
	file := &charttree.File{Name: "templates/call", Data: fmt.Appendf(nil, `{{ $_ := set .Values "result" (%s%s) }}`, name, &call)}
	chart := &charttree.Chart{Metadata: &charttree.Metadata{Name: "trial"}, Templates: []*charttree.File{file}}
	_, err := e.Render(engine.Input{Chart: chart, Values: values})
	return values["result"], err
}
