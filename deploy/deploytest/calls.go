package deploytest

import (
	"slices"
	"strings"
	"sync"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Verb names a method of [deploy.Cluster] or [deploy.LogReader].
type Verb string

// The verbs.
const (
	Get      Verb = "get"
	List     Verb = "list"
	Discover Verb = "discover"
	Logs     Verb = "logs"
	Create   Verb = "create"
	Update   Verb = "update"
	Apply    Verb = "apply"
	Patch    Verb = "patch"
	Merge    Verb = "merge"
	Fold     Verb = "fold"
	Delete   Verb = "delete"
)

// A Call is one request. It holds nothing of the object's content.
type Call struct {
	Verb Verb
	// Ref is as the caller gave it. It has no name for a list, or for a
	// creation with generateName, and is zero for discovery.
	Ref     deploy.Ref
	DryRun  bool
	Manager string
	// Err is the error that the call returned. It is nil until then.
	Err error

	served bool // the server accepted it, whatever the caller was told
}

// IsWrite reports whether the call asks for a change, which a dry run does not.
func (c Call) IsWrite() bool {
	switch c.Verb {
	case Get, List, Discover, Logs:
		return false
	default:
		return !c.DryRun
	}
}

// String returns the call as in "apply Deployment shop/web (dry run)".
func (c Call) String() string {
	text := strings.TrimRight(string(c.Verb)+" "+c.Ref.String(), " /")
	if c.DryRun {
		text += " (dry run)"
	}
	return text
}

type callLog struct {
	limit     int
	mu        sync.Mutex
	calls     []Call
	deletions []bundle.Key
}

func record[T any](l *callLog, list *[]T, item T) {
	if l.limit < 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if *list = append(*list, item); l.limit > 0 && len(*list) > l.limit {
		*list = (*list)[1:]
	}
}

func (l *callLog) called(c Call)          { record(l, &l.calls, c) }
func (l *callLog) deleted(key bundle.Key) { record(l, &l.deletions, key) }

// Calls returns the calls of every process, in the order in which they returned.
// Calls that a process makes after its crash are left out.
func (c *Cluster) Calls() []Call {
	l := &c.server.log
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.calls)
}

// Writes returns the writes that the server accepted, deletions included, even
// if they changed nothing or their reply was lost.
func (c *Cluster) Writes() []Call {
	return slices.DeleteFunc(c.Calls(), func(made Call) bool { return !made.served || !made.IsWrite() })
}

// Deleted returns the objects whose deletion has begun, whatever caused it: a
// call, garbage collection, the deletion of a namespace or CRD, or a Job's time to
// live.
func (c *Cluster) Deleted() []bundle.Key {
	l := &c.server.log
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.deletions)
}

// ResetCalls empties the log of calls and deletions.
func (c *Cluster) ResetCalls() {
	l := &c.server.log
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls, l.deletions = nil, nil
}
