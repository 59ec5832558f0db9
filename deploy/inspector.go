package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An inspector compares desired objects with live ones, under a release's
// exclusions. It reads and makes dry runs, and never writes.
type inspector struct {
	release desired.Release
	view    *view
	dryRun  *dryRunner
	matcher *drift.Matcher
	workers int
}

// readRevision reads all that is needed to roll out a revision: its objects,
// those of the inventory, and the autoscalers.
func (in *inspector) readRevision(ctx context.Context, s *state.State, rev *desired.Revision) error {
	objects := slices.Concat(rev.CRDs, rev.Objects)
	if err := in.view.read(ctx, append(desired.Refs(objects), state.Refs(s.With(state.Current, state.Dropped, state.Overdue))...)); err != nil {
		return err
	}
	// The release's own autoscalers count if they are desired, whether or not they exist.
	planned := func(live []*unstructured.Unstructured) []*unstructured.Unstructured {
		others := slices.DeleteFunc(slices.Clone(live), func(obj *unstructured.Unstructured) bool {
			e := s.Entry(bundle.KeyOf(obj))
			return e != nil && e.Standing != state.Retained && !helmmeta.Keep(obj)
		})
		return append(others, desired.Bodies(rev.Objects)...)
	}
	for _, o := range objects {
		if err := in.view.readAutoscalersOf(ctx, o.Key, planned); err != nil {
			return err
		}
	}
	return nil
}

// request returns the request that rolls out an object. The object has been read.
func (in *inspector) request(rev *desired.Revision, o *desired.Object) *apply.Request {
	return &apply.Request{
		Object: *o, Live: in.view.live[o.Key].Object, CRD: in.view.live[rev.Defined[o.GroupKind()].CRD].Object,
		Options: drift.Options{Exclusions: in.matcher, Manager: in.dryRun.managers.Ours, Autoscaled: in.view.isAutoscaled(o.Key), Upgrade: true},
	}
}

// hookRequest is request for a hook, which may keep its generated values.
func (in *inspector) hookRequest(s *state.State, rev *desired.Revision, op *state.Operation, hook *desired.Object) *apply.Request {
	req := in.request(rev, hook)
	req.KeepGenerated(op.Generated, s.Settings)
	return req
}

// readUse finds what uses an existing hook object, if there is one.
func (in *inspector) readUse(ctx context.Context, hook *deletion.ExistingHook, usage *usageReader) (err error) {
	if hook.Request.Live == nil {
		return nil
	}
	if hook.Use, err = usage.ofHook(ctx, hook.Request.Live); err != nil || hook.Use.By == nil {
		return err
	}
	renders, err := in.dryRun.renders(ctx, hook.Request.Key)
	hook.Recorded = len(renders) > 0
	return err
}

// driftRequests returns the requests that would undo the drift of current entries, which have been read.
func (in *inspector) driftRequests(ctx context.Context, rev *desired.Revision, entries []*state.Entry) ([]*apply.Request, error) {
	byKey := make(map[bundle.Key]*desired.Object, len(rev.Objects))
	for _, o := range rev.Objects {
		byKey[o.Key] = o
	}
	requests := make([]*apply.Request, len(entries))
	for i, e := range entries {
		if err := in.view.readAutoscalersOf(ctx, e.Key, nil); err != nil {
			return nil, err
		}
		// Only a kind that has changed its scope can be missing from the manifest.
		requests[i] = in.request(rev, cmp.Or(byKey[e.Key], &desired.Object{Ref: e.Ref}))
		requests[i].Options.Upgrade = false
	}
	return requests, nil
}

// A comparison is how a live object differs from the desired one, or why that is unknown.
type comparison struct {
	*apply.Request
	drift.Result
	err error
}

func (c comparison) differs() bool { return len(c.Diff)+len(c.Additions) > 0 }

// corrections returns what correcting the object under a policy would undo.
func (c comparison) corrections(policy safety.Policy) drift.Diff {
	if policy.RemoveAdditions {
		return slices.Concat(c.Diff, c.Additions)
	}
	return c.Diff
}

// compareAll compares some current entries, which have been read, with a revision.
func (in *inspector) compareAll(ctx context.Context, rev *desired.Revision, entries []*state.Entry) ([]comparison, error) {
	requests, err := in.driftRequests(ctx, rev, entries)
	if err != nil {
		return nil, err
	}
	comparisons := make([]comparison, len(entries))
	errs := each(ctx, in.workers, requests, func(i int, req *apply.Request) (err error) {
		if err = in.comparable(req, entries[i]); err == nil {
			comparisons[i].Result, err = in.compare(ctx, req)
		}
		return err
	})
	for i, req := range requests {
		comparisons[i].Request, comparisons[i].err = req, errs[i]
	}
	return comparisons, ctx.Err()
}

func (in *inspector) comparable(req *apply.Request, e *state.Entry) error {
	switch _, err := in.view.apis().Address(req.Ref); {
	case err != nil:
		return err
	case req.Body == nil:
		return errors.New("it is not in the manifest")
	case req.Live == nil:
	case state.OtherOwner(in.release, req.Live, e) != "":
		return errors.New("it " + state.OtherOwner(in.release, req.Live, e))
	case object.Terminating(req.Live):
		return apply.StillDeleting(req.Live)
	}
	return nil
}

// compare asks the server only if it cannot be certain itself.
func (in *inspector) compare(ctx context.Context, req *apply.Request) (drift.Result, error) {
	if result := req.Compare(); result.Certain {
		return result, nil
	}
	err := in.dryRun.apply(ctx, req)
	if err == nil {
		return req.CompareAnswer(), nil
	}
	// The server refuses the dry run if someone's edit conflicts with the desired fields. That is drift too.
	if local := req.Compare(); len(local.Diff) > 0 && apierrors.IsInvalid(err) {
		return local, nil
	}
	return drift.Result{}, err
}
