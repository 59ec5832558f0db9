package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/yamlalias"
)

// The limits of one render. docs/render.md states them.
const (
	maxCount     = 1_000_000 // of until, untilStep, seq and the random functions
	maxCompared  = 20_000    // items for uniq, which compares each with all the others
	maxSteps     = 2_000_000 // turns of loops and runs of templates
	maxTplCalls  = 50_000
	maxDepth     = 2_000
	tplDepth     = 20 // what one tpl adds to the depth, since Helm copies every template for it
	maxValueSize = 64 << 20
	maxBuilt     = 512 << 20
	maxRead      = 256 << 20
	maxLookups   = 10_000 // different ones, each of which is a request
	maxKeys      = 300    // keys, certificates and password hashes, which take a tenth of a second each
	// Decoded and compared, the output takes a kilobyte for each value, and more for each document.
	maxValues    = 1_000_000
	maxDocuments = 100_000
)

// A LimitError says that a render would go past a limit.
type LimitError struct {
	Reason string
	// File is the template that was running.
	File string
	// Counts are the numbers, and Text is the text for tpl, that may be to blame.
	// Either may be a secret.
	Counts []int
	Text   string
}

func (e *LimitError) Error() string { return e.Reason }

// A meter counts the work of one pass.
type meter struct {
	ctx context.Context // templates pass none

	steps, depth, tplCalls, built, read, keys int
	// These sum up the output of the files.
	size, values, documents int
	aliased                 float64
	// file is running, as is text if tpl is. Counts are the latest that its functions and loops were given.
	file, text string
	counts     []int
	exceeded   *LimitError
}

// Exceeded returns the limit that stopped the pass, or nil. The engine reduces it to text.
func (m *meter) Exceeded() *LimitError { return m.exceeded }

func (m *meter) exceed(format string, args ...any) error {
	m.exceeded = &LimitError{Reason: fmt.Sprintf(format, args...), File: m.file, Counts: m.counts, Text: m.text}
	return m.exceeded
}

// noteCounts remembers numbers that may be to blame if the file passes a limit later.
func (m *meter) noteCounts(counts ...int) {
	const kept, small = 16, 100
	for _, n := range counts {
		if (n >= small || n <= -small) && !slices.Contains(m.counts, n) {
			m.counts = append(m.counts, n)
		}
	}
	if len(m.counts) > kept { // an inner loop's counts must not displace that of the outer loop
		m.counts = append(m.counts[:kept/2], m.counts[len(m.counts)-kept/2:]...)
	}
}

// step counts a turn of a loop or a run of a template.
func (m *meter) step() (string, error) {
	if m.steps++; m.steps > maxSteps {
		return "", m.exceed("loops and includes run more than %d times", maxSteps)
	}
	return "", m.ctx.Err()
}

func (m *meter) countTpl() error {
	if m.tplCalls++; m.tplCalls > maxTplCalls {
		return m.exceed("tpl is called more than %d times", maxTplCalls)
	}
	return nil
}

func (m *meter) countKeys(n int) error {
	if m.keys += n; m.keys > maxKeys {
		return m.exceed("the templates generate more than %d keys, certificates and password hashes", maxKeys)
	}
	return nil
}

// countRead counts work that builds little, such as a checksum or a search.
func (m *meter) countRead(size int) error {
	if m.read += size; m.read > maxRead {
		return m.exceed("functions read more than %d MiB of text and lists", maxRead>>20)
	}
	return nil
}

// countOutput adds the text of a file to the output.
func (m *meter) countOutput(text string) error {
	m.size += len(text)
	m.values += valuesIn(text)
	m.documents += strings.Count(text, "\n---")
	switch {
	case m.documents > maxDocuments:
		return m.exceed("the output has more than %d documents", maxDocuments)
	case m.values > maxValues:
		return m.exceed("the output has more than %d values", maxValues)
	}
	if err := m.checkSize("the output", float64(m.size)); err != nil {
		return err
	}
	m.aliased += yamlalias.Size(text)
	return m.checkSize("the output, with its YAML aliases expanded,", float64(m.size)+m.aliased)
}

// checkSize takes a float, so that a product cannot overflow.
func (m *meter) checkSize(what string, size float64) error {
	if size > maxValueSize {
		return m.exceed("%s would be larger than %d MiB", what, maxValueSize>>20)
	}
	return nil
}

func (m *meter) checkResult(function string, size float64) error {
	if size <= maxValueSize {
		return nil
	}
	return m.checkSize("the result of "+function, size)
}

// spend counts memory that has been allocated, and that a template could keep.
func (m *meter) spend(size int) error {
	if m.built += size; m.built > maxBuilt {
		return m.exceed("the templates build more than %d MiB of text and lists", maxBuilt>>20)
	}
	return nil
}

// capture returns what a template prints. Depth is what it adds to the nesting.
func (m *meter) capture(name string, depth int, run func(*output) error) (string, error) {
	defer func() { m.depth -= depth }()
	if m.depth += depth; m.depth > maxDepth {
		return "", m.exceed("at %.80q, templates nest more than %d deep, or tpl more than %d, so they may never end", name, maxDepth, maxDepth/tplDepth)
	}
	if _, err := m.step(); err != nil {
		return "", err
	}
	out := output{meter: m}
	err := run(&out)
	if m.exceeded != nil {
		return "", m.exceeded // err repeats the message of each level below
	}
	return out.text.String(), err
}

// An output is the text of one run of a template.
type output struct {
	meter *meter
	text  strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	if err := o.meter.checkSize("the output", float64(o.text.Len()+len(p))); err != nil {
		return 0, err
	}
	if err := o.meter.spend(len(p)); err != nil {
		return 0, err
	}
	o.text.Grow(len(p)) // it doubles, where append would copy large texts more often
	return o.text.Write(p)
}
