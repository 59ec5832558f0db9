package safety_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/safety"
)

func TestMarkdown(t *testing.T) {
	plan := fullPlan("")
	plan.Changes, plan.Problems, plan.ReviewToken = plan.Changes[:4], plan.Problems[:1], "review-4-0123"
	plan.Risks = []safety.Risk{{Kind: safety.RiskStorage, Message: "a claim goes", Held: true, Causes: []safety.Cause{{Message: "/enabled is gone"}}}}
	assert.Equal(t, strings.ReplaceAll(`## 'Upgrade shop/web (web-1.4.2, revision 4): 1 to create, 1 to update, 1 to adopt, 1 refused, 7 unchanged'

### Risks

- **held** 'risk (storage): a claim goes'
  - because '/enabled is gone'

### Problems

- 'it cannot be stored'

### Held for approval

- 'it is Friday'

### Warnings

- 'a port is repeated'

### Changes

- 'create Widget shop/w'
  - differs in every render: 'the whole object'
  - not checked yet: 'its CRD is new'
- 'update Deployment shop/web'
  - differs in every render: '/a, /b'

  '''diff
  ~ /spec/paused: true -> false
  '''

- 'Deployment shop/worker'

  Not applied, because an exclusion keeps the live value:

  '''diff
  ~ /spec/replicas: 5 -> 2
  '''

- 'adopt Service shop/web'
  - 'it belongs to no release'

### Hooks

- 'Job shop/migrate (pre-upgrade)'
  - not checked yet: 'its role is new'

To approve exactly these changes: 'review-4-0123'
`, "'", "`"), plan.Markdown())
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	text := fullPlan("```\n# @all").Markdown()
	assert.Equal(t, strings.Count(fullPlan("").Markdown(), "\n"), strings.Count(text, "\n"))
	assert.Contains(t, text, "- ```` it is Friday```\\n# @all ````\n")
	assert.Contains(t, text, "  ````diff\n  ~ /spec/paused```\\n# @all: true -> false\n  ````\n")
}

func TestMarkdownLeavesOutDiffsThatDoNotFitAComment(t *testing.T) {
	plan := fullPlan("")
	plan.Changes[1].Diff = slices.Repeat(drift.Diff{{Type: drift.Missing, Path: "/data/key", Desired: "value"}}, 5000)
	text := plan.Markdown()
	assert.Contains(t, text, "a diff of 5000 lines is left out")
	assert.Contains(t, text, "/spec/replicas: 5 -> 2")
}
