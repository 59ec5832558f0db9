package render

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
)

const goString = `"(?:[^"\\]|\\.)*"`

var (
	// tpl quotes the text that it was given, and its parser quotes pieces of it.
	tplParse   = regexp.MustCompile(`(?s)cannot parse template ` + goString + `(?:: template: [^:]*:(\d+))?.*`)
	tplExecute = regexp.MustCompile(`error during tpl function execution for ` + goString + `: `)
	tplAction  = regexp.MustCompile(`executing "gotpl" at <.*?>: `)
	literal    = regexp.MustCompile(goString + "|`[^`]*`")
	// A frame is the chart's own text, which says where the error is.
	frame = regexp.MustCompile(`(?:template: \S+ |\S+:\d+\n  )executing ` + goString + ` at |(?:execution|parse) error (?:at|in) \(\S+\): `)
)

const (
	maxErrorSize = 4096
	// minSecretSize spares text too short to be told from the words around it.
	minSecretSize = 3
)

// A redactor keeps values out of a template's error. Any value might be a
// secret, so each is replaced by its name.
type redactor map[string]string

func (r redactor) addValues(user *values.Values) {
	valuetree.Walk(user.Map(), "", func(path string, leaf any) {
		if keys := valuetree.Keys(path); user.Fragment(path) {
			r.add(keys[len(keys)-1], redact.Mask)
			path = valuetree.Child(valuetree.Parent(path), redact.Mask)
		}
		name := "[value of " + path + "]"
		switch v := leaf.(type) {
		case string:
			r.add(v, name)
		case float64:
			r.add(fmt.Sprint(v), name)
			r.add(strconv.FormatFloat(v, 'f', -1, 64), name)
		case int64:
			r.add(fmt.Sprint(v), name)
		}
	})
}

func (r redactor) addSecrets(l *lookups) {
	for q, objects := range l.answers {
		if q.kind.Kind != "Secret" {
			continue
		}
		for _, secret := range objects {
			name := "[data of " + bundle.KeyOf(secret).String() + "]"
			valuetree.Walk(secret.Object["data"], "", func(_ string, leaf any) { r.add(fmt.Sprint(leaf), name) })
			// kubectl keeps a copy of the data in an annotation.
			r.add(secret.GetAnnotations()["kubectl.kubernetes.io/last-applied-configuration"], name)
		}
	}
}

// add covers the forms in which templates commonly print text.
func (r redactor) add(text, name string) {
	if len(text) < minSecretSize {
		return
	}
	beforeCut, _, _ := strings.Cut(text, " template:") // where Helm 4 ends a message
	forms := []string{text, beforeCut, base64.StdEncoding.EncodeToString([]byte(text))}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		forms = append(forms, string(decoded))
	}
	for _, form := range forms {
		quoted := strconv.Quote(form)
		asJSON, _ := json.Marshal(form)
		for _, s := range append(strings.Split(form, "\n"), form, quoted[1:len(quoted)-1], string(asJSON[1:len(asJSON)-1])) {
			if s = strings.TrimSpace(s); len(s) >= minSecretSize && r[s] == "" {
				r[s] = name
			}
		}
	}
}

// clean returns what may be shown of an error of c's templates.
func (r redactor) clean(message string, c *charttree.Chart) string {
	message = tplParse.ReplaceAllStringFunc(message, func(s string) string {
		return "its text is not a valid template at line " + cmp.Or(tplParse.FindStringSubmatch(s)[1], "1")
	})
	message = tplExecute.ReplaceAllString(message, "")
	message = tplAction.ReplaceAllStringFunc(message, func(s string) string {
		const prefix = `executing "gotpl"`
		return prefix + literal.ReplaceAllString(s[len(prefix):], `"…"`)
	})

	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, text := range slices.SortedFunc(maps.Keys(r), longestFirst) {
		// Masking a word of the chart's own message would garble it, and give the value away.
		if strings.Contains(message, text) && !inTemplates(c, text) {
			pairs = append(pairs, text, r[text])
		}
	}
	named, encoded := strings.NewReplacer(pairs...), redact.Exactly(maps.Keys(r))
	mask := func(s string) string { return encoded.ReplaceEncoded(named.Replace(s)) }

	var b strings.Builder
	end := 0
	for _, at := range frame.FindAllStringIndex(message, -1) {
		b.WriteString(mask(message[end:at[0]]) + message[at[0]:at[1]])
		end = at[1]
	}
	b.WriteString(mask(message[end:]))
	return elide(printable.Text(b.String()))
}

func inTemplates(c *charttree.Chart, text string) bool {
	return slices.ContainsFunc(c.Templates, func(f *charttree.File) bool { return strings.Contains(string(f.Data), text) }) ||
		slices.ContainsFunc(c.Dependencies(), func(sub *charttree.Chart) bool { return inTemplates(sub, text) })
}

// elide shortens the middle, since a chain of includes ends with its cause.
func elide(message string) string {
	if len(message) <= maxErrorSize {
		return message
	}
	return strings.ToValidUTF8(message[:maxErrorSize/2]+" … "+message[len(message)-maxErrorSize/2:], "")
}
