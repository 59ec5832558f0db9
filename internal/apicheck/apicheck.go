// Package apicheck checks the exported API and the CLI's flags against the
// baselines in api/, which have one line for each feature.
package apicheck

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var record = flag.Bool("record", false, "add new features to the baseline in api/")

// Hold fails if a line of the baseline is not among features, or the reverse.
// With -record it adds the new features. It never takes a line away.
func Hold(t *testing.T, baseline string, features []string) {
	t.Helper()
	data, err := os.ReadFile(baseline)
	require.NoError(t, err)
	released := lines(data)
	if gone := without(released, features); len(gone) > 0 {
		t.Fatalf("this change breaks programs that use:\n%s", strings.Join(gone, "\n"))
	}
	if *record {
		require.NoError(t, os.WriteFile(baseline, []byte(strings.Join(features, "\n")+"\n"), 0o644))
	} else if added := without(features, released); len(added) > 0 {
		t.Fatalf("run `make api` to commit to these for good:\n%s", strings.Join(added, "\n"))
	}
}

func lines(data []byte) []string {
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
