package probe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// These limits take seconds to reach through an engine.
func TestLimitsOnSteps(t *testing.T) {
	for _, tc := range []struct {
		limit int
		call  func(*Meter) (string, error)
	}{
		{maxSteps, func(m *Meter) (string, error) { return m.Step(0) }},
		{maxTplCalls, func(m *Meter) (string, error) { return m.Template("text") }},
		{maxPrinted >> 20, func(m *Meter) (string, error) { return m.Step(1 << 20) }},
	} {
		m, calls := NewMeter(t.Context(), nil, false), 0
		for ; m.Exceeded() == nil; calls++ {
			_, _ = tc.call(m)
		}
		assert.Equal(t, tc.limit+1, calls)
	}
}
