//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
)

func TestAPlainRetryRecoversFromASignal(t *testing.T) {
	s := newSite(t)
	const flags = " --lock-ttl 1s --history-max 0"
	upgrade := func(generation int) string {
		return fmt.Sprintf("apply web %s --set generation=%d", many, generation) + flags
	}
	s.run(exitDone, upgrade(0))
	before := s.writes.Load()
	s.run(exitDone, upgrade(1)+" --lock-ttl 1h") // with no renewals among its writes
	writes := s.writes.Load() - before
	require.Greater(t, writes, int64(200))

	// The first writes store the intent and the record, and the last prune and commit.
	generation := 1
	for _, n := range []int64{1, 2, 3, writes / 5, writes * 2 / 5, writes * 3 / 5, writes * 4 / 5, writes - 6, writes - 2, writes - 1} {
		generation++
		require.Equal(t, -1, s.interrupt(upgrade(generation), n, syscall.SIGKILL), "it was not killed at write %d", n)
		s.run(exitDone, upgrade(generation))
		s.requireGeneration(generation, generation+1)
	}

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		generation++
		require.Equal(t, exitFailed, s.interrupt(upgrade(generation)+" --lock-ttl 1h", 20, signal))
		assert.NotContains(t, s.run(exitDone, upgrade(generation)+" --timeout 30s").stderr, "lock")
		s.requireGeneration(generation, generation+1)
	}
}

func TestAKillAtEveryWrite(t *testing.T) {
	for name, tt := range map[string]struct {
		before []string
		line   string
		check  func(*site)
	}{
		"install": {nil, applyWeb, func(s *site) {
			assert.Equal(s, "v1", s.tag())
			assert.Equal(s, []string{"deployed"}, s.history())
		}},
		"rollback": {[]string{applyWeb, applyWeb + "--set tag=v2"}, "rollback web --wait=false", func(s *site) {
			assert.Equal(s, "v1", s.tag(), "it is rolled back once")
			assert.Equal(s, []string{"superseded", "superseded", "deployed"}, s.history())
		}},
		"uninstall": {[]string{applyWeb}, "uninstall web --ignore-not-found", func(s *site) {
			assert.Nil(s, s.get("Deployment", "web"))
			secrets, err := s.cluster.List(s.Context(), deploy.Query{Kind: s.ref("Secret", "").GroupVersionKind(), Namespace: s.namespace})
			require.NoError(s, err)
			assert.Empty(s, secrets, "no record and no state is left")
		}},
	} {
		prepare := func(t *testing.T) *site {
			s := newSite(t)
			for _, line := range tt.before {
				s.run(exitDone, line)
			}
			s.writes.Store(0)
			return s
		}
		t.Run(name, func(t *testing.T) {
			undisturbed := prepare(t)
			undisturbed.run(exitDone, tt.line)
			tt.check(undisturbed)
			// After its last write the command has finished, and the next run is a new request.
			for n := range undisturbed.writes.Load() - 1 {
				t.Run(fmt.Sprint(n+1), func(t *testing.T) {
					t.Parallel()
					s := prepare(t)
					require.Equal(t, -1, s.interrupt(tt.line+" --lock-ttl 1s", n+1, syscall.SIGKILL))
					s.run(exitDone, tt.line)
					tt.check(s)
				})
			}
		})
	}
}

// interrupt signals the program as the server takes its nth write, and returns
// the exit status, which is -1 if the signal ended it.
func (s *site) interrupt(line string, n int64, signal syscall.Signal) int {
	s.Helper()
	binary, err := os.Executable()
	require.NoError(s, err)
	cmd := exec.CommandContext(s.Context(), binary, s.args(line)...)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	started := make(chan struct{})
	s.atWrite(n, func() {
		<-started
		assert.NoError(s, cmd.Process.Signal(signal))
	})
	require.NoError(s, cmd.Start())
	close(started)
	_ = cmd.Wait()
	s.written.Store(nil)
	return cmd.ProcessState.ExitCode()
}

// requireGeneration requires what an undisturbed run would have left.
func (s *site) requireGeneration(generation, revisions int) {
	s.Helper()
	want, got := map[string]string{}, map[string]string{}
	for i := range 200 {
		want[fmt.Sprintf("item-%d", i+5*generation)] = strconv.Itoa(generation)
	}
	live, err := s.cluster.List(s.Context(), deploy.Query{Kind: s.ref("ConfigMap", "").GroupVersionKind(), Namespace: s.namespace})
	require.NoError(s, err)
	for _, obj := range live {
		got[obj.GetName()], _, _ = unstructured.NestedString(obj.Object, "data", "generation")
	}
	require.Equal(s, want, got)
	require.Equal(s, append(slices.Repeat([]string{"superseded"}, revisions-1), "deployed"), s.history())
}
