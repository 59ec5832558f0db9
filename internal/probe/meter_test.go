package probe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// These limits take seconds to reach through an engine.
func TestLimitsOnSteps(t *testing.T) {
	for _, tc := range []struct {
		limit int
		call  func(*meter) error
	}{
		{maxSteps, func(m *meter) error { _, err := m.step(); return err }},
		{maxTplCalls, (*meter).countTpl},
		{maxBuilt >> 20, func(m *meter) error { return m.spend(1 << 20) }},
	} {
		m, calls := &meter{ctx: t.Context()}, 0
		for ; m.Exceeded() == nil; calls++ {
			_ = tc.call(m)
		}
		assert.Equal(t, tc.limit+1, calls)
	}
}

func TestValuesIn(t *testing.T) {
	for text, want := range map[string]int{"a: b\n": 1, "[1, 2, 3]\n": 3, "[1,\n2]\n": 2, "a:\n  b: c\n": 4, "- a: b\n": 3, "{a: b}\n": 3} {
		assert.Equal(t, want, valuesIn(text), text)
	}
}
