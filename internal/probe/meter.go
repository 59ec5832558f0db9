package probe

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// The limits of one render. docs/render.md states them.
const (
	maxCount     = 1_000_000 // of until, untilStep, seq and the random functions
	maxSteps     = 2_000_000 // turns of loops and runs of templates
	maxTplCalls  = 50_000
	maxDepth     = 2_000
	tplDepth     = 20 // what one tpl adds to the depth, since each copies every template
	maxValueSize = 64 << 20
	maxPrinted   = 256 << 20 // text that passes through include counts again
	itemSize     = 16
)

// A LimitError says that a render would go past a limit.
type LimitError struct {
	Reason string
	// Counts are the arguments of the call that did, and Text is what tpl was
	// last given, if it is to blame. Either may be a secret.
	Counts []int
	Text   string
}

func (e *LimitError) Error() string { return e.Reason }

// A LookupFunc is the template function lookup.
type LookupFunc func(apiVersion, kind, namespace, name string) (map[string]any, error)

// A Meter counts the work of one trial pass, and stops it at a limit or when the
// context ends. Give it to the engine as its clients. Its other exported methods
// are for the rewritten templates.
type Meter struct {
	ctx       context.Context // the engine passes none
	lookup    LookupFunc
	recording bool

	steps, depth, tplCalls, printed int
	lastText                        string
	texts                           map[string]string
	exceeded                        *LimitError
}

// NewMeter returns the meter for templates that were rewritten with the same value of recording.
func NewMeter(ctx context.Context, lookup LookupFunc, recording bool) *Meter {
	return &Meter{ctx: ctx, lookup: lookup, recording: recording, texts: map[string]string{}}
}

// Exceeded returns the limit that stopped the pass, or nil. The engine reduces it to text.
func (m *Meter) Exceeded() *LimitError { return m.exceeded }

func (m *Meter) exceed(counts []int, format string, args ...any) error {
	m.exceeded = &LimitError{Reason: fmt.Sprintf(format, args...), Counts: counts}
	return m.exceeded
}

// Lookup is the chart's own lookup.
func (m *Meter) Lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return m.lookup(apiVersion, kind, namespace, name)
}

// Template rewrites the text that tpl is about to run.
func (m *Meter) Template(text string) (string, error) {
	if m.tplCalls++; m.tplCalls > maxTplCalls {
		return "", m.exceed(nil, "tpl is called more than %d times", maxTplCalls)
	}
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if m.lastText = text; m.texts[text] == "" {
		m.texts[text] = rewriter{recording: m.recording, given: true}.rewrite(text, tplDepth)
	}
	return m.texts[text], m.print(len(m.texts[text]))
}

// Enter starts a template that has size bytes of literal text.
func (m *Meter) Enter(depth, size int) (string, error) {
	if m.depth += depth; m.depth <= maxDepth {
		return m.Step(size)
	}
	err := m.exceed(nil, "templates nest more than %d deep, or tpl more than %d, so they may never end", maxDepth, maxDepth/tplDepth)
	m.exceeded.Text = m.lastText
	return "", err
}

// Leave ends a template.
func (m *Meter) Leave(depth int) string {
	m.depth -= depth
	return ""
}

// Step starts a turn of a loop that has size bytes of literal text.
func (m *Meter) Step(size int) (string, error) {
	if m.steps++; m.steps > maxSteps {
		return "", m.exceed(nil, "loops and includes run more than %d times", maxSteps)
	}
	if err := m.ctx.Err(); err != nil {
		return "", err
	}
	return "", m.print(size)
}

// Printed counts the result of an action. A reflect.Value comes back just as it
// went in, so it prints as it would have.
func (m *Meter) Printed(v reflect.Value) (reflect.Value, error) { return v, m.print(sizeOf(v)) }

// Assigned checks the new value of a variable, which a loop could double each turn.
func (m *Meter) Assigned(v reflect.Value) (reflect.Value, error) {
	return v, m.checkSize("a variable", float64(sizeOf(v)))
}

func (m *Meter) print(size int) error {
	if m.printed += size; m.printed > maxPrinted {
		return m.exceed(nil, "the templates print more than %d MiB", maxPrinted>>20)
	}
	return nil
}

// checkSize takes a float, so that a product cannot overflow.
func (m *Meter) checkSize(what string, size float64, counts ...int) error {
	if size > maxValueSize {
		return m.exceed(counts, "%s would be larger than %d MiB", what, maxValueSize>>20)
	}
	return nil
}

func sizeOf(v reflect.Value) int {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Slice, reflect.Map:
		return v.Len() * itemSize
	default:
		return 0
	}
}

// GetClientFor implements engine.Clients. Every lookup finds the meter.
func (m *Meter) GetClientFor(string, string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return client{meter: m}, false, nil
}

type client struct {
	dynamic.NamespaceableResourceInterface
	meter *Meter
}

func (c client) Get(context.Context, string, metav1.GetOptions, ...string) (*unstructured.Unstructured, error) {
	return &unstructured.Unstructured{Object: map[string]any{"meter": c.meter}}, nil
}
