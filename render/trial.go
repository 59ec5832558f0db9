package render

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/apilist"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/probe"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
)

// A pass is the outcome of one run of the engine.
type pass struct {
	files map[string]string
	// err is a template's failure.
	err error
}

// probe scans the chart's templates, and rewrites them if a trial pass is certain.
func (in *input) probe(ctx context.Context) (*probe.Probe, error) {
	type key struct{}
	return helmchart.Memo(ctx, in.chart, key{}, func() (_ *probe.Probe, err error) {
		defer recoverTo(&err)
		p := probe.Scan(in.chart.Shared())
		if p.Varies || p.Asks {
			p.Rewrite(in.chart.Shared().Skeleton(), p.Asks)
		}
		return p, nil
	})
}

// executeTwice returns the output, from a pass in which templates see exactly
// what Helm shows them. A trial pass comes first: it keeps the render within the
// limits, and finds the APIs that the chart asks about. It is returned if the
// chart has functions that could make it differ.
func (r *run) executeTwice(ctx context.Context) (map[string]string, *pass, error) {
	p, err := r.probe(ctx)
	if err != nil {
		return nil, nil, err
	}
	var trial *pass
	if p.Varies || p.Asks || p.Counts && hasLargeNumber(r.resolved.Values) {
		if trial, err = r.trial(ctx, p); err != nil {
			return nil, nil, err
		}
	}
	files, err := r.execute(ctx)
	if err != nil && !errors.Is(err, bundle.ErrInvalid) {
		return nil, nil, err
	}
	if err == nil && p.Asks && (trial.err != nil || !p.Varies && !maps.Equal(files, trial.files)) {
		r.apis.ask(apilist.Whole) // the trial went another way, and may have missed a question
	}
	// A template may have failed only for want of an API that did not answer.
	if err := cmp.Or(r.apis.checkAnswered(), err); err != nil || !p.Varies {
		return files, nil, err
	}
	return files, trial, nil
}

// trial runs the rewritten templates. If the chart uses the recorder of APIs as
// a list, it runs them again with the real list.
func (r *run) trial(ctx context.Context, p *probe.Probe) (*pass, error) {
	first, err := r.executeMetered(ctx, p, p.Asks)
	if err != nil || !p.Asks || first.err == nil && !r.apis.readWhole() {
		return first, err
	}
	second, err := r.executeMetered(ctx, p, false)
	if err == nil && first.err != nil && (second.err == nil || withoutColumns(first.err) != withoutColumns(second.err)) {
		r.apis.ask(apilist.Whole)
	}
	return second, err
}

var column = regexp.MustCompile(`(:\d+):\d+`)

// withoutColumns hides the one difference that recording makes to an error.
func withoutColumns(err error) string { return column.ReplaceAllString(err.Error(), "$1") }

func (r *run) executeMetered(ctx context.Context, p *probe.Probe, recording bool) (*pass, error) {
	in, err := r.engineInput()
	if err != nil {
		return nil, err
	}
	meter := probe.NewMeter(ctx, r.lookups.call, recording)
	p.Rewrite(in.Chart, recording)
	if in.Clients = meter; recording {
		in.Recorder = r.apis.ask
	}
	files, err := r.runEngine(ctx, in)
	switch {
	case meter.Exceeded() != nil:
		return nil, r.limitError(meter.Exceeded())
	case errors.Is(err, errOutputSize), err != nil && !errors.Is(err, bundle.ErrInvalid):
		return nil, err
	}
	return &pass{files, err}, nil
}

// limitError names the values that may be to blame.
func (r *run) limitError(limit *probe.LimitError) error {
	var paths []string
	valuetree.Walk(r.resolved.Values, "", func(path string, value any) {
		n := valuetree.Number(value)
		text, _ := value.(string)
		// A template often adds one to a count.
		near := func(count int) bool { return math.Abs(n) > smallNumber && math.Abs(float64(count)-n) <= 1 }
		if slices.ContainsFunc(limit.Counts, near) || strings.Contains(text, "{{") && strings.Contains(limit.Text, text) {
			paths = append(paths, path)
		}
	})
	if len(paths) == 0 {
		return invalid.Errorf("the render is past a limit: %s", limit.Reason)
	}
	return invalid.Errorf("the render is past a limit: %s; see the value of %s", limit.Reason, printable.Line(r.locate(paths)))
}

// smallNumber is the largest count that needs no trial pass by itself.
const smallNumber = 1000

func hasLargeNumber(values map[string]any) (found bool) {
	valuetree.Walk(values, "", func(_ string, value any) { found = found || math.Abs(valuetree.Number(value)) > smallNumber })
	return found
}
