package values

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// Values are merged layers, without any chart's defaults. They are immutable,
// safe for concurrent use, and print without their content. A nil or zero
// Values is empty.
type Values struct {
	// content is a function, so no reflective printer can reach the secrets in it.
	content func() *content
}

type content struct {
	tree     map[string]any
	parts    []*part
	digest   func() string
	warnings func() []Problem
}

// Merge reads the layers and lays each over those before it. It reports the
// faults of every layer at once, and then returns no values at all. If some
// layer could not be read, only that is reported, so that the error does not
// wrap [ErrInvalid] while a retry is called for.
func Merge(ctx context.Context, layers ...Layer) (*Values, error) {
	parts, err := load(ctx, layers)
	if err != nil {
		return nil, err
	}
	tree, sharesLists := map[string]any{}, false
	for _, p := range parts {
		if p.set == nil {
			for _, upper := range p.trees {
				valuetree.Overlay(tree, upper)
			}
			sharesLists = true
			continue
		}
		if sharesLists {
			tree, sharesLists = valuetree.Clone(tree), false
		}
		if err := p.set(tree); err != nil {
			return nil, err
		}
	}
	if err := valuetree.CheckLimits(tree); err != nil {
		return nil, attribute("the merged layers", "", err)
	}
	c := newContent(tree, parts)
	return &Values{content: func() *content { return c }}, nil
}

func load(ctx context.Context, layers []Layer) ([]*part, error) {
	var parts []*part
	var faults, failures []error
	for i, layer := range layers {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if layer.load == nil {
			faults = append(faults, invalid(fmt.Sprintf("layer %d", i+1), "it is the zero Layer"))
			continue
		}
		switch loaded, err := layer.load(ctx); {
		case err == nil:
			parts = append(parts, loaded...)
		case errors.Is(err, ErrInvalid):
			faults = append(faults, err)
		default:
			failures = append(failures, err)
		}
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	return parts, errors.Join(faults...)
}

func newContent(tree map[string]any, parts []*part) *content {
	c := &content{tree: tree, parts: parts}
	c.digest = sync.OnceValue(func() string { return digestOf(tree) })
	c.warnings = sync.OnceValue(c.findWarnings)
	return c
}

func (v *Values) get() *content {
	if v == nil || v.content == nil {
		return newContent(nil, nil)
	}
	return v.content()
}

// Map returns a copy of the values, never nil. It holds only map[string]any,
// []any, string, bool, float64, int64 and nil.
func (v *Values) Map() map[string]any { return valuetree.Clone(v.get().tree) }

// Digest returns a SHA-256 digest of the merged values that is the same in
// every version of this library. Layers, key order and comments do not affect
// it. The type of a number does, because templates can tell 1 from 1.0.
//
// It is not salted, so someone who knows every value except a weak password can
// test guesses against it.
func (v *Values) Digest() string { return v.get().digest() }

// Origin returns the layer and line that set the value at a JSON Pointer, or
// false if there is no such value. For a map that several layers add to, it is
// the last of them.
func (v *Values) Origin(pointer string) (Origin, bool) {
	c := v.get()
	p := c.setter(pointer)
	if p == nil {
		return Origin{}, false
	}
	origin := Origin{Layer: p.name}
	if p.outline != nil && valuetree.Within(pointer, p.target) {
		origin.Line = p.outline().Line(strings.TrimPrefix(pointer, p.target))
	}
	return origin, true
}

// Blank reports whether the value at a JSON Pointer is null only because
// nothing was written after its key, as when all beneath it is commented out.
func (v *Values) Blank(pointer string) bool {
	p := v.get().setter(pointer)
	return p != nil && p.outline != nil && valuetree.Within(pointer, p.target) &&
		p.outline().Blank(strings.TrimPrefix(pointer, p.target))
}

func (c *content) setter(pointer string) *part {
	merged, ok := valuetree.Lookup(c.tree, pointer)
	if !ok {
		return nil
	}
	for _, p := range slices.Backward(c.parts) {
		for _, tree := range p.trees {
			// "a[2]=x" pads a list with nulls, but leaves the items that exist alone.
			if own, ok := valuetree.Lookup(tree, pointer); ok && (own != nil || merged == nil) {
				return p
			}
		}
	}
	return nil
}

// Warnings returns the places where Helm does not read YAML as it was written:
// a key such as "on" that becomes "true", or a number that loses digits.
// What a later layer replaces is left out. Package schema reports these too.
func (v *Values) Warnings() []Problem { return slices.Clone(v.get().warnings()) }

func (c *content) findWarnings() []Problem {
	var warnings []Problem
	for _, p := range c.parts {
		if p.outline == nil {
			continue
		}
		for _, surprise := range p.outline().Surprises() {
			if c.setter(p.target+surprise.Path) == p {
				warnings = append(warnings, problemOf(p.name, p.target, surprise))
			}
		}
	}
	return warnings
}

// String names the layers.
func (v *Values) String() string {
	var names []string
	for _, p := range v.get().parts {
		names = append(names, Origin{Layer: p.name}.String())
	}
	if len(names) == 0 {
		return "no values"
	}
	return "values from " + strings.Join(names, ", ")
}

// LogValue implements [slog.LogValuer].
func (v *Values) LogValue() slog.Value { return slog.StringValue(v.String()) }
