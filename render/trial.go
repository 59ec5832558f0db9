package render

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/safehelm/safehelm/internal/apilist"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/probe"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
)

// A pass is the outcome of a trial pass.
type pass struct {
	files map[string]string
	// err is a template's failure.
	err error
	// varied says that another pass may give other files.
	varied bool
}

func (in *input) probe(ctx context.Context) (*probe.Probe, error) {
	type key struct{}
	return helmchart.Memo(ctx, in.chart, key{}, func() (*probe.Probe, error) {
		files, err := in.chart.Templates(ctx)
		return probe.New(files), err
	})
}

// executeTwice returns the output, from Helm's own engine. A trial pass comes
// first: it keeps the render within the limits, and finds the APIs that the chart
// asks about. It is returned if it called a function that could make it differ.
func (r *run) executeTwice(ctx context.Context) (map[string]string, *pass, error) {
	trial, err := r.trial(ctx)
	if err != nil {
		return nil, nil, err
	}
	files, err := r.executeWhileDecoding(ctx, trial.files)
	if err != nil && !errors.Is(err, bundle.ErrInvalid) {
		return nil, nil, err
	}
	if err == nil && (trial.err != nil || !trial.varied && !maps.Equal(files, trial.files)) {
		r.apis.ask(apilist.Whole) // the trial went another way, and may have missed a question
	}
	// A template may have failed only for want of an API that did not answer.
	if err := cmp.Or(r.apis.checkAnswered(), err); err != nil || !trial.varied {
		return files, nil, err
	}
	return files, trial, nil
}

// executeWhileDecoding decodes a trial's output while the engine runs. Most
// documents come out the same, and are then found decoded.
func (r *run) executeWhileDecoding(ctx context.Context, expected map[string]string) (map[string]string, error) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { r.decoder.check(documentsIn(r.engine, expected)) })
	return r.execute(ctx)
}

// trial runs the templates with a recorder for the list of APIs. If the chart
// uses the recorder as a list, it runs them again with the real list.
func (r *run) trial(ctx context.Context) (*pass, error) {
	first, err := r.executeMetered(ctx, r.apis.ask)
	if err != nil || first.err == nil && !r.apis.readWhole() {
		return first, err
	}
	second, err := r.executeMetered(ctx, nil)
	if err == nil && first.err != nil && (second.err == nil || first.err.Error() != second.err.Error()) {
		r.apis.ask(apilist.Whole)
	}
	return second, err
}

func (r *run) executeMetered(ctx context.Context, recorder engine.Recorder) (*pass, error) {
	in, err := r.engineInput()
	if err != nil {
		return nil, err
	}
	in.Recorder = recorder
	p, err := r.probe(ctx)
	if err != nil {
		return nil, err
	}
	trial := p.NewTrial(ctx, r.engine, r.lookups.call)
	files, err := r.runEngine(ctx, trial.Render, in)
	switch {
	case trial.Exceeded() != nil:
		return nil, r.limitError(trial.Exceeded())
	case err != nil && !errors.Is(err, bundle.ErrInvalid):
		return nil, err
	}
	return &pass{files, err, trial.Varied()}, nil
}

// limitError names the values that may be to blame.
func (r *run) limitError(limit *probe.LimitError) error {
	const small = 100 // a smaller number may equal a count by chance
	var paths []string
	valuetree.Walk(r.resolved.Values, "", func(path string, value any) {
		n := valuetree.Number(value)
		text, _ := value.(string)
		// A template often adds one to a count.
		near := func(count int) bool { return math.Abs(n) > small && math.Abs(float64(count)-n) <= 1 }
		if slices.ContainsFunc(limit.Counts, near) || strings.Contains(text, "{{") && strings.Contains(limit.Text, text) {
			paths = append(paths, path)
		}
	})
	message := limit.File + ": the render is past a limit: " + limit.Reason
	if len(paths) > 0 {
		message += "; see the value of " + r.locate(paths)
	}
	return invalid.Errorf("%s", printable.Line(message))
}
