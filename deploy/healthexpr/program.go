package healthexpr

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"

	"github.com/safehelm/safehelm/internal/printable"
)

const (
	// maxCost is in CEL's units, of about one for each step. It is a tenth of
	// what Kubernetes allows a validation rule, since checks run in every reconcile.
	maxCost = 100_000
	// maxLength is in bytes.
	maxLength = 4096
)

// errBroken marks an expression that no change of status is expected to mend.
var errBroken = errors.New("cannot be used")

// newEnv has the libraries that Flux's has.
func newEnv() (*cel.Env, error) {
	return cel.NewEnv(cel.DefaultUTCTimeZone(true), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Encoders())
}

// A program is one expression of a check.
type program struct {
	name string
	cel.Program
}

// compile returns nil for an empty expression. It cannot check types, because
// any top-level field of an object is a variable.
func compile(env *cel.Env, name, text string) (*program, error) {
	if text == "" {
		return nil, nil
	} else if len(text) > maxLength {
		return nil, fmt.Errorf("%s has %d bytes; the limit is %d", name, len(text), maxLength)
	}
	parsed, issues := env.Parse(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s, line %d, column %d: %s", name, first.Location.Line(), first.Location.Column()+1, printable.Line(first.Message))
	}
	for _, call := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.CallKind)) {
		// Cost is counted after a call, and one call of these can fill the memory.
		if function := call.AsCall().FunctionName(); function == "replace" || function == "join" {
			return nil, fmt.Errorf("%s calls %s, whose cost cannot be bounded", name, function)
		}
	}
	p, err := env.Program(parsed, cel.CostTracking(bySize{}), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &program{name, p}, nil
}

func (p *program) eval(ctx context.Context, variables map[string]any) (bool, error) {
	value, _, err := p.ContextEval(ctx, variables)
	if cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && cancelled.Cause == interpreter.CostLimitExceeded {
		return false, fmt.Errorf("the expression %s %w: it costs more than the limit of %d", p.name, errBroken, maxCost)
	} else if err != nil {
		return false, fmt.Errorf("the expression %s: %w", p.name, err)
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the expression %s %w: it gives a %s, and not true or false", p.name, errBroken, value.Type().TypeName())
	}
	return bool(holds), nil
}

// bySize prices a call by its arguments. CEL does that only in an expression
// whose types were checked, and would let a string be doubled for one unit.
type bySize struct{}

func (bySize) CallCost(_, _ string, args []ref.Val, _ ref.Val) *uint64 {
	cost := 1
	for i, arg := range args {
		switch arg := arg.(type) {
		case types.String:
			cost += len(arg) / 10
		case types.Bytes:
			cost += len(arg) / 10
		case traits.Lister:
			if i > 0 { // to append to a list, or to index it, does not walk it
				size, _ := arg.Size().(types.Int)
				cost += int(size)
			}
		}
	}
	return new(uint64(cost))
}
