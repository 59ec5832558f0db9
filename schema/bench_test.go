package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/schema"
)

func TestEachOfThousandsOfUnknownKeysGetsItsSuggestion(t *testing.T) {
	var defaults, text strings.Builder
	for i := range 3000 {
		if i%50 == 0 {
			fmt.Fprintf(&defaults, "part%d:\n", i/50)
			fmt.Fprintf(&text, "part%d:\n", i/50)
		}
		fmt.Fprintf(&defaults, "  setting%d: 0\n", i)
		fmt.Fprintf(&text, "  seting%d: 1\n", i)
	}
	f := files{"values.yaml": defaults.String(), "templates/a.yaml": "# nothing"}
	findings := compile(t, f.load(t), schema.Options{}).Check(parse(t, text.String()))
	require.Len(t, findings, 3000)
	for _, f := range findings {
		require.Contains(t, f.Suggestions, strings.Replace(f.Path, "seting", "setting", 1))
	}
}

// BenchmarkUnknownKeys shows how the time of a check grows with the number of
// unknown keys. It should grow no faster than they do, even where the chart's
// own keys grow with them.
func BenchmarkUnknownKeys(b *testing.B) {
	lines := func(format string, n int) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format+"\n", i)
		}
		return text.String()
	}
	const closed = `{"patternProperties": {"^(config|setting[0-9]+)$": {}}, "additionalProperties": false}`
	for _, tc := range []struct {
		name, schema, head, line string
		chartGrows               bool
	}{
		{"small chart", "", "", "unknown%d: 1", false},
		{"small closed chart", closed, "", "unknown%d: 1", false},
		{"large chart", "", "", "seting%d: 1", true},
		{"large closed chart", closed, "", "seting%d: 1", true},
		{"one wrapper", "", "app:\n", "  setting%d: 1", true},
		{"free-form map", "", "config:\n", "  log_levle_%d: 1", true},
	} {
		for _, n := range []int{300, 3000} {
			b.Run(fmt.Sprintf("%s/%d", tc.name, n), func(b *testing.B) {
				known := 20
				if tc.chartGrows {
					known = n
				}
				f := files{
					"values.yaml":      lines("setting%d: 0", known) + "config:\n" + lines("  log_level_%d: 0", known),
					"templates/a.yaml": "{{ toYaml .Values.config }}",
				}
				if tc.schema != "" {
					f["values.schema.json"] = tc.schema
				}
				s, text := compile(b, f.load(b), schema.Options{}), tc.head+lines(tc.line, n)
				for b.Loop() {
					require.NotEmpty(b, s.Check(parse(b, text)).UnknownKeys())
				}
			})
		}
	}
}
