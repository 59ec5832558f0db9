// Package redact takes the values of Secrets out of text and errors.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/printable"
)

// Mask stands where a value was. It is not valid base64, so an API server
// refuses it as a Secret's data.
const Mask = "(redacted)"

// shortLine is the length from which a line of a longer value is masked alone.
const shortLine = 12

// dump matches where a server quotes a value in a form that no search finds:
// as a Go value, or as the few bytes around a syntax error.
var dump = regexp.MustCompile(`(&(value\.\w+)?|\[\](byte|uint8))\{.*\}|\.\.\.\|.*\|\.\.\.`)

// Text returns s on one line, with control characters escaped and without the
// values of the Secrets in objs. Other objects, and nil ones, add nothing.
func Text(s string, objs ...*unstructured.Unstructured) string {
	return Collect(objs...).message(s)
}

// IsSecret reports whether obj is a Secret, however malformed.
func IsSecret(obj map[string]any) bool {
	if kind, _ := obj["kind"].(string); !strings.EqualFold(kind, "Secret") {
		return false
	}
	version, _ := obj["apiVersion"].(string)
	group, _, grouped := strings.Cut(version, "/")
	return !grouped || !strings.Contains(group, ".")
}

// EmbedsSecret reports whether a map inside another object is a Secret's
// manifest, and not a mere reference to one.
func EmbedsSecret(m map[string]any) bool {
	return IsSecret(m) && (m["data"] != nil || m["stringData"] != nil)
}

// Collect returns the values of the Secrets that are, or are inside, objs.
func Collect(objs ...*unstructured.Unstructured) *Values {
	v := new(Values)
	for _, secret := range SecretsIn(objs...) {
		v.addSecret(secret.Object)
	}
	return v
}

// SecretsIn returns the Secrets that are, or are inside, objs. Redacting with them
// gives the same result as with objs.
func SecretsIn(objs ...*unstructured.Unstructured) (found []*unstructured.Unstructured) {
	for _, obj := range objs {
		switch {
		case obj == nil:
		case IsSecret(obj.Object):
			found = append(found, obj)
		default:
			found = appendEmbedded(found, obj.Object)
		}
	}
	return found
}

func appendEmbedded(found []*unstructured.Unstructured, value any) []*unstructured.Unstructured {
	switch value := value.(type) {
	case map[string]any:
		if EmbedsSecret(value) {
			return append(found, &unstructured.Unstructured{Object: value})
		}
		for _, member := range value {
			found = appendEmbedded(found, member)
		}
	case []any:
		for _, item := range value {
			found = appendEmbedded(found, item)
		}
	}
	return found
}

func (v *Values) addSecret(secret map[string]any) {
	for field, value := range secret {
		switch field {
		case "apiVersion", "kind", "type", "immutable":
		case "metadata":
			metadata, _ := value.(map[string]any)
			v.addMembers(metadata["data"])
			v.addMembers(metadata["stringData"])
			annotations, _ := metadata["annotations"].(map[string]any)
			for _, annotation := range annotations {
				// Tools keep the manifest that they last applied here.
				var earlier map[string]any
				if text, ok := annotation.(string); ok && json.Unmarshal([]byte(text), &earlier) == nil {
					v.addMembers(earlier["data"])
					v.addMembers(earlier["stringData"])
				}
			}
		default: // data and stringData, or a misspelling of them
			v.addMembers(value)
		}
	}
}

// addMembers adds the values of a map, whose keys are no secret.
func (v *Values) addMembers(data any) {
	members, ok := data.(map[string]any)
	if !ok {
		v.add(data)
	}
	for _, value := range members {
		v.add(value)
	}
}

func (v *Values) add(value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		// YAML reads the unquoted password {abc} as a map with the key abc.
		for key, member := range value {
			v.addText(key)
			v.add(member)
		}
	case []any:
		for _, item := range value {
			v.add(item)
		}
	case string:
		v.addText(value)
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil {
			v.addText(string(plain))
		}
	case int64:
		v.addText(fmt.Sprint(value))
		v.addText(fmt.Sprint(float64(value))) // as it is after a trip through YAML
	case float64:
		v.addText(fmt.Sprint(value))
		v.addText(strconv.FormatFloat(value, 'f', -1, 64))
	default:
		v.addText(fmt.Sprint(value))
	}
}

func (v *Values) addText(s string) {
	if strings.TrimSpace(s) == "" {
		return
	}
	v.insert(base64.StdEncoding.EncodeToString([]byte(s)))
	v.addQuoted(s)
	v.addQuoted(strings.TrimSpace(s))
	for line := range strings.Lines(s) {
		if line = strings.TrimSpace(line); len(line) >= shortLine {
			v.addQuoted(line)
		}
	}
}

// addQuoted adds s as it is, and as Go and JSON quote it, once and twice: a
// message may quote a manifest that holds a quoted manifest.
func (v *Values) addQuoted(s string) {
	v.insert(s)
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }) {
		return
	}
	v.insert(printable.Line(s))
	for _, once := range quotings(s) {
		v.insert(once)
		for _, twice := range quotings(once) {
			v.insert(twice)
		}
	}
}

func quotings(s string) [2]string {
	inGo := strconv.Quote(s)
	inJSON, _ := json.Marshal(s) // a string always marshals
	return [2]string{inGo[1 : len(inGo)-1], string(inJSON[1 : len(inJSON)-1])}
}

func (v *Values) message(s string) string {
	if v.Empty() {
		return printable.Line(s)
	}
	return dump.ReplaceAllLiteralString(printable.Line(v.Replace(s)), Mask)
}
