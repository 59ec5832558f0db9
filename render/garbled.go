package render

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/schema"
)

// garbled matches what Go prints for a missing value or the wrong verb. Helm
// removes "<no value>" from the output, but not once it has been encoded.
var garbled = regexp.MustCompile(`%![a-zA-Z]?\((?:<nil>\)|MISSING\)|NOVERB\)|EXTRA |[\w.]+=)|(?:<|\\u003c)(?:nil|no value)(?:>|\\u003e)`)

// checkGarbled warns of fields that hold such text, or refuses them in strict mode.
func (r *run) checkGarbled(docs []*document, warn *warnings) error {
	var found schema.Findings
	for _, doc := range docs {
		if !mayBeGarbled(doc) {
			continue
		}
		for _, obj := range r.decoder.cache.Peek(doc.YAML)[0].Objects { // sealing reports any error
			eachText(obj, func(path, text string) {
				if mark := r.garbledMark(text); mark != "" && len(found) < maxWarnings {
					found = append(found, schema.Finding{
						Severity: schema.SeverityError, Kind: schema.KindSurprise, Source: doc.Template,
						Message: fmt.Sprintf("%s has %s in its field %s; a value is missing or has the wrong type", bundle.KeyOf(obj), mark, path),
					})
				}
			})
		}
	}
	if r.options.Schema.Strict {
		return invalid.Mark(found.Err())
	}
	for _, f := range found {
		warn.addf("%s: %s", f.Source, f.Message)
	}
	return nil
}

// mayBeGarbled spares most documents from being decoded. Each hint starts with a
// rare byte, which makes the search quick.
func mayBeGarbled(doc *document) bool {
	return strings.HasSuffix(doc.kind, "List") || doc.kind == "Secret" ||
		slices.ContainsFunc([]string{"%!", "<nil", "<no value", `\u003cn`}, func(hint string) bool { return strings.Contains(doc.YAML, hint) })
}

// eachText visits the strings of obj, with a Secret's data decoded. It stops at
// the keys of that data, since anything deeper is part of a malformed value.
func eachText(obj *unstructured.Unstructured, visit func(path, text string)) {
	secret := redact.IsSecret(obj.Object)
	valuetree.Walk(obj.Object, "", func(path string, value any) {
		text, ok := value.(string)
		if !ok || secret && strings.Count(path, "/") > 2 && !valuetree.Within(path, "/metadata") {
			return
		}
		if secret && valuetree.Within(path, "/data") {
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				text = string(decoded)
			}
		}
		visit(path, text)
	})
}

// garbledMark returns the first mark in text that nobody wrote that way. It
// ends before any value that Go printed with it.
func (r *run) garbledMark(text string) string {
	const margin, maxMarks = 8, 100
	for _, at := range garbled.FindAllStringIndex(text, maxMarks) {
		before, after := text[max(at[0]-margin, 0):at[0]], text[at[1]:min(at[1]+margin, len(text))]
		before = before[strings.LastIndexByte(before, '\n')+1:]
		after, _, _ = strings.Cut(after, "\n")
		if mark := text[at[0]:at[1]]; !r.written(before + mark + after) {
			if strings.HasSuffix(mark, "=") || strings.HasSuffix(mark, " ") {
				mark += "…)"
			}
			return mark
		}
	}
	return ""
}

// written reports whether text stands in the chart's files or in the values.
func (r *run) written(text string) (found bool) {
	holds := func(f *charttree.File) bool { return bytes.Contains(f.Data, []byte(text)) }
	for c := range r.resolved.Chart.All {
		if slices.ContainsFunc(c.Templates, holds) || slices.ContainsFunc(c.Files, holds) {
			return true
		}
	}
	valuetree.Walk(r.resolved.Values, "", func(_ string, value any) {
		own, _ := value.(string)
		found = found || strings.Contains(own, text)
	})
	return found
}
