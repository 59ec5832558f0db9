package safety

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "redraw the diagram in docs/safety.md")

// TestDiagram holds the manual to the transition table.
func TestDiagram(t *testing.T) {
	const path = "../docs/safety.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```mermaid\n.*?```")
	want := "```mermaid\n" + diagram() + "```"
	if *update {
		page = block.ReplaceAllLiteral(page, []byte(want))
		require.NoError(t, os.WriteFile(path, page, 0o644))
	}
	assert.Equal(t, []string{want}, block.FindAllString(string(page), -1), "run: go test ./safety -run TestDiagram -update")
}

// diagram draws the fallible phases in one box, so that their failures are drawn once.
func diagram() string {
	var b strings.Builder
	b.WriteString("stateDiagram-v2\n    state Attempt {\n")
	for _, phase := range fallible {
		fmt.Fprintf(&b, "        %s\n", phase)
	}
	b.WriteString("    }\n")
	for _, t := range transitions {
		var label []string
		if t.on != Done {
			label = append(label, string(t.on))
		}
		if t.when.name != "" {
			label = append(label, "["+t.when.name+"]")
		}
		from := t.from
		if slices.Equal(from, fallible) {
			from = []Phase{"Attempt"}
		}
		for _, phase := range from {
			arrow := fmt.Sprintf("    %s --> %s: %s", cmp.Or(phase, "[*]"), t.to, strings.Join(label, " "))
			b.WriteString(strings.TrimSuffix(arrow, ": ") + "\n")
		}
	}
	return b.String()
}

// A walk is a state of the machine, and the work done in its attempt so far.
type walk struct {
	Progress
	done string
}

// explore visits every step that can be reached, with steps that may change
// from one call to the next, as a caller's policy can.
func explore(action Action, visit func(from walk, s situation, to Progress)) {
	var choices []Steps
	for i := range 4 * 3 * 2 {
		choices = append(choices, Steps{
			NoWait: i&1 != 0, EarlyPostHooks: i&2 != 0, MaxAttempts: 2,
			OnFailure: []FailureMode{"", FailureRollback, FailureCleanUp}[i/4%3], Tests: []TestMode{"", TestsRequire}[i/12],
		})
	}
	var observations []Observation
	for _, outcome := range []Outcome{Done, Failed, Retry, Accept, Pending, Advanced, Recovered} {
		for i := range 4 {
			observations = append(observations, Observation{Outcome: outcome, Fallback: i&1 != 0, Pruned: i&2 != 0})
		}
	}
	queue, seen := []walk{{Progress: Start(action, time.Time{})}}, map[walk]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for _, steps := range choices {
			for _, obs := range observations {
				to := walk{Step(from.Progress, obs, steps, time.Time{}), from.done}
				visit(from, situation{from.Progress, obs, steps}, to.Progress)
				switch {
				case to.Unready, from.Unready && to.Phase == Waiting: // the attempt goes on where it stopped
				case !slices.Contains(fallible, to.Phase) || !slices.Contains(fallible, from.Phase):
					to.done = ""
				case from.Phase == Applying && to.Phase == Pruning && steps.NoWait:
					to.done += "Applying Waiting "
				case to.Phase != from.Phase:
					to.done += string(from.Phase) + " "
				}
				if to.Attempt, to.Failure = 1, ""; !seen[to] && len(to.done) < 200 {
					seen[to], queue = true, append(queue, to)
				}
			}
		}
	}
}

func TestEveryPath(t *testing.T) {
	deploying := []string{
		"Preparing PreHooks Applying Waiting Pruning PostHooks Testing",
		"Preparing PreHooks Applying PostHooks Waiting Pruning Testing",
	}
	complete := map[Action][]string{
		Install: deploying, Upgrade: deploying, Rollback: deploying, Test: {"Testing"}, Uninstall: {"PreHooks Deleting PostHooks"},
	}
	taken := map[string]bool{}
	for action := range complete {
		explore(action, func(from walk, s situation, to Progress) {
			if to.Phase == from.Phase {
				if s.obs.Outcome == Retry && slices.Contains(fallible, to.Phase) {
					from.Failures = 0
				}
				if to != from.Progress {
					t.Fatalf("%s changed %+v into %+v", s.obs.Outcome, from, to)
				}
				return
			}
			i := slices.IndexFunc(transitions, func(t transition) bool { return t.fits(from.Phase, s.obs.Outcome, s) })
			taken[fmt.Sprint(i, from.Phase)] = true
			switch to.Phase {
			case Committing, Forgetting:
				require.Contains(t, complete[to.Action], from.done+string(from.Phase), "no work is skipped or done twice")
			case Deleting:
				require.Equal(t, Uninstall, action, "recovery never uninstalls")
			case RollingBack:
				require.True(t, from.Action == Upgrade && s.steps.OnFailure == FailureRollback && s.obs.Fallback, "%+v", s)
			case CleaningUp:
				require.True(t, (from.Action == Install || from.Action == Upgrade) && s.steps.OnFailure != "" && !s.obs.Pruned, "%+v", s)
			default:
			}
		})
	}
	for i, transition := range transitions {
		// A row need not apply to each of its phases: an uninstall is never rolled back.
		assert.True(t, slices.ContainsFunc(transition.from, func(from Phase) bool { return from == start || taken[fmt.Sprint(i, from)] }),
			"the transition from %v to %s is never taken", transition.from, transition.to)
	}
}

func TestNoPhaseIsADeadEnd(t *testing.T) {
	for _, transition := range transitions {
		_, goesOn := next(transition.to, Done, situation{})
		assert.NotEqual(t, transition.to.AtRest(), goesOn, transition.to)
	}
}
