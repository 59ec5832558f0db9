package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A review is a saved plan, and the cluster that it was made against.
type review struct {
	file  []byte
	shown *safety.Plan
	live  map[bundle.Key]*unstructured.Unstructured
	// served is the version of Kubernetes and the API groups that did not answer.
	served string
	// stale is set once the plan has been refused as such.
	stale bool
}

// review saves the plan of a request, or returns nil if there is none to save.
func (w *world) review(r request) *review {
	planner := w.start("reviewer", nil).deployer.Planner()
	var saved *deploy.SavedPlan
	switch r.verb {
	case reconcile:
		saved, _, _ = planner.Reconcile(w.ctx, w.release(r))
	case rollback:
		saved, _, _ = planner.Rollback(w.ctx, id, deploy.RollbackOptions{Revision: r.revision, Token: r.token, Approval: r.approval})
	case uninstall:
		saved, _, _ = planner.Uninstall(w.ctx, id, deploy.UninstallOptions{KeepHistory: r.history, Delete: r.delete, RetryToken: r.token})
	default:
	}
	if saved == nil {
		return nil
	}
	w.logf("a plan is saved: %s", saved.Plan().Summary())
	w.checkShown(&call{orphans: strings.Fields(w.orphanedLogin())}, saved.Plan().Markdown())
	return &review{file: must(saved.MarshalBinary()), shown: saved.Plan(), live: w.live, served: w.served()}
}

func (w *world) served() string {
	discovery := must(w.cluster.Discover(w.ctx, deploy.DiscoverOptions{Fresh: true}))
	return fmt.Sprint(discovery.Version, discovery.Unavailable)
}

// throughReview returns the request that applies the plan of a wish. Time passes
// between the review and the first try, and a plan is kept until it is stale.
func (s *simulation) throughReview(wish request) request {
	if last := s.reviewed; last.review == nil || last.review.stale || !last.same(wish) {
		wish.review = s.review(wish)
		s.reviewed = wish
		s.pass(0)
	}
	return s.reviewed
}

func (w *world) checkReview(c *call) {
	r, done := c.review, c.result.Plan
	if errors.Is(c.err, deploy.ErrStale) {
		r.stale = true
		// An API group that does not answer changes a plan, and no object.
		if !c.overtaken && maps.Equal(c.found, r.live) && w.served() == r.served && !hasUnknown(r.shown) && !hasUnknown(done) {
			w.fail(freshPlanPasses, "%v", c.err)
		}
	} else if done != nil && c.completed() && (done.Revision != r.shown.Revision || !maps.Equal(effects(done), effects(r.shown))) {
		w.fail(onlyReviewedBegins, "it showed\n%sand did\n%s", r.shown, done)
	}
}

func hasUnknown(plan *safety.Plan) bool {
	return plan != nil && slices.ContainsFunc(plan.Changes, func(c safety.Change) bool { return c.Op == safety.OpUnknown })
}

// effects returns what a plan does to each object.
func effects(plan *safety.Plan) map[bundle.Key]string {
	found := map[bundle.Key]string{}
	for _, c := range plan.Changes {
		if c.Op != safety.OpNone && c.Op != safety.OpLeave && (c.Op != safety.OpUpdate || len(c.Diff) > 0) {
			found[c.Object] = fmt.Sprint(c.Op, len(c.Diff))
		}
	}
	return found
}
