package coalesce_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chartutil"
	util4 "helm.sh/helm/v4/pkg/chart/common/util"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil4 "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/engine/helm3"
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

func (g generator) chart(name string, depth int) *charttree.Chart {
	c := &charttree.Chart{Metadata: &charttree.Metadata{Name: name, Version: "1.0.0"}, Values: g.table(4)}
	for _, sub := range []string{"x", "y"}[:min(depth*2, g.IntN(3))] {
		c.AddDependency(g.chart(sub, depth-1))
		for _, alias := range pick(g, nil, []string{""}, []string{""}, []string{sub + "2"}, []string{"", sub + "2"}) {
			c.Metadata.Dependencies = append(c.Metadata.Dependencies, &charttree.Dependency{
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

func input(seed uint64) (*charttree.Chart, map[string]any) {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	return g.chart("top", pick(g, 2, 2, 3)), g.table(4)
}

// A tree is a chart of this library or of either Helm.
type tree[C any] interface {
	ChartFullPath() string
	Dependencies() []C
}

func describe[C tree[C]](t *testing.T, c C) map[string]any {
	declared, err := json.Marshal(reflect.ValueOf(c).Elem().FieldByName("Metadata").Interface())
	require.NoError(t, err)
	out := map[string]any{"path": c.ChartFullPath(), "metadata": string(declared)}
	for i, sub := range c.Dependencies() {
		out[fmt.Sprint(i)] = describe(t, sub)
	}
	return out
}

// An oracle resolves a chart with Helm's own functions.
type oracle func(t *testing.T, c *charttree.Chart, user map[string]any) (values, described map[string]any, err error)

func resolveWithHelm3(t *testing.T, c *charttree.Chart, user map[string]any) (_, _ map[string]any, err error) {
	theirs := helm3.Export(c)
	if err := chartutil.ProcessDependenciesWithMerge(theirs, user); err != nil {
		return nil, nil, err
	}
	values, err := chartutil.CoalesceValues(theirs, user)
	return values, describe(t, theirs), err
}

func resolveWithHelm4(t *testing.T, c *charttree.Chart, user map[string]any) (_, _ map[string]any, err error) {
	theirs := charttree.Export(c, func(c *charttree.Chart) *chart4.Chart {
		return &chart4.Chart{Metadata: charttree.Convert[*chart4.Metadata](c.Metadata), Values: c.Values}
	})
	if err := chartutil4.ProcessDependencies(theirs, user); err != nil {
		return nil, nil, err
	}
	values, err := util4.CoalesceValues(theirs, user)
	return values, describe(t, theirs), err
}

func captureLog(t *testing.T) *bytes.Buffer {
	previous, logged := log.Writer(), new(bytes.Buffer)
	log.SetOutput(logged)
	t.Cleanup(func() { log.SetOutput(previous) })
	return logged
}

func TestResolveEqualsHelm(t *testing.T) {
	t.Run("3", func(t *testing.T) { testAgainst(t, resolveWithHelm3, coalesce.Rules{}) })
	t.Run("4", func(t *testing.T) {
		testAgainst(t, resolveWithHelm4, coalesce.Rules{DropNullDefaults: true, SeparateAliases: true})
	})
}

func testAgainst(t *testing.T, helm oracle, rules coalesce.Rules) {
	logged := captureLog(t)
	var refused, helmLogged int
	const seeds = 2000
	for seed := range uint64(seeds) {
		logged.Reset()
		ours, user := input(seed)
		got, err := coalesce.Resolve(ours, user, rules)
		theirs, theirUser := input(seed)
		require.True(t, reflect.DeepEqual(theirs, ours), "seed %d: the chart changed", seed)
		require.Equal(t, theirUser, user, "seed %d: the user's values changed", seed)
		require.Zero(t, logged.Len())

		values, described, helmErr := helm(t, theirs, theirUser)
		if helmErr != nil {
			refused++
			require.Error(t, err, "seed %d", seed)
			continue
		}
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, values, got.Values, "seed %d", seed)
		require.Equal(t, described, describe(t, helm3.Export(got.Chart)), "seed %d", seed)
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
	c := &charttree.Chart{
		Metadata: &charttree.Metadata{Name: "top", Dependencies: []*charttree.Dependency{{Name: "db", Version: "*", Condition: "db.enabled"}}},
		Values:   parse(`{auth: {password: hunter2, env: {}}}`),
	}
	c.AddDependency(&charttree.Chart{Metadata: &charttree.Metadata{Name: "db", Version: "1.0.0"}, Values: parse(`{global: {tls: {key: hunter2}}}`)})

	got, err := coalesce.Resolve(c, parse(`{auth: {password: {from: hunter2}, env: [a]}, db: {enabled: "false"}, global: {tls: hunter2}}`), coalesce.Rules{})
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

	_, err = coalesce.Resolve(c, parse(`db: hunter2`), coalesce.Rules{})
	assert.EqualError(t, err, "/db: the values of a subchart must be a map, not a string")
}
