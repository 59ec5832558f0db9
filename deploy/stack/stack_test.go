package stack

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/envelope"
)

// releasesOf reads "a:b,c other/b" as two releases, of which the first has two needs.
func releasesOf(text string) (releases []Release) {
	for word := range strings.FieldsSeq(text) {
		name, needs, _ := strings.Cut(word, ":")
		r := Release{Release: deploy.Release{Name: name, Namespace: "ns"}, Needs: strings.Fields(strings.ReplaceAll(needs, ",", " "))}
		if namespace, name, ok := strings.Cut(name, "/"); ok {
			r.Namespace, r.Name = namespace, name
		}
		releases = append(releases, r)
	}
	return releases
}

func describe(g graph) string {
	var words []string
	for _, i := range g.order {
		var needs []string
		for _, id := range g.idsOf(g.needs[i]) {
			needs = append(needs, id.Name)
		}
		words = append(words, strings.TrimSuffix(g.ids[i].Name+":"+strings.Join(needs, ","), ":"))
	}
	return strings.Join(words, " ")
}

func TestOrder(t *testing.T) {
	for given, want := range map[string][2]string{
		"b a":                  {"b a", "a b"},
		"c:b b:a a x":          {"a b:a c:a,b x", "x c b:c a:c,b"},
		"d:b,c,b b:a c:a a":    {"a b:a c:a d:a,b,c", "d c:d b:d a:d,c,b"},
		"x:other/a a other/a:": {"a x:a a", "a x a:x"},
	} {
		s, err := New(releasesOf(given)...)
		require.NoError(t, err)
		require.Equal(t, want, [2]string{describe(s.graph), describe(s.graph.reversed())}, given)
	}
}

func TestNewNamesTheFault(t *testing.T) {
	for given, want := range map[string]string{
		"":                        "it has 0 releases",
		strings.Repeat("a ", 501): "from 1 to 500",
		"a:a":                     "a cycle: ns/a needs ns/a",
		"x:a a:b b:c c:a":         "a cycle: ns/a needs ns/b needs ns/c needs ns/a",
		"a:typo":                  `release ns/a needs "typo", which is not in the stack`,
		"x:a a other/a":           "write it with its namespace",
		"a a":                     "release ns/a is listed twice",
		"A":                       `release name "A"`,
	} {
		_, err := New(releasesOf(given)...)
		require.ErrorIs(t, err, deploy.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

func TestUnmarshalTakesAllOrNothing(t *testing.T) {
	good, err := os.ReadFile("testdata/v1-removal.stack")
	require.NoError(t, err)
	payload, err := wire.Unwrap(good)
	require.NoError(t, err)
	edited := func(old, replacement string) []byte {
		return wire.Wrap([]byte(strings.Replace(string(payload), old, replacement, 1)))
	}
	for want, data := range map[string][]byte{
		"it is empty":                nil,
		"cut short":                  good[:len(good)-9],
		"not a safehelm stack":       envelope.Format{Kind: "bundle", Version: 1}.Wrap(payload),
		"this build reads version 1": envelope.Format{Kind: "stack", Version: 2}.Wrap(payload),
		"0 releases":                 wire.Wrap([]byte("{}")),
		"not in the stack":           edited(`"name":"kinds"`, `"name":"other"`),
		"not packed with the others": edited(`"sequence":2`, `"sequence":3`),
	} {
		b, err := Unmarshal(data)
		require.Nil(t, b)
		require.ErrorIs(t, err, deploy.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}
