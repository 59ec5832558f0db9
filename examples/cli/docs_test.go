package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// documentedCommand captures the arguments, up to a comment, a pipe or a redirection.
var documentedCommand = regexp.MustCompile(`(?m)^(?:\$ |\./)?safehelm ([^#|>\n]+)`)

func TestTheCommandsInTheDocsAreAccepted(t *testing.T) {
	for _, pattern := range []string{"../../docs/cli.md", "../../docs/guides/*.md"} {
		pages, err := filepath.Glob(pattern)
		require.NoError(t, err)
		var lines [][]string
		for _, page := range pages {
			text, err := os.ReadFile(page)
			require.NoError(t, err)
			lines = append(lines, documentedCommand.FindAllStringSubmatch(string(text), -1)...)
		}
		require.NotEmpty(t, lines, pattern)
		for _, line := range lines {
			cmd, args, err := new(app).rootCommand(new(bool)).Find(strings.Fields(line[1]))
			require.NoError(t, err, line[0])
			require.NoError(t, cmd.ParseFlags(args), line[0])
			require.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), line[0])
			require.NoError(t, cmd.ValidateRequiredFlags(), line[0])
			require.NoError(t, cmd.ValidateFlagGroups(), line[0])
		}
	}
}
