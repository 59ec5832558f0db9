package apilist_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/internal/apilist"
)

func TestChanged(t *testing.T) {
	asked := map[string]bool{"a/v1": true, "b/v1": true, "c/v1": false, "d/v1": false}
	listed := []string{"a/v1", "c/v1", "e/v1", "c/v1"}

	arrived, gone := apilist.Changed(asked, listed)
	assert.Equal(t, []string{"c/v1"}, arrived)
	assert.Equal(t, []string{"b/v1"}, gone)

	asked[apilist.Whole] = false
	arrived, gone = apilist.Changed(asked, listed)
	assert.Equal(t, []string{"c/v1", "e/v1"}, arrived)
	assert.Equal(t, []string{"b/v1"}, gone)
}

func TestUnanswered(t *testing.T) {
	for name, test := range map[string]struct {
		asked       map[string]bool
		unavailable []string
		want        string
	}{
		"absent":         {map[string]bool{"a/v1/Cart": false}, []string{"a"}, "a/v1/Cart"},
		"listed":         {map[string]bool{"a/v1": true}, []string{"a"}, ""},
		"another group":  {map[string]bool{"a.b/v1": false}, []string{"a", ""}, ""},
		"core group":     {map[string]bool{"v1/Pod": false}, []string{""}, "v1/Pod"},
		"whole list":     {map[string]bool{apilist.Whole: false}, []string{"a"}, apilist.Whole},
		"all groups are": {map[string]bool{apilist.Whole: false}, nil, ""},
	} {
		api, _, found := apilist.Unanswered(test.asked, test.unavailable)
		assert.Equal(t, test.want, api, name)
		assert.Equal(t, test.want != "", found, name)
	}
}
