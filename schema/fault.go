package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// A fault is one way in which values fail a schema. It is worded from the
// schema, never from the validator's message, which may quote the value.
type fault struct {
	// path is relative to the chart's own values.
	path  string
	class faultClass
	// want lists the accepted values, worded to follow "must be".
	want []string
	// text is the whole message if want is empty, and otherwise its end.
	text string
	// unevaluated says that "unevaluatedProperties" refused the key.
	unevaluated bool
}

type faultClass int

const (
	otherFault faultClass = iota
	wrongType
	wrongChoice
	missingKey
	refusedKey
)

func (f fault) expected() string {
	if last := len(f.want) - 1; last > 0 {
		return printable.Clip(strings.Join(f.want[:last], ", ")+" or "+f.want[last], 400)
	}
	return strings.Join(f.want, "")
}

func (f fault) message() string {
	if len(f.want) == 0 {
		return f.text
	}
	return "must be " + f.expected() + f.text
}

// An explainer turns the validator's tree of errors into faults.
type explainer struct {
	*validator
	instance map[string]any
	// everyBranch keeps the faults of all alternatives, not only the closest.
	everyBranch bool
}

// faults returns at least one fault.
func (e explainer) faults(err *jsonschema.ValidationError) []fault {
	s, keyword := e.keywordOf(err)
	if len(err.Causes) == 0 || keyword == "minContains" {
		return e.leaf(err, s, keyword)
	}
	branches := make([][]fault, len(err.Causes))
	for i, cause := range err.Causes {
		branches[i] = e.faults(cause)
	}
	if (keyword == "anyOf" || keyword == "oneOf") && !e.everyBranch {
		return closestBranch(branches, instancePath(err))
	}
	return slices.Concat(branches...)
}

// keywordOf returns the keyword that failed and its subschema, if known.
func (e explainer) keywordOf(err *jsonschema.ValidationError) (*jsonschema.Schema, string) {
	location := err.AbsoluteKeywordLocation
	if err.Message == "" || err.KeywordLocation == "" && len(err.Causes) > 0 {
		return nil, "" // It only groups others.
	}
	if s := e.byLocation[location]; s != nil && s.Always != nil && !*s.Always && len(err.Causes) == 0 {
		return s, "false"
	}
	for owner := valuetree.Parent(location); owner != ""; owner = valuetree.Parent(owner) {
		if s := e.byLocation[owner]; s != nil {
			keyword, _, _ := strings.Cut(location[len(owner)+1:], "/")
			return s, keyword
		}
	}
	return nil, ""
}

func instancePath(err *jsonschema.ValidationError) string {
	path, _ := url.PathUnescape(err.InstanceLocation)
	return path
}

const notAllowed = "is not allowed by the schema"

func (e explainer) leaf(err *jsonschema.ValidationError, s *jsonschema.Schema, keyword string) []fault {
	f := fault{path: instancePath(err), text: "does not meet the schema at " + strings.TrimPrefix(err.AbsoluteKeywordLocation, fileRoot)}
	value, _ := valuetree.Lookup(e.instance, f.path)
	table, _ := value.(map[string]any)
	if faults := keyFaults(s, keyword, table, f.path); len(faults) > 0 {
		return faults
	}
	switch keyword {
	case "false":
		if f.text = notAllowed; strings.HasSuffix(err.KeywordLocation, "/unevaluatedProperties") {
			f.class, f.unevaluated = refusedKey, true
		}
	case "type":
		f.class, f.want, f.text = wrongType, typeNames(s.Types), ", not "+valuetree.Kind(value)
	case "const":
		f.class, f.want, f.text = wrongChoice, literals(s.Constant), ""
	case "enum":
		f.class, f.want, f.text = wrongChoice, literals(s.Enum), ""
	case "oneOf":
		f.text = "matches several alternatives, where the schema allows only one"
	case "not":
		if f.text = "is of a form that the schema forbids"; len(s.Not.Required) > 0 {
			f.text = "must not have " + strings.Join(s.Not.Required, " together with ")
		}
	default:
		if want := bound(s, keyword); want != "" {
			f.want, f.text = []string{want}, ""
		}
	}
	if strings.Contains(err.KeywordLocation+"/", "/propertyNames/") && !strings.Contains(f.path, "/propertyNames") {
		f = fault{path: f.path, class: refusedKey, text: notAllowed + ": its name " + f.message()}
	}
	return []fault{f}
}

// keyFaults splits an error about a whole map into one fault for each key concerned.
func keyFaults(s *jsonschema.Schema, keyword string, table map[string]any, path string) []fault {
	var faults []fault
	require := func(keys []string, text string) {
		for _, key := range keys {
			if _, ok := table[key]; !ok {
				faults = append(faults, fault{path: valuetree.Child(path, key), class: missingKey, text: text})
			}
		}
	}
	switch keyword {
	case "additionalProperties":
		for key := range table {
			if len(named(s, key)) == 0 {
				faults = append(faults, fault{path: valuetree.Child(path, key), class: refusedKey, text: notAllowed})
			}
		}
	case "required":
		require(s.Required, "is required")
	case "dependencies", "dependentRequired":
		for key := range table {
			needs, _ := s.Dependencies[key].([]string)
			require(slices.Concat(needs, s.DependentRequired[key]), "is required when "+key+" is set")
		}
	}
	return faults
}

// bound describes what a limiting keyword, such as "minimum", requires.
func bound(s *jsonschema.Schema, keyword string) string {
	switch keyword {
	case "minimum":
		return "at least " + decimal(s.Minimum)
	case "maximum":
		return "at most " + decimal(s.Maximum)
	case "exclusiveMinimum":
		return "greater than " + decimal(s.ExclusiveMinimum)
	case "exclusiveMaximum":
		return "less than " + decimal(s.ExclusiveMaximum)
	case "multipleOf":
		return "a multiple of " + decimal(s.MultipleOf)
	case "minLength":
		return "a string of at least " + count(s.MinLength, "character")
	case "maxLength":
		return "a string of at most " + count(s.MaxLength, "character")
	case "pattern":
		return "a string that matches " + s.Pattern.String()
	case "format":
		return "in the format " + s.Format
	case "minItems":
		return "a list of at least " + count(s.MinItems, "item")
	case "maxItems":
		return "a list of at most " + count(s.MaxItems, "item")
	case "additionalItems":
		return "a list of at most " + count(len(s.Items.(schemas)), "item")
	case "uniqueItems":
		return "a list without repeated items"
	case "minContains":
		return "a list with at least " + count(s.MinContains, "item") + ` of the form under "contains"`
	case "maxContains":
		return "a list with at most " + count(s.MaxContains, "item") + ` of the form under "contains"`
	case "minProperties":
		return "a map of at least " + count(s.MinProperties, "key")
	case "maxProperties":
		return "a map of at most " + count(s.MaxProperties, "key")
	}
	return ""
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func decimal(r *big.Rat) string {
	f, _ := r.Float64()
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func typeNames(types []string) []string {
	special := map[string]string{"object": "a map", "array": "a list", "integer": "an integer", "null": "null"}
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = cmp.Or(special[t], "a "+t)
	}
	return names
}

func literals(choices []any) []string {
	out := make([]string, len(choices))
	for i, choice := range choices {
		data, _ := json.Marshal(choice)
		out[i] = string(data)
	}
	return out
}
