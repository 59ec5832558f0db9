package stack

import (
	"context"
	"slices"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// A Release is one member of a [Stack].
type Release struct {
	deploy.Release
	// Needs names the releases that must be deployed and healthy before this one
	// begins a revision, as "name" or "namespace/name".
	Needs []string
	// Removal has the options with which [Stack.Uninstall] removes the release. DryRun
	// on any release makes that whole call a dry run.
	Removal deploy.UninstallOptions
}

// deployer returns d with the release's own checks, for the calls that take only an ID.
func (r Release) deployer(d *deploy.Deployer) *deploy.Deployer {
	return d.WithReadiness(r.Readiness).WithGuards(r.Guards...)
}

// A Stack is a set of releases with dependencies. It is safe for concurrent
// use, and can be deployed to any number of clusters.
type Stack struct {
	releases []Release
	graph    graph
}

// New returns the stack of some releases, in any order. It fails with
// [deploy.ErrInvalid] for no releases, a cycle, or a name that is repeated or unknown.
func New(releases ...Release) (*Stack, error) {
	ids, needs := make([]deploy.ID, len(releases)), make([][]string, len(releases))
	for i, r := range releases {
		ids[i], needs[i] = r.ID(), r.Needs
	}
	g, err := newGraph(ids, needs)
	if err != nil {
		return nil, invalid(err)
	}
	return &Stack{slices.Clone(releases), g}, nil
}

func invalid(err error) error {
	return &deploy.Error{Err: errkind.Errorf(deploy.ErrInvalid, "invalid stack: %w", err)}
}

// Plan returns what [Stack.Reconcile] would do, and writes nothing. Each release's
// plan is made as if its dependencies were applied.
func (s *Stack) Plan(ctx context.Context, d *deploy.Deployer) (Result, error) {
	return s.rollout(d).plan(ctx)
}

// Reconcile does what can be done now to make every release as desired, and
// returns without waiting. Call it again after the result's RequeueAfter, even
// after an error: one release may have failed while others go on.
//
// If any release is refused or held, none begins a revision, and only rollouts
// that are already under way go on.
func (s *Stack) Reconcile(ctx context.Context, d *deploy.Deployer) (Result, error) {
	return s.rollout(d).run(ctx)
}

// Uninstall removes every release, each once the releases that need it are gone.
// It plans every removal before it makes any, and like [Stack.Reconcile] does not
// wait. It reads no source.
func (s *Stack) Uninstall(ctx context.Context, d *deploy.Deployer) (Result, error) {
	planner := d.WithGuards(s.guards()...).Planner()
	c := newCall(s.graph.reversed(), removing, func(i int) member {
		id, opts, own := s.releases[i].ID(), s.releases[i].Removal, s.releases[i].deployer(d)
		return member{
			plan: func(ctx context.Context, after []deploy.ID) (deploy.Result, error) {
				return shown(planner.Uninstall(ctx, id, opts, after...))
			},
			apply:    func(ctx context.Context) (deploy.Result, error) { return own.Uninstall(ctx, id, opts) },
			deployer: own,
		}
	})
	if s.isDryRun() {
		return c.plan(ctx)
	}
	return c.run(ctx)
}

// guards returns every release's guards, each limited to that release's plans.
func (s *Stack) guards() (guards []deploy.Guard) {
	for _, r := range s.releases {
		for _, guard := range r.Guards {
			guards = append(guards, func(ctx context.Context, plan *safety.Plan) (string, error) {
				if plan.Name != r.Name || plan.Namespace != r.Namespace {
					return "", nil
				}
				return guard(ctx, plan)
			})
		}
	}
	return guards
}

func (s *Stack) isDryRun() bool {
	return slices.ContainsFunc(s.releases, func(r Release) bool { return r.Removal.DryRun })
}

func (s *Stack) rollout(d *deploy.Deployer) *call {
	planner := d.Planner()
	return newCall(s.graph, deploying, func(i int) member {
		release := s.releases[i].Release
		release.Source = readOnce(release.Source)
		return member{
			plan: func(ctx context.Context, needs []deploy.ID) (deploy.Result, error) {
				return shown(planner.Reconcile(ctx, release, needs...))
			},
			apply:    func(ctx context.Context) (deploy.Result, error) { return d.Reconcile(ctx, release) },
			deployer: s.releases[i].deployer(d),
		}
	})
}

func shown(_ *deploy.SavedPlan, result deploy.Result, err error) (deploy.Result, error) {
	return result, err
}
