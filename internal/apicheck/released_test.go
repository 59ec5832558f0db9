package apicheck

import (
	"crypto/sha1"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// releases holds the Git object ID of each file that api/ had at each released
// commit. The files are copied to testdata, because a shallow clone or an
// archive lacks those commits.
var releases = map[string]map[string]string{
	"493f0cc": {
		"cli.txt": "368db4956d3aec25f24a94fc78af62e01ea16363",
		"go.txt":  "d16db7cdc59135deb09859ef175406571d77848b",
	},
}

// [Hold] alone would accept a break whose line was deleted by hand.
func TestNoReleasedLineIsMissing(t *testing.T) {
	for commit, files := range releases {
		for name, id := range files {
			released, err := os.ReadFile(filepath.Join("testdata", commit, name))
			require.NoError(t, err, "cannot check api/%s without its copy from %s", name, commit)
			require.Equal(t, id, objectID(released), "cannot check api/%s: testdata/%s/%[1]s has been edited, and must be restored", name, commit)
			current, err := os.ReadFile(filepath.Join("../../api", name))
			require.NoError(t, err)
			if gone := without(lines(released), lines(current)); len(gone) > 0 {
				t.Errorf("api/%s has lost lines that %s released:\n%s", name, commit, strings.Join(gone, "\n"))
			}
		}
	}
}

func TestTheCopiesAreOfTheReleasedCommits(t *testing.T) {
	for commit, files := range releases {
		t.Run(commit, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "git", "ls-tree", "--full-tree", commit+":api").Output()
			if err != nil {
				t.Skipf("this is no clone that has %s, so its copies are checked only against their IDs: %v", commit, err)
			}
			inGit := map[string]string{}
			for _, line := range lines(out) {
				fields := strings.Fields(line) // mode, type, ID, name
				inGit[fields[3]] = fields[2]
			}
			require.Equal(t, inGit, files)
		})
	}
}

// objectID is that of a text file, whichever line endings it was checked out with.
func objectID(data []byte) string {
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text)))
}
