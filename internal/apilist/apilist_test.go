package apilist_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/internal/apilist"
)

func TestChanged(t *testing.T) {
	listed, unavailable := []string{"a/v1", "b/v1"}, []string{"down"}
	for name, test := range map[string]struct {
		asked map[string]bool
		want  bool
	}{
		"the same answers":    {map[string]bool{"a/v1": true, "c/v1": false}, false},
		"one has come":        {map[string]bool{"a/v1": false}, true},
		"one has gone":        {map[string]bool{"c/v1": true}, true},
		"one does not answer": {map[string]bool{"down/v1": true}, false},
		"the same whole list": {map[string]bool{apilist.Whole: false, "a/v1": true, "b/v1": true}, false},
		"a longer list":       {map[string]bool{apilist.Whole: false, "a/v1": true}, true},
	} {
		assert.Equal(t, test.want, apilist.Changed(test.asked, listed, unavailable), name)
	}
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
