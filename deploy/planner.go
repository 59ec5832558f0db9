package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/reviewed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A planner checks all that can be checked of an action. It reads and makes dry
// runs, and changes neither the cluster nor the state that it is given.
type planner struct {
	release   desired.Release
	history   *history
	view      *view
	manifests *manifests
	secrets   *secrets
	renderer  *renderer
	checker   *checker
	risks     *riskFinder
	// stored are the settings as they were when the planner was made.
	stored state.Settings
	// dryRunStore returns the store's answers to the writes that begin a revision.
	dryRunStore func(context.Context, *Record, *state.State) []error
	guards      []Guard
	now         func() time.Time
	// saved, if set, is the reviewed plan that the new plan must match.
	saved *reviewed.Saved
}

// A draft is the input for planning a new revision.
type draft struct {
	// op has the action, and what the caller knows of its input.
	op       state.Operation
	content  bundle.Content
	approval string
	// tracer, if not nil, renders the chart with other values. env is the environment
	// that content was rendered in.
	tracer bundle.Tracer
	env    bundle.Environment
	// holds are reasons to hold the plan that were found in rendering it.
	holds []string
	// tokens and receipt are stored if the revision begins.
	tokens  state.Tokens
	receipt state.Receipt
}

// A proposal is a planned revision, with everything that is stored when it begins.
type proposal struct {
	plan     *safety.Plan
	content  bundle.Content
	revision *desired.Revision
	// namespaces have to be created before the release can be stored.
	namespaces []*desired.Object
	record     *Record
	next       *state.State
}

// render returns the objects that the proposal would apply. It is zero for a
// rollback, whose objects are stored.
func (p *proposal) render() reviewed.Render {
	if p.plan.Action == safety.Rollback {
		return reviewed.Render{}
	}
	return reviewed.Render{Revision: p.revision, Unstable: desired.UnstableIn(p.content)}
}

func (p *planner) snapshot(s *state.State, gate safety.Gate) preflight.Snapshot {
	return preflight.Snapshot{Release: p.release, State: s, Live: p.view.live, Gate: gate, Earlier: p.view.earlier}
}

// snapshotUnderPolicy is the snapshot for a new plan.
func (p *planner) snapshotUnderPolicy(s *state.State) preflight.Snapshot {
	return p.snapshot(s, deletion.PlanGate(p.release, s.Settings.Policy))
}

// planRevision succeeds if it can make a plan, even one with problems or holds.
func (p *planner) planRevision(ctx context.Context, s *state.State, dr draft) (*proposal, error) {
	snap, op, content := p.snapshotUnderPolicy(s), &dr.op, dr.content
	steps := op.StepsUnder(s.Settings.Policy)
	rev, err := p.readRevision(ctx, s, content, op.Action, steps)
	if err != nil {
		return nil, err
	}
	op.ID, op.Revision, op.Protection = newOperationID(), p.history.revisions.Latest().Number+1, deletion.ProtectionOf(snap.Gate)
	op.Chart = content.Chart.Digest
	op.Rendered = s.NextRendered(op.Action, content)
	op.Generated = snap.KeptGenerated(op.Action, rev, desired.UnstableIn(content))

	plan := snap.NewPlan(op.Action, op.Revision)
	plan.Chart, plan.ChartDigest, plan.Input = content.Chart.Name+"-"+content.Chart.Version, content.Chart.Digest, content.Input
	plan.Warnings, plan.Problems = slices.Concat(content.Warnings, rev.Warnings), slices.Clone(rev.Problems)
	prop := &proposal{plan: plan, content: content, revision: rev}
	if prop.namespaces, err = p.missingNamespaces(ctx, rev, s.Settings.Policy); err != nil {
		return nil, err
	}
	work := snap.PendingWork(rev, rev.PreHooks(op.Action, steps))
	results, err := p.planWrites(ctx, snap, dr, prop, work)
	if err != nil {
		return nil, err
	}
	if err := p.planDeletions(ctx, snap, plan, deletions{snap.Leaving(rev), rev.Staying(op.Action, steps), results, steps.Propagation}); err != nil {
		return nil, err
	}
	plan.Warnings = append(plan.Warnings, snap.KeptWarnings(op.Generated)...)

	if err := p.planEarlierHooks(ctx, s, op, prop); err != nil {
		return nil, err
	}

	if op.Since = p.now(); p.saved != nil {
		op.SavedPlan = p.saved.ID
	}
	prop.next = snap.NextState(*op, rev, results, plan.Hooks)
	prop.next.Tokens, prop.next.Receipt = dr.tokens, cmp.Or(dr.receipt, s.Receipt)
	prop.record = newRecord(p.history.at, prop.next, content)
	prop.next.Op.Manifest, prop.next.Op.Recorded = manifestDigest(prop.record), prop.next.Sequence
	if err := p.planStorage(ctx, prop); err != nil {
		return nil, err
	}
	if err := p.planQuota(ctx, snap, prop, results, work); err != nil {
		return nil, err
	}
	return prop, p.reviewRevision(ctx, snap, dr, prop, results)
}

// readRevision decodes a render, and reads the live objects that it affects.
func (p *planner) readRevision(ctx context.Context, s *state.State, content bundle.Content, action safety.Action, steps safety.Steps) (*desired.Revision, error) {
	docs := desired.Documents{Manifest: content.Manifest, Hooks: content.Hooks, Engine: content.Engine, Old: action == safety.Rollback}
	if steps.CRDs != safety.CRDsSkip {
		docs.CRDs = content.CRDs
	}
	rev, err := p.manifests.decode(ctx, s, docs)
	if err != nil {
		return nil, err
	}
	if docs.Old {
		rev = rev.WithoutRetired(p.view.apis())
	}
	if err := p.checker.readRevision(ctx, s, rev); err != nil {
		return nil, err
	}
	if steps.CRDs != safety.CRDsUpgrade {
		rev = rev.WithoutCRDs(func(o *desired.Object) bool { return p.view.live[o.Key].Object != nil || p.view.earlier.Creates(o.Key) })
	}
	return rev, nil
}

// missingNamespaces returns the namespaces that must be created before anything else.
func (p *planner) missingNamespaces(ctx context.Context, rev *desired.Revision, policy safety.Policy) (missing []*desired.Object, _ error) {
	for _, name := range slices.Compact([]string{p.release.StorageNamespace, p.release.Namespace}) {
		namespace := desired.Namespace(name)
		i := slices.IndexFunc(rev.Objects, func(o *desired.Object) bool { return o.Key == namespace.Key })
		if i < 0 && (!policy.CreateNamespace || p.view.earlier.Creates(namespace.Key)) || name == p.release.StorageNamespace && len(p.history.revisions) > 0 {
			continue
		} else if i >= 0 {
			namespace = rev.Objects[i]
		}
		// An account that may not read its namespace cannot create it either.
		if live, err := p.view.readOne(ctx, namespace.Ref); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		} else if err == nil && live == nil {
			missing = append(missing, namespace)
		}
	}
	return missing, nil
}

// planWrites adds the objects and hooks to the plan.
func (p *planner) planWrites(ctx context.Context, snap preflight.Snapshot, dr draft, prop *proposal, work *preflight.PendingWork) ([]*preflight.Result, error) {
	rev, plan := prop.revision, prop.plan
	owned := desired.Keys(rev.Objects)
	unowned := slices.DeleteFunc(slices.Concat(prop.namespaces, rev.CRDs), func(o *desired.Object) bool { return owned[o.Key] })
	for _, o := range unowned {
		work.Expect(o.Key)
	}
	wellFormed := slices.DeleteFunc(slices.Concat(unowned, rev.Objects), func(o *desired.Object) bool {
		return slices.ContainsFunc(rev.Problems, func(problem safety.Problem) bool { return problem.Object == o.Key })
	})
	results, err := p.checker.checkObjects(ctx, snap, rev, wellFormed, work)
	if err != nil {
		return nil, err
	}
	snap.AddObjects(plan, results, desired.UnstableIn(dr.content))

	seen := p.secrets.seen()
	for _, r := range results {
		if r.Answer != nil {
			seen = append(seen, r.Answer)
		}
	}
	plan.Warnings = append(plan.Warnings, p.checker.matcher.Unmatched(seen)...)
	return results, p.planHooks(ctx, snap, plan, rev, &dr.op, work)
}

func (p *planner) planHooks(ctx context.Context, snap preflight.Snapshot, plan *safety.Plan, rev *desired.Revision, op *state.Operation, work *preflight.PendingWork) error {
	steps := op.StepsUnder(snap.Gate.Policy)
	first := rev.PreHooks(op.Action, steps)
	for _, event := range desired.EventsInOrder(op.Action, steps) {
		results, err := p.checker.checkHooks(ctx, snap, rev, op, rev.HooksAt(event, steps), first, work)
		if err != nil {
			return err
		}
		preflight.AddHooks(plan, event, results)
		first = nil // at a later event, even the same hook runs after the objects
	}
	return nil
}

// planStorage checks that the record and the state can be stored.
func (p *planner) planStorage(ctx context.Context, prop *proposal) error {
	plan, namespace := prop.plan, p.release.StorageNamespace
	createsIt := slices.ContainsFunc(prop.namespaces, func(o *desired.Object) bool { return o.Name == namespace }) ||
		p.view.earlier.Creates(desired.Namespace(namespace).Key)
	for _, err := range p.dryRunStore(ctx, prop.record, prop.next) {
		switch {
		case err == nil, apierror.NamespaceMissing(err) && createsIt:
		case apierror.NamespaceMissing(err):
			// The missing namespace has failed every object's dry run too. It is reported once.
			plan.Problems = slices.DeleteFunc(plan.Problems, func(problem safety.Problem) bool { return problem.Message == err.Error() })
			plan.Problems = append(plan.Problems, safety.Problem{
				Reason: safety.ProblemNamespaceMissing, Message: fmt.Sprintf("namespace %s does not exist; create it, or set CreateNamespace", namespace),
			})
			return nil
		case apierrors.IsAlreadyExists(err), apierrors.IsConflict(err), apierrors.IsNotFound(err):
			return errkind.Busy(0, "another writer changed it while it was being checked; try again")
		case errors.Is(err, ErrTooLarge), apierror.Refused(err):
			plan.Problems = append(plan.Problems, safety.Problem{Reason: preflight.ReasonFor(err), Message: "it cannot be stored: " + err.Error()})
			return nil
		default:
			return fmt.Errorf("checking that it can be stored: %w", err)
		}
	}
	return nil
}

// newRecord returns Helm's record of the revision that begins in state s.
func newRecord(at Location, s *state.State, content bundle.Content) *Record {
	steps := s.Steps()
	record := &Record{
		Revision:  Revision{Location: at, Number: s.Op.Revision, Status: RecordStatus(s.Op.RecordStatus())},
		Namespace: s.Namespace, Description: s.Op.Description(steps), Labels: s.Label(steps.Labels),
		FirstDeployed: s.FirstDeployed, LastDeployed: s.Op.Since,
		Chart: content.Chart, Values: content.Values, Manifest: content.Manifest.Text(), Notes: content.Notes,
		ApplyMethod: applyMethodOf(content),
	}
	for _, hook := range content.Hooks {
		record.Hooks = append(record.Hooks, RecordHook{Hook: hook})
	}
	return record
}
