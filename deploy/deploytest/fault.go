package deploytest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy"
)

// ErrCrashed kills the process when it is the error of a [Fault]: that call
// and all its later ones fail with it. [Cluster.Process] starts another.
var ErrCrashed = errors.New("deploytest: the process has crashed")

// A Fault makes calls fail. The zero value fails every call.
type Fault struct {
	// Match chooses the calls, as [Call.IsWrite] does. Nil matches them all.
	Match func(Call) bool
	// Nth selects only the nth match, counting from 1. Zero selects every match.
	Nth int
	// After lets the server serve the call first, so that only the reply is lost.
	After bool
	// Do runs when the fault is triggered. It may use the cluster, to act as another
	// writer between two calls, and its own calls can match too.
	Do func(Call)
	// Err is what the call returns. Nil means an internal server error, or,
	// if Do is set, that the call does not fail.
	Err error
}

// A process is what one client of a cluster has to itself.
type process struct {
	crashed   atomic.Bool
	discovery atomic.Pointer[deploy.Discovery]

	mu     sync.Mutex
	faults []*armedFault // replaced on change
}

type armedFault struct {
	Fault
	matches atomic.Int64
}

// Inject adds a fault to this process, until remove is called.
func (c *Cluster) Inject(fault Fault) (remove func()) {
	if fault.Err == nil && fault.Do == nil {
		fault.Err = apierrors.NewInternalError(errors.New("injected fault"))
	}
	p, armed := &c.process, &armedFault{Fault: fault}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(slices.Clip(p.faults), armed)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = slices.DeleteFunc(slices.Clone(p.faults), func(f *armedFault) bool { return f == armed })
	}
}

// Crashed reports whether a fault has killed this process.
func (c *Cluster) Crashed() bool { return c.process.crashed.Load() }

// striking counts the call against each fault, and returns those that it sets off.
func (p *process) striking(made Call) (struck []*armedFault) {
	p.mu.Lock()
	faults := p.faults
	p.mu.Unlock()
	for _, f := range faults {
		if (f.Match == nil || f.Match(made)) && (f.matches.Add(1) == int64(f.Nth) || f.Nth == 0) {
			struck = append(struck, f)
		}
	}
	return struck
}

// strike runs the faults of one side of a call. A crash outranks other errors.
func (p *process) strike(faults []*armedFault, made Call, after bool) (err error) {
	for _, f := range faults {
		if f.After != after {
			continue
		}
		if f.Do != nil {
			f.Do(made)
		}
		if errors.Is(f.Err, ErrCrashed) {
			p.crashed.Store(true)
			return f.Err
		}
		if err == nil {
			err = f.Err
		}
	}
	return err
}

// call passes one request through the process's faults and into the log.
func call[T any](ctx context.Context, c *Cluster, made Call, serve func() (T, error)) (result T, err error) {
	if c.Crashed() {
		return result, ErrCrashed
	}
	if err := ctx.Err(); err != nil {
		return result, err
	}
	faults := c.process.striking(made)
	if made.Err = c.process.strike(faults, made, false); made.Err == nil {
		result, made.Err = serve()
		made.served = made.Err == nil
	}
	if err := c.process.strike(faults, made, true); err != nil {
		var lost T
		result, made.Err = lost, err
	}
	c.server.log.called(made)
	return result, made.Err
}
