package coalesce_test

import (
	"bytes"
	"fmt"
	"log"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// A generator draws from few names, so that charts and values often collide.
type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) table(depth int) map[string]any {
	table := map[string]any{}
	for range g.IntN(5) {
		switch key := pick(g, "a", "b", "a", "b", "on", "global", "tags", "exports", "x", "y", "z"); {
		case key == "on":
			table[key] = pick[any](g, true, false, false, "false", nil)
		case depth > 0 && (key > "b" && g.IntN(25) > 0 || g.IntN(2) == 0):
			table[key] = g.table(depth - 1)
		case key <= "b" || depth > 0:
			table[key] = pick[any](g, nil, nil, true, false, 1.0, "text", []any{"item"})
		}
	}
	return table
}

func (g generator) chart(name string, depth int) *chart.Chart {
	c := &chart.Chart{Metadata: &chart.Metadata{Name: name, Version: "1.0.0"}, Values: g.table(4)}
	for _, sub := range []string{"x", "y"}[:min(depth*2, g.IntN(3))] {
		c.AddDependency(g.chart(sub, depth-1))
		for _, alias := range pick(g, nil, []string{""}, []string{""}, []string{sub + "2"}, []string{"", sub + "2"}) {
			c.Metadata.Dependencies = append(c.Metadata.Dependencies, &chart.Dependency{
				Name: sub, Alias: alias, Version: pick(g, "1.x", "1.x", "1.x", "2.x"),
				Condition: pick(g, "", sub+".on", "on", "a.on,"+sub+".on", "global.on, on"),
				Tags:      pick(g, nil, []string{"a"}, []string{"on", "b"}),
				ImportValues: pick(g, nil, []any{"a"}, []any{map[string]any{"child": "a", "parent": "b.a"}},
					[]any{map[string]any{"child": "b", "parent": "a"}, map[string]any{"child": "a", "parent": "a"}}),
			})
		}
	}
	return c
}

func input(seed uint64) (*chart.Chart, map[string]any) {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	return g.chart("top", 2), g.table(4)
}

func describe(c *chart.Chart) map[string]any {
	out := map[string]any{"path": c.ChartFullPath(), "dependencies": c.Metadata.Dependencies}
	for i, sub := range c.Dependencies() {
		out[fmt.Sprint(i)] = describe(sub)
	}
	return out
}

func captureLog(t *testing.T) *bytes.Buffer {
	previous, logged := log.Writer(), new(bytes.Buffer)
	log.SetOutput(logged)
	t.Cleanup(func() { log.SetOutput(previous) })
	return logged
}

func TestResolveEqualsHelm(t *testing.T) {
	logged := captureLog(t)
	var refused, helmLogged int
	const seeds = 4000
	for seed := range uint64(seeds) {
		logged.Reset()
		ours, user := input(seed)
		preview, previewErr := coalesce.Preview(ours, user)
		theirs, theirUser := input(seed)
		require.True(t, assert.ObjectsAreEqualValues(theirs.Values, ours.Values), "seed %d: Preview changed the chart", seed)
		require.Equal(t, describe(theirs), describe(ours), "seed %d: Preview changed the chart", seed)
		got, err := coalesce.Resolve(ours, user)
		require.Equal(t, theirUser, user, "seed %d: the user's values changed", seed)
		require.Zero(t, logged.Len())

		var want chartutil.Values
		helmErr := chartutil.ProcessDependenciesWithMerge(theirs, theirUser)
		if helmErr == nil {
			want, helmErr = chartutil.CoalesceValues(theirs, theirUser)
		}
		if helmErr != nil {
			refused++
			require.Error(t, err, "seed %d", seed)
			require.Error(t, previewErr, "seed %d", seed)
			continue
		}
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, map[string]any(want), got.Values, "seed %d", seed)
		require.Equal(t, got.Values, preview.Values, "seed %d", seed)
		require.Equal(t, describe(theirs), describe(got.Chart), "seed %d", seed)
		helmLogged += min(logged.Len(), 1)
	}
	assert.Less(t, refused, seeds/4, "most inputs must reach the comparison")
	assert.Greater(t, helmLogged, seeds/10, "many inputs must be ones that make Helm log")
}

func TestOdditiesHoldNoValue(t *testing.T) {
	parse := func(text string) (m map[string]any) {
		require.NoError(t, yaml.Unmarshal([]byte(text), &m))
		return m
	}
	c := &chart.Chart{
		Metadata: &chart.Metadata{Name: "top", Dependencies: []*chart.Dependency{{Name: "db", Version: "*", Condition: "db.enabled"}}},
		Values:   parse(`{auth: {password: hunter2, env: {}}}`),
	}
	c.AddDependency(&chart.Chart{Metadata: &chart.Metadata{Name: "db", Version: "1.0.0"}, Values: parse(`{global: {tls: {key: hunter2}}}`)})

	got, err := coalesce.Preview(c, parse(`{auth: {password: {from: hunter2}, env: [a]}, db: {enabled: "false"}, global: {tls: hunter2}}`))
	require.NoError(t, err)
	assert.ElementsMatch(t, []coalesce.Oddity{
		{Path: "/auth/password", Message: "is a map, and replaces a default that is a string", Replaces: true},
		{Path: "/auth/env", Message: "is a list, and replaces a default that is a map", Replaces: true, Harmless: true},
		{Path: "/db/enabled", Message: "is a string, not a boolean, so it does not switch the subchart db on or off"},
		{Path: "/db/global/tls", Message: "is a string, which does not reach /db because it is a map there"},
	}, got.Oddities)
	assert.Equal(t, []string{"/db/enabled"}, got.Conditions)

	valuetree.Walk(got.Values, "", func(_ string, value any) {
		if table, ok := value.(map[string]any); ok {
			clear(table)
		}
	})
	assert.Equal(t, parse(`{auth: {password: hunter2, env: {}}}`), c.Values, "the result shares nothing with the chart")

	_, err = coalesce.Preview(c, parse(`db: hunter2`))
	assert.EqualError(t, err, "/db: the values of a subchart must be a map, not a string")
}
