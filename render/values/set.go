package values

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// Set returns a layer in the syntax of Helm's --set, such as
// "image.tag=v2,hosts[0]=a.example". Whole numbers become int64. Unlike other
// layers it edits the values beneath it, so it can change one item of a list.
// Its name is "--set".
func Set(expr string) Layer { return setLayer("--set", expr, strvals.ParseInto) }

// SetString is like [Set], but every value is a string. Its name is "--set-string".
func SetString(expr string) Layer { return setLayer("--set-string", expr, strvals.ParseIntoString) }

// SetJSON is like [Set], but every value is JSON: `limits={"cpu":1},args=["a"]`.
// As in Helm 4, the expression may also be one JSON object. Its name is "--set-json".
func SetJSON(expr string) Layer {
	if strings.HasPrefix(strings.TrimSpace(expr), "{") && json.Valid([]byte(expr)) {
		return YAML("--set-json", []byte(expr))
	}
	return setLayer("--set-json", expr, strvals.ParseJSON)
}

// SetLiteral sets one key to a string, in which commas and backslashes are
// ordinary characters. Its name is "--set-literal".
func SetLiteral(expr string) Layer { return setLayer("--set-literal", expr, strvals.ParseLiteralInto) }

// SetFile is like [SetString], but each value is a path, and the key gets that
// file's content. It calls read once for each path. Its name is "--set-file".
func SetFile(expr string, read func(path string) ([]byte, error)) Layer {
	const name = "--set-file"
	contents := map[string]string{}
	var unread error
	layer := setLayer(name, expr, func(expr string, values map[string]any) error {
		return strvals.ParseIntoFile(expr, values, func(path []rune) (any, error) { return contents[string(path)], nil })
	})
	if listBytes(expr) <= valuetree.MaxSize {
		_ = strvals.ParseIntoFile(expr, map[string]any{}, func(path []rune) (any, error) { // the layer reports bad syntax
			if _, known := contents[string(path)]; !known && unread == nil {
				data, err := read(string(path))
				if contents[string(path)] = string(data); err == nil && !utf8.Valid(data) {
					err = fmt.Errorf("%s is not UTF-8 text", string(path))
				}
				unread = err
			}
			return "", nil
		})
	}
	if unread != nil {
		return fixed(name, func() (*part, error) { return nil, invalid(name, "%v", unread) })
	}
	return layer
}

func setLayer(name, expr string, parse func(string, map[string]any) error) Layer {
	set := func(values map[string]any) error {
		if err := parse(expr, values); err != nil {
			return invalid(name, "%s", explainSet(expr, err))
		}
		return nil
	}
	return fixed(name, func() (*part, error) {
		if len(expr) > valuetree.MaxSize || listBytes(expr) > valuetree.MaxSize {
			return nil, attribute(name, "", valuetree.TooLarge())
		}
		alone := map[string]any{}
		return &part{name: name, set: set, expr: expr, trees: []map[string]any{alone}}, set(alone)
	})
}

var (
	listIndex = regexp.MustCompile(`\[([+0-9\\]+)\]`)
	quoted    = regexp.MustCompile(` ?"(?:[^"\\]|\\.)*"`)
)

// listBytes bounds the lists that Helm's parser would make, and how deep it
// would recurse: "a[60000]" alone asks for 60,001 items.
func listBytes(expr string) int {
	const perItem, perList = 8, 256
	total := 0
	for _, m := range listIndex.FindAllStringSubmatch(expr, valuetree.MaxSize/perList+1) {
		index, _ := strconv.Atoi(strings.ReplaceAll(m[1], `\`, ""))
		total += perList + perItem*min(index, strvals.MaxIndex)
	}
	return total
}

// explainSet removes quoted text from the parser's error. After an unescaped
// comma, the "key" that it quotes is the rest of a value, which may be secret.
func explainSet(expr string, err error) string {
	message := err.Error()
	switch {
	case strings.Contains(message, "interface conversion"):
		return "it sets a key or an index inside a value that is not a map or a list"
	case !strings.Contains(expr, "="):
		return message
	case strings.Contains(message, "has no value"):
		return `a key has no value; write a comma inside a value as "\,"`
	}
	return quoted.ReplaceAllString(message, "")
}
