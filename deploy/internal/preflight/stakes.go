package preflight

import (
	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/safety"
)

// Stakes returns the objects that run now and those that op would leave.
func (s Snapshot) Stakes(op *state.Operation, rev *desired.Revision) (stakes safety.Stakes) {
	// Going back to what was deployed undoes only what a failed revision added.
	reverting := op.Action == safety.Rollback || op.Input == s.State.GoodInput
	for _, e := range s.State.With(state.Current, state.Dropped) {
		if !s.Live[e.Key].Absent() && (!reverting || !e.Provisional) {
			stakes.Running = append(stakes.Running, e.Key)
		}
	}
	for _, o := range rev.Objects {
		stakes.Desired = append(stakes.Desired, o.Key)
	}
	return stakes
}

// Orphans is for a release with no record. It names the release's live objects
// that an uninstall would have deleted. They suggest that its records are in
// another namespace.
func (s Snapshot) Orphans(results []*Result) (names []string) {
	for _, r := range results {
		if r.Live == nil || object.Terminating(r.Live) {
			continue
		}
		if op, _ := s.Gate.Judge(deletion.Of(r.Key, r.Live, nil)); op == safety.OpDelete {
			names = append(names, r.String())
		}
	}
	return names
}

// Writes returns the requests of the results that have something to write.
func Writes(results []*Result) (requests []*apply.Request) {
	for _, r := range results {
		if r.Op != "" {
			requests = append(requests, r.Request)
		}
	}
	return requests
}
