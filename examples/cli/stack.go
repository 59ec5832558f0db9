package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/stack"
	"github.com/safehelm/safehelm/render/values"
)

// A stackEntry is one release in the file of --stack.
type stackEntry struct {
	Name      string   `yaml:"name"`
	Namespace string   `yaml:"namespace"`
	Chart     string   `yaml:"chart"`
	Repo      string   `yaml:"repo"`
	Version   string   `yaml:"version"`
	Values    []string `yaml:"values"`
	Needs     []string `yaml:"needs"`
	Approve   string   `yaml:"approve"`
}

// A stackFile is the file of --stack.
type stackFile struct {
	Releases []stackEntry `yaml:"releases"`
}

// parseStack keeps each value as it is written, so version 1.10 is not read as 1.1.
func parseStack(data []byte) (file stackFile, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	for {
		var document stackFile
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return file, nil
		case err != nil:
			return file, err
		case len(file.Releases) == 0:
			file = document
		case len(document.Releases) > 0:
			return file, errors.New("it has several YAML documents; put all releases in one list")
		}
	}
}

// readStack returns the file's releases with no source yet, and their entries with paths resolved.
func (a *app) readStack(ctx context.Context, path string) ([]stack.Release, []stackEntry, error) {
	data, err := a.read(path, values.MaxSize)
	if err != nil {
		return nil, nil, err
	}
	file, err := parseStack(data)
	if err != nil {
		// The reader of values names the cause of a syntax error, such as a tab.
		_, syntax := values.Merge(ctx, values.YAML(path, data))
		return nil, nil, badInput{cmp.Or(syntax, fmt.Errorf("%s: %w", path, err))}
	}
	beside := func(name string) string {
		if name == "" || filepath.IsAbs(name) || strings.Contains(name, "://") {
			return name
		}
		return filepath.Join(filepath.Dir(path), name)
	}
	releases := make([]stack.Release, len(file.Releases))
	for i := range file.Releases {
		e := &file.Releases[i]
		if e.Repo == "" {
			e.Chart = beside(e.Chart)
		}
		for j, name := range e.Values {
			e.Values[j] = beside(name)
		}
		releases[i] = stack.Release{Release: deploy.Release{Name: e.Name, Namespace: cmp.Or(e.Namespace, a.id("").Namespace), Approval: e.Approve}, Needs: e.Needs}
	}
	_, err = stack.New(releases...) // before any chart is fetched
	return releases, file.Releases, err
}

func (a *app) applyStack(cmd *cobra.Command, flags *applyFlags) error {
	releases, entries, err := a.readStack(cmd.Context(), flags.stack)
	for i := 0; err == nil && i < len(releases); i++ {
		err = a.loadRelease(cmd, flags, entries[i], &releases[i].Release)
	}
	if err != nil {
		return a.conclude(deploy.Result{}, err, flags.dryRun)
	}
	begun := false
	return a.runStack(cmd.Context(), flags.dryRun, func(ctx context.Context, d *deploy.Deployer) (stack.Result, error) {
		for i := 0; !begun && i < len(releases); i++ {
			releases[i].Release = retrying(ctx, d, releases[i].Release)
		}
		begun = true
		s, err := stack.New(releases...)
		if err != nil {
			return stack.Result{}, err
		} else if flags.dryRun {
			return planStack(ctx, d, s, releases)
		}
		return s.Reconcile(ctx, d)
	})
}

// planStack plans a stack, and mentions the drift of each release that has nothing to do.
func planStack(ctx context.Context, d *deploy.Deployer, s *stack.Stack, releases []stack.Release) (stack.Result, error) {
	result, err := s.Plan(ctx, d)
	for _, o := range result.Releases {
		i := slices.IndexFunc(releases, func(r stack.Release) bool { return r.ID().String() == o.ID.String() })
		if err == nil && o.State == stack.Planned {
			err = mentionDrift(ctx, d, releases[i].Release, o.Result.Plan)
		}
	}
	return result, err
}

func (a *app) loadRelease(cmd *cobra.Command, flags *applyFlags, e stackEntry, release *deploy.Release) error {
	if e.Chart == "" {
		return badInput{fmt.Errorf("%s: release %s has no chart", flags.stack, release.ID())}
	}
	from := flags.input
	from.repo, from.version, from.values.files = e.Repo, e.Version, e.Values
	in, err := a.load(cmd.Context(), e.Chart, &from)
	if err != nil {
		return fmt.Errorf("release %s: %w", release.ID(), err)
	}
	release.Source = in.source()
	a.setRelease(cmd, &flags.release, release)
	release.Approval = cmp.Or(e.Approve, release.Approval)
	return nil
}

func (a *app) uninstallStack(ctx context.Context, path string, opts deploy.UninstallOptions) error {
	releases, _, err := a.readStack(ctx, path)
	for i := range releases {
		releases[i].Removal = opts
	}
	var s *stack.Stack
	if err == nil {
		s, err = stack.New(releases...)
	}
	if err != nil {
		return a.conclude(deploy.Result{}, err, opts.DryRun)
	}
	return a.runStack(ctx, opts.DryRun, s.Uninstall)
}

// runStack repeats a call until the stack is at rest, or until it has waited for
// nothing but the health of a release for --timeout.
func (a *app) runStack(ctx context.Context, dryRun bool, call func(context.Context, *deploy.Deployer) (stack.Result, error)) error {
	var last stack.Result
	notes := map[deploy.ID]string{} // only the call that begins a revision has them
	progressed := time.Now()
	_, err := a.await(ctx, func(ctx context.Context, d *deploy.Deployer) (_ deploy.Result, err error) {
		last, err = call(ctx, d)
		for _, o := range last.Releases {
			notes[o.ID] = cmp.Or(o.Result.Notes, notes[o.ID])
			if a.warn(o.Result.Warnings...); o.Result.Plan != nil && o.Result.Plan.Action != "" && !dryRun {
				a.warn(o.Result.Plan.Warnings...)
				a.warnOfRetained(o.Result.Plan)
			}
			if o.State == stack.Waiting && !dryRun {
				a.logOnce(fmt.Sprintf("  %s: %s", o.ID, o.Result.Message))
			}
		}
		if slices.ContainsFunc(last.Releases, func(o stack.Outcome) bool { return o.State == stack.Progressing }) {
			progressed = time.Now()
		} else if err == nil && !last.Phase.AtRest() && !dryRun && time.Since(progressed) > a.timeout {
			last.RequeueAfter, err = 0, fmt.Errorf("timed out after %s: %s", a.timeout, last.Message)
		}
		return last.Result, err
	})
	var text strings.Builder
	nameFlagsIn(&last.Result)
	for i := range last.Releases {
		o := &last.Releases[i]
		if nameFlagsIn(&o.Result); o.State == stack.Done {
			o.Result.Notes = notes[o.ID]
		}
		switch plan := o.Result.Plan; {
		case plan != nil && (dryRun || o.State == stack.Refused):
			text.WriteString(a.planText(plan) + "\n")
		case a.format == markdown: // the message is indented as code, so that it adds no markup
			fmt.Fprintf(&text, "## `%s` (%s)\n\n    %s\n\n", o.ID, o.State, strings.ReplaceAll(escape(o.Result.Message), "\n", "\n    "))
		default:
			text.WriteString(escape(fmt.Sprintf("%s (%s): %s", o.ID, o.State, o.Result.Message)) + "\n" + notesText(o.Result.Notes))
		}
	}
	if errors.Is(err, deploy.ErrHeld) {
		err = fmt.Errorf("%w\nIf that is meant, give the token as the release's approve in the stack's file", err)
	}
	return errors.Join(err, a.print(stackOutput{last, failureOf(err)}, text.String()))
}

type stackOutput struct {
	stack.Result
	failure
}
