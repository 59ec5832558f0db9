package values

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// MaxSize is the most bytes that one layer may have.
const MaxSize = valuetree.MaxSize

// A Layer is one source of values. It is immutable, and can be merged any
// number of times from any goroutine. [Merge] refuses the zero Layer.
type Layer struct {
	name string
	// load is a function, so no reflective printer can reach the content.
	load func(context.Context) ([]*part, error)
}

// String returns the layer's name.
func (l Layer) String() string { return printable.Line(l.name) }

// LogValue implements [slog.LogValuer].
func (l Layer) LogValue() slog.Value { return slog.StringValue(l.String()) }

// A part is what one named text or object contributes. It is immutable.
type part struct {
	name string
	// trees are laid over the values in order.
	trees []map[string]any
	// set, if not nil, edits the values in place instead, and trees only
	// says which keys it names.
	set func(map[string]any) error
	// expr is the text of set.
	expr string
	// outline is nil unless the part is YAML, whose root then lies at target.
	outline func() *valuetree.Outline
	target  string
}

// fixed returns a layer whose content cannot change, and so is read only once.
func fixed(name string, read func() (*part, error)) Layer {
	read = sync.OnceValues(read)
	return Layer{name: name, load: func(context.Context) ([]*part, error) {
		p, err := read()
		return []*part{p}, err
	}}
}

// YAML returns a layer of YAML or JSON text, which it copies. Messages refer to
// the layer by name. Several documents are merged in order, and a key that a map
// has twice is an error.
func YAML(name string, data []byte) Layer {
	text := string(data[:min(len(data), valuetree.MaxSize+1)])
	return fixed(name, func() (*part, error) { return parseYAML(name, text, "") })
}

// File returns a layer like [YAML] that reads path on every merge.
func File(path string) Layer {
	return Layer{name: path, load: func(context.Context) ([]*part, error) {
		data, err := readFile(path)
		if err != nil {
			return nil, &readError{layer: path, missing: errors.Is(err, fs.ErrNotExist), cause: err}
		}
		p, err := parseYAML(path, string(data), "")
		return []*part{p}, err
	}}
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, valuetree.MaxSize+1))
}

func parseYAML(name, text, target string) (*part, error) {
	text = valuetree.RespellJSON(text)
	docs, err := valuetree.Parse(text)
	if err != nil {
		return nil, attribute(name, target, err)
	}
	p := &part{name: name, target: target}
	p.outline = sync.OnceValue(func() *valuetree.Outline { return valuetree.NewOutline(text) })
	for i, doc := range docs {
		if doc == nil {
			continue
		}
		tree, ok := place(doc, target).(map[string]any)
		if !ok {
			return nil, &Problem{
				Origin:  Origin{Layer: name, Line: p.outline().LineIn(i, "")},
				Message: `values must be a map of "key: value" lines, not ` + valuetree.Kind(doc),
			}
		}
		p.trees = append(p.trees, tree)
	}
	return p, nil
}

// place returns value nested at the pointer target.
func place(value any, target string) any {
	for _, key := range slices.Backward(valuetree.Keys(target)) {
		value = map[string]any{key: value}
	}
	return value
}
