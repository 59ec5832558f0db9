package keys

// The limits of one analysis, and of one run of one template apart from those it
// includes. The largest public charts stay under a fifth of them.
const (
	maxSteps     = 2_000_000
	maxCallSteps = 50_000
	maxNesting   = 2_000
)

// A meter limits the work of an analysis, so that it ends on any template.
type meter struct {
	tree       *tree
	steps      int
	stepLimit  int // the step at which the current template is abandoned
	nesting    int
	incomplete bool // some reads may have been missed
}

// spent reports whether the current template, or the whole analysis, is at its limit.
func (m *meter) spent() bool {
	if m.steps > maxSteps || m.nesting > maxNesting || len(m.tree.nodes) > 2*maxNodes {
		m.incomplete, m.steps = true, max(m.steps, maxSteps+1)
		return true
	}
	return m.steps > m.stepLimit
}
