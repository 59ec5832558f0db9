package deploy

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func newOperationID() string { return rand.Text()[:10] }

// draft writes up the record and the state that a proposal would begin with.
func (r *run) draft(p *proposal, checkups []*checkup) {
	now, steps, c := r.now(), r.stepsOf(p.op), p.content
	op := p.op
	op.ID, op.Since = newOperationID(), now
	// What a failed revision has pruned of the last good one is gone for this one too.
	if last := r.state.Op; r.state.Good > 0 && last.Revision != r.state.Good {
		op.Pruned = last.Pruned
	}
	p.record = &Record{
		Revision:  Revision{Location: r.id.location(), Number: op.Revision, Status: op.status()},
		Namespace: r.id.Namespace, Description: op.description(steps), Labels: steps.Labels,
		FirstDeployed: now, LastDeployed: now,
		Chart: c.Chart, Values: c.Values, Manifest: c.Manifest.Text(), Notes: c.Notes,
	}
	if first := r.state.FirstDeployed; op.Action != safety.Install && !first.IsZero() {
		p.record.FirstDeployed = first
	}
	for _, hook := range c.Hooks {
		p.record.Hooks = append(p.record.Hooks, RecordHook{Hook: hook})
	}
	op.Manifest = manifestDigest(p.record)

	next := r.state.clone()
	next.Lock, next.Tokens, next.FirstDeployed = lock{}, p.tokens, p.record.FirstDeployed
	next.receipt = cmp.Or(r.offered, next.receipt)
	next.enlist(p.target.objects)
	inventory, before := next.index(), r.state.index()
	for _, c := range checkups {
		e := inventory[c.Key]
		if e != nil && e.Standing == current {
			if e.Provisional && c.live != nil && c.op != safety.OpRecreate && c.op != safety.OpCreate && (before[c.Key] == nil || c.op == safety.OpAdopt) {
				e.Borrowed = true
			}
			if c.noteIn(e, op.Revision); r.live[c.Key].err != nil {
				e.Created = 0 // it may exist, and then a clean-up must leave it
			}
		} else if c.op != "" && slices.Contains(p.target.crds, c.object) && !slices.Contains(op.CRDs, c.document) {
			op.CRDs = append(op.CRDs, c.document)
		}
		if c.unchecked != "" {
			op.Unchecked = append(op.Unchecked, c.Key)
		}
		if c.op == safety.OpRecreate {
			op.Recreate = append(op.Recreate, c.Key)
		}
	}
	for _, h := range p.plan.Hooks {
		if h.Unchecked != "" {
			op.Unchecked = append(op.Unchecked, h.Object)
		}
	}
	next.Op, p.next = op, next
}

// noteIn keeps in the inventory what preflight has learnt.
func (c *checkup) noteIn(e *entry, revision int) {
	switch {
	case c.op == safety.OpCreate:
		e.Created, e.Verdict = revision, verdict{}
	case c.op != "":
		e.Verdict.Live = ""
	case e.Verdict.Desired != c.digest || c.answer != nil:
		e.UID, e.Verdict = c.live.GetUID(), c.verdict(c.live)
	}
}

// begin stores a proposal that has passed. From then on any process can carry it out.
func (r *run) begin(ctx context.Context, p *proposal) error {
	if err := refusal(p.plan); err != nil {
		return err
	}
	if err := r.createNamespaces(ctx, p); err != nil {
		return err
	}
	r.state.Next = p.next
	if err := r.save(ctx); err != nil {
		r.state.Next = nil
		return err
	}
	r.intend(p.next.Op)
	revision, err := r.store.PutRecord(ctx, p.record, PutOptions{})
	if apierrors.IsAlreadyExists(err) {
		r.state.Next, r.begun = nil, nil
		return r.busy(0, "another tool has just made revision %d", p.record.Number)
	} else if err != nil {
		return fmt.Errorf("storing revision %d: %w", p.record.Number, err)
	}
	p.record.Revision, p.next.Lock = revision, r.state.Lock
	r.state, r.target, r.dirty = p.next, p.target, true
	r.revisions, r.records[revision.Number] = append(r.revisions, revision), p.record
	r.rebind(revision)
	r.emit(ctx, EventPlanned, bundle.Key{}, p.plan.Summary())
	return nil
}

// createNamespaces makes the only writes that come before the lock, which has
// to be stored in one. It then checks what could not be checked without them.
func (r *run) createNamespaces(ctx context.Context, p *proposal) error {
	if len(p.namespaces) == 0 {
		return nil
	}
	owned := keysOf(p.target.objects)
	for _, o := range p.namespaces {
		create := r.cluster.Create
		if owned[o.Key] {
			create = r.cluster.Apply
		}
		r.wrote.Store(true)
		if _, err := create(ctx, o.body, WriteOptions{Manager: r.opts.FieldManager}); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating %s: %w", o.Key, err)
		}
		delete(r.live, o.Key)
	}
	pre, _ := eventsOf(p.op.Action)
	problems, err := r.recheck(ctx, p.target, &p.next.Op, p.target.hooksFor(pre, r.stepsOf(p.op)))
	for _, problem := range problems {
		problem.Message = r.redact(problem.Message)
		p.plan.Problems = append(p.plan.Problems, problem)
	}
	return cmp.Or(err, refusal(p.plan))
}
