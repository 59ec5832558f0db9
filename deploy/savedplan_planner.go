package deploy

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/reviewed"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Planner makes plans that can be saved. Each method plans what the [Deployer]
// method of the same name would do, and writes nothing.
//
// Each method returns the saved plan, and the result and error that the Deployer
// would give. [Result.Plan] is the plan to show. The saved plan is nil after any
// error but [ErrHeld].
//
// A Planner is for one set of releases and one goroutine. It remembers what it has
// planned, and refuses a release that would create the same object as an earlier
// one.
type Planner struct {
	deployer *Deployer
	planned  []plannedRelease
}

// A plannedRelease has the pending work of a release, alone and together with its
// dependencies.
type plannedRelease struct {
	id              ID
	work, withNeeds preflight.Earlier
}

// Planner returns a new Planner. It makes no request.
func (d *Deployer) Planner() *Planner { return &Planner{deployer: d} }

// Reconcile plans an install or an upgrade. The parameter needs lists releases
// that this Planner has already planned. The plan is made as if they had been
// applied: the render sees their APIs and objects, and what cannot be checked
// without them is marked as unchecked.
//
// [Release.Guards] judge the plan now, and their holds are saved with it. A file
// cannot store them or [Release.Readiness], so apply it with
// [Deployer.WithGuards] and [Deployer.WithReadiness].
func (p *Planner) Reconcile(ctx context.Context, release Release, needs ...ID) (*SavedPlan, Result, error) {
	return p.save(ctx, p.deployer.WithGuards(release.Guards...), release.ID(), needs, func(c *call, f *planFile) (reviewed.Render, error) {
		f.Options.callOptions = release.callOptions()
		release.Source = f.record(release.Source, c.view.earlier)
		_, in, err := c.evaluate(ctx, release)
		if err != nil {
			return reviewed.Render{}, err
		}
		work, err := workLeft(ctx, c, in)
		if err != nil {
			return reviewed.Render{}, err
		}
		plan, render := in.shownPlan(c.id.release(), c.journal.state), reviewed.Render{}
		if in.proposal != nil {
			f.Content, render = &in.proposal.content, in.proposal.render()
		}
		if problems := p.collisions(c.id, work, c.view.earlier); len(problems) > 0 && !release.Policy.TakeOwnership {
			plan.Problems, plan.ReviewToken = append(plan.Problems, problems...), ""
		}
		p.remember(c.id, work, c.view.earlier)
		return render, c.report.planned(plan)
	})
}

// Rollback plans a new rollback.
func (p *Planner) Rollback(ctx context.Context, id ID, opts RollbackOptions) (*SavedPlan, Result, error) {
	return p.save(ctx, p.deployer, id, nil, func(c *call, f *planFile) (reviewed.Render, error) {
		opts.DryRun = true
		err := c.rollback(ctx, opts)
		f.Options.callOptions = callOptions{Settings: c.journal.state.Settings, Approval: opts.Approval, Steps: opts.Steps}
		f.Target, f.RollbackToken = opts.Revision, opts.Token
		return reviewed.Render{}, err
	})
}

// Uninstall plans an uninstall. The plan has no changes if the release is gone, or
// if its uninstall has begun. The parameter after lists releases whose uninstall
// this Planner has already planned. An object that only those releases use does
// not count as in use.
func (p *Planner) Uninstall(ctx context.Context, id ID, opts UninstallOptions, after ...ID) (*SavedPlan, Result, error) {
	return p.save(ctx, p.deployer, id, after, func(c *call, f *planFile) (reviewed.Render, error) {
		if err := c.open(ctx, withoutInput); err != nil {
			return reviewed.Render{}, err
		}
		return reviewed.Render{}, p.uninstall(ctx, c, f, opts)
	})
}

// Receive plans what a hub's bundle asks for, which may be a removal. The
// parameter needs is as in [Planner.Reconcile].
func (p *Planner) Receive(ctx context.Context, id ID, b *bundle.Bundle, needs ...ID) (*SavedPlan, Result, error) {
	if delivery := b.Delivery(); delivery == nil || !delivery.Remove {
		release, err := unpack(ctx, id, b)
		if err != nil {
			return p.save(ctx, p.deployer, id, needs, func(*call, *planFile) (reviewed.Render, error) { return reviewed.Render{}, err })
		}
		return p.Reconcile(ctx, release, needs...)
	}
	return p.save(ctx, p.deployer, id, needs, func(c *call, f *planFile) (reviewed.Render, error) {
		opts, err := c.openForRemoval(ctx, b)
		if err != nil {
			return reviewed.Render{}, err
		}
		f.Sequence = b.Delivery().Sequence
		return reviewed.Render{}, p.uninstall(ctx, c, f, opts)
	})
}

// A planFunc makes a plan. It puts the plan in the call's result, and its options in the file.
type planFunc func(*call, *planFile) (reviewed.Render, error)

// save calls plan, and stores in the file the revision that the plan was made against.
func (p *Planner) save(ctx context.Context, d *Deployer, id ID, needs []ID, plan planFunc) (saved *SavedPlan, _ Result, _ error) {
	result, err := d.do(ctx, id, func(c *call) (err error) {
		if c.view.earlier, err = p.workOf(needs); err != nil {
			return err
		}
		c.report.secrets.add(c.view.earlier.Bodies()...)
		// Other releases may still depend on one whose plan fails, so register it with no work.
		p.remember(id, preflight.Earlier{}, c.view.earlier)
		f := &planFile{Release: id}
		render, err := plan(c, f)
		if err != nil && !errors.Is(err, ErrHeld) {
			return err
		}
		shown := c.report.result.Plan
		f.Saved = reviewed.Saved{
			ID: rand.Text(), Base: baseOf(c), Plan: preflight.Copy(shown), Changes: reviewed.ChangesOf(shown, id.release(), c.view.live, render),
		}
		f.Options.callOptions = f.Options.clone()
		saved = newSavedPlan(f)
		return err
	})
	return saved, result, err
}

func (p *Planner) workOf(needs []ID) (work preflight.Earlier, _ error) {
	for _, need := range needs {
		if !slices.ContainsFunc(p.planned, func(r plannedRelease) bool { return r.id == need }) {
			return work, errkind.Errorf(ErrInvalid, "it needs release %s, which has not been planned", need)
		}
	}
	for _, r := range p.planned {
		if slices.Contains(needs, r.id) {
			work = work.Then(r.withNeeds)
		}
	}
	return work, nil
}

func (p *Planner) remember(id ID, work, earlier preflight.Earlier) {
	p.planned = slices.DeleteFunc(p.planned, func(r plannedRelease) bool { return r.id == id })
	p.planned = append(p.planned, plannedRelease{id, work, earlier.Then(work)})
}

func (p *Planner) collisions(id ID, work, earlier preflight.Earlier) []safety.Problem {
	problems := work.Collisions(earlier, true)
	for _, other := range p.planned {
		for _, problem := range work.Collisions(other.work, false) {
			if other.id != id && !slices.Contains(problems, problem) {
				problems = append(problems, problem)
			}
		}
	}
	return problems
}

// workLeft returns what the release has yet to do under an intent.
func workLeft(ctx context.Context, c *call, in intent) (preflight.Earlier, error) {
	s := c.journal.state
	if in.proposal != nil {
		return preflight.Planned(in.plan, in.proposal.revision, in.proposal.namespaces, c.view.live), nil
	} else if s.Op.Deployed() {
		return preflight.Earlier{}, nil
	}
	rev, err := c.manifests.current(ctx, s)
	if err != nil {
		return preflight.Earlier{}, err
	}
	return preflight.UnderWay(c.id.release(), s, rev), nil
}

func (p *Planner) uninstall(ctx context.Context, c *call, f *planFile, opts UninstallOptions) error {
	s := c.journal.state
	f.Options.callOptions = opts.callOptions()
	f.Options.Settings = s.Settings
	if decide.Uninstall(s) == decide.Plan {
		opts.DryRun = true
		err := c.uninstall(ctx, opts, nil)
		if plan := c.report.result.Plan; plan != nil {
			p.remember(c.id, preflight.Planned(plan, new(desired.Revision), nil, c.view.live), c.view.earlier)
		}
		return err
	}
	plan := preflight.Snapshot{Release: c.id.release()}.NewPlan(safety.Uninstall, s.Op.Revision)
	if s.Exists() {
		plan.Warnings = []string{"its uninstall is under way; applying goes on from there"}
	}
	return c.report.planned(plan)
}

// baseOf returns the release's revision and stored settings, ignoring any that
// this call has set.
func baseOf(c *call) reviewed.Base {
	latest := c.history.revisions.Latest()
	base := reviewed.Base{Revision: latest.Number, UID: latest.UID, Uninstalled: latest.Number > 0 && c.journal.state.Op.Action == safety.Uninstall}
	if stored := c.memo.state; stored != nil {
		base.Settings = stored.Settings
	}
	return base
}

// record wraps a source so that it renders as if the earlier work were done, and
// saves its input and its last render in the file.
func (f *planFile) record(source bundle.Source, earlier preflight.Earlier) bundle.Source {
	if source == nil {
		return nil
	}
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		input, err := source.Prepare(ctx, req)
		if err != nil || input.Render == nil {
			return input, err
		}
		f.Input, f.Sequence, f.Engine = input.Digest, input.Sequence, input.Engine
		recorded := input
		recorded.Render = func(ctx context.Context, env bundle.Environment) (*bundle.Bundle, error) {
			sealed, err := input.Render(ctx, after(earlier, env))
			if content, contentErr := sealed.Content(); err == nil && contentErr == nil {
				f.Content = &content
			}
			return sealed, err
		}
		if input.Aliases != nil {
			recorded.Aliases = func() []string {
				f.Aliases = input.Aliases()
				return f.Aliases
			}
		}
		if input.Tracer != nil {
			recorded.Tracer = laterTracer{input.Tracer, earlier}
		}
		return recorded, nil
	})
}

// after returns the environment that a render will have once the earlier work is done.
func after(earlier preflight.Earlier, env bundle.Environment) bundle.Environment {
	if lookup := env.Lookup; lookup != nil {
		env.Lookup = func(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error) {
			live, err := lookup(ctx, kind, namespace, name)
			if _, defined := earlier.Defined()[kind.GroupKind()]; err != nil && (!defined || !meta.IsNoMatchError(err)) {
				return nil, err
			}
			return earlier.Lookup(live, kind.GroupKind(), namespace, name), nil
		}
	}
	return earlier.Defined().Installed(env)
}

type laterTracer struct {
	bundle.Tracer
	earlier preflight.Earlier
}

func (t laterTracer) RenderWith(ctx context.Context, env bundle.Environment, values map[string]any) (bundle.Manifest, error) {
	return t.Tracer.RenderWith(ctx, after(t.earlier, env), values)
}
