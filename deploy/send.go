package deploy

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/render/bundle"
)

// maxConflicts bounds how often an object is read again because it keeps changing.
const maxConflicts = 5

// A sendFunc makes one try at a request, with the object as it is to be sent.
type sendFunc func(ctx context.Context, req *apply.Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error)

// A renderFunc returns an object as the revisions that may be running rendered it, the oldest first.
type renderFunc func(ctx context.Context, key bundle.Key) ([]*unstructured.Unstructured, error)

// send sends an object with the live values of its excluded fields, and sets
// req.Answer. It retries after a conflict. It also retries without any unknown
// fields that the server refuses, since Helm 3's request would have had them
// dropped.
func send(ctx context.Context, v *view, req *apply.Request, how sendFunc) (err error) {
	for conflicts := 0; err == nil; {
		preserved := req.Preserve()
		if preserved.Whole && req.Live != nil {
			req.Answer = req.Live
			return nil
		}
		switch req.Answer, err = how(ctx, req, preserved.Object); {
		case err == nil:
			return nil
		case apierrors.IsConflict(err) && conflicts < maxConflicts:
			conflicts++
			err = reread(ctx, v, req)
		default:
			err = req.Trim(err)
		}
	}
	return err
}

// reread replaces a request's live object after a conflict.
func reread(ctx context.Context, v *view, req *apply.Request) error {
	live, err := v.get(ctx, req.Ref)
	if err != nil {
		return err
	}
	if live != nil && req.Live != nil && helmmeta.Owner(live) != helmmeta.Owner(req.Live) && helmmeta.Owner(live) != helmmeta.Owner(req.Body) {
		return errors.New("it changed hands while it was being written")
	}
	req.Live = live
	return nil
}

// lastGood returns the oldest render, which a three-way patch starts from, or nil.
func (renders renderFunc) lastGood(ctx context.Context, key bundle.Key) (*unstructured.Unstructured, error) {
	all, err := renders(ctx, key)
	if len(all) == 0 {
		return nil, err
	}
	return all[0], nil
}
