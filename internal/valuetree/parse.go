package valuetree

import (
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v2"
)

var errRepeated = errors.New("a key may be repeated")

// Parse returns each document of text as Helm would read it alone: YAML 1.1,
// with string keys and float64 numbers. An empty document is nil. A repeated
// key is an error. Errors are of type *Remark, or several of them joined.
func Parse(text string) ([]any, error) {
	if len(text) > MaxSize {
		return nil, TooLarge()
	}
	docs, err := decode(text, true)
	if !errors.Is(err, errRepeated) {
		return docs, err
	}
	// The strict decoder names one line of the two, and also takes an override
	// of a merged key for a repeat. Only now is a second parse worth its cost.
	if docs, err = decode(text, false); err != nil {
		return nil, err
	}
	var errs []error
	for _, repeat := range NewOutline(text).Repeats() {
		errs = append(errs, &repeat)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return docs, nil
}

func decode(text string, strict bool) (docs []any, err error) {
	defer func() {
		if recover() != nil {
			docs, err = nil, &Remark{Message: "the YAML parser failed on this text"}
		}
	}()
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.SetStrict(strict)
	c := converter{strict: strict}
	for {
		var raw any
		var repeated *yaml.TypeError
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return docs, nil
		case strict && errors.As(err, &repeated):
			return nil, errRepeated
		case err != nil:
			return nil, syntaxError(text, err)
		}
		doc, err := c.convert(raw, 0, 0)
		if err != nil {
			if remark, ok := errors.AsType[*Remark](err); ok && remark.Path != "" {
				remark.Line = NewOutline(text).LineIn(len(docs), remark.Path)
			}
			return nil, err
		}
		docs = append(docs, doc)
	}
}

// A converter has the effect of Helm's round trip through JSON, without its cost.
type converter struct {
	Budget
	strict bool
	keys   []string
}

func (c *converter) convert(raw any, keySize, depth int) (any, error) {
	text, _ := raw.(string)
	if err := c.Spend(keySize+len(text), depth); err != nil {
		return nil, err
	}
	switch node := raw.(type) {
	case map[any]any:
		return c.convertMap(node, depth)
	case []any:
		for i, item := range node {
			var err error
			if node[i], err = c.enter(strconv.Itoa(i), 0, item, depth); err != nil {
				return nil, err
			}
		}
	case string:
		if !utf8.ValidString(node) {
			return string([]rune(node)), nil
		}
	case int:
		return float64(node), nil
	case int64:
		return float64(node), nil
	case uint64:
		return float64(node), nil
	case float64:
		if math.IsNaN(node) || math.IsInf(node, 0) {
			return nil, c.fault("is not a finite number; quote it if it is text")
		}
	case time.Time:
		return node.Format(time.RFC3339Nano), nil
	}
	return raw, nil
}

func (c *converter) convertMap(node map[any]any, depth int) (any, error) {
	out := make(map[string]any, len(node))
	for rawKey, item := range node {
		key, ok := keyText(rawKey)
		if !ok {
			return nil, c.fault("has a key that Helm cannot read, such as null or ~; quote the key")
		}
		if _, seen := out[key]; seen && c.strict {
			return nil, errRepeated
		}
		var err error
		if out[key], err = c.enter(key, len(key), item, depth); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (c *converter) enter(key string, keySize int, item any, depth int) (any, error) {
	c.keys = append(c.keys[:depth], key)
	value, err := c.convert(item, keySize, depth+1)
	c.keys = c.keys[:depth]
	return value, err
}

func (c *converter) fault(message string) error {
	return &Remark{Path: Pointer(c.keys...), Message: message}
}

// keyText is the string that Helm makes of a decoded key.
func keyText(key any) (string, bool) {
	switch k := key.(type) {
	case string:
		if !utf8.ValidString(k) {
			return string([]rune(k)), true
		}
		return k, true
	case bool:
		return strconv.FormatBool(k), true
	case int:
		return strconv.Itoa(k), true
	case int64:
		return strconv.FormatInt(k, 10), true
	case float64:
		text := strconv.FormatFloat(k, 'g', -1, 32)
		return strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan").Replace(text), true
	}
	return "", false
}
