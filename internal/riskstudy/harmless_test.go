package riskstudy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/safety"
)

// A tally counts plans, and fails unless exactly the harmful ones are held.
type tally struct {
	// harmful has the reason for each change that really does lasting harm.
	harmful              tree
	plans, held, refused int
}

func newTally(t *testing.T) *tally {
	c := &tally{harmful: read(t, "testdata/harmful.yaml")}
	t.Cleanup(func() {
		t.Logf("%d plans, %d held; %d more did not render or were refused", c.plans, c.held, c.refused)
	})
	return c
}

// count reports whether a plan can be carried out.
func (c *tally) count(t *testing.T, label string, plan *safety.Plan) bool {
	if plan == nil || len(plan.Problems) > 0 {
		c.refused++
		return false
	}
	if c.plans++; len(plan.Holds) > 0 {
		c.held++
	}
	if _, harmful := c.harmful[label]; harmful != (len(plan.Holds) > 0) {
		t.Errorf("%s: harmful: %t, holds: %q\n%v", label, harmful, plan.Holds, plan.Risks)
	}
	return true
}

// TestHistory upgrades each chart through its versions, with unchanged values.
func TestHistory(t *testing.T) {
	root := os.Getenv("CHART_HISTORY")
	if root == "" {
		t.Skip("set CHART_HISTORY to a folder of <chart>/<version> folders")
	}
	tally, files := newTally(t), productionValues(t)
	charts, err := filepath.Glob(filepath.Join(root, "[a-z]*"))
	require.NoError(t, err)
	for _, dir := range charts {
		chart := filepath.Base(dir)
		t.Run(chart+"/default", func(t *testing.T) { walkVersions(t, tally, dir, "default", nil) })
		if files[chart] != "" {
			t.Run(chart+"/production", func(t *testing.T) { walkVersions(t, tally, dir, "production", read(t, files[chart])) })
		}
	}
	assert.Positive(t, tally.plans)
}

func walkVersions(t *testing.T, tally *tally, dir, valuesName string, values tree) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	slices.SortFunc(entries, func(a, b os.DirEntry) int {
		order, _ := version.MustParseSemantic(a.Name()).Compare(b.Name())
		return order
	})
	var r *release
	for _, entry := range entries {
		chartDir := filepath.Join(dir, entry.Name())
		if r != nil {
			r.load(filepath.Base(dir), chartDir)
			next := r.with(values)
			plan := r.plan(next)
			if tally.count(t, filepath.Base(dir)+" "+entry.Name()+" "+valuesName, plan) {
				next.Approval = plan.Approval
				_, err := r.deployer.Apply(t.Context(), next)
				require.NoError(t, err)
				continue
			}
		}
		// The walk begins, or begins again after a version that cannot be upgraded to.
		r = newRelease(t)
		r.load(filepath.Base(dir), chartDir)
		if _, err := r.deployer.Apply(t.Context(), r.with(values)); err != nil {
			t.Logf("%s does not install: %.300v", entry.Name(), err)
			r = nil
		}
	}
}

// editsOf changes every image, all resources, all replica counts and the hosts,
// and turns on each feature that is off.
func editsOf(production, defaults tree) (edits []variant) {
	images, resources, replicas, hosts := production, production, production, production
	walk(defaults, "", func(pointer, key string, value any) {
		if own, ok := valuetree.Lookup(production, pointer); ok {
			value = own
		}
		switch n, counted := value.(float64); {
		case key == "tag":
			images = set(images, pointer, "99.0.0")
		case key == "resources" && valuetree.Kind(value) == "a map":
			resources = set(resources, pointer+"/requests/memory", "48Mi")
		case counted && (key == "replicas" || key == "replicaCount"):
			replicas = set(replicas, pointer, n+2)
		case key == "enabled" && value == false && strings.Count(pointer, "/") <= 3:
			edits = append(edits, variant{label: pointer, values: set(production, pointer, true)})
		}
	})
	walk(production, "", func(pointer, key string, value any) {
		if list, _ := value.([]any); key == "hosts" && len(list) > 0 {
			var another any = "new.example"
			if first, ok := list[0].(tree); ok {
				another = set(first, "/host", another)
			}
			hosts = set(hosts, pointer, append(slices.Clip(list), another))
		}
	})
	for label, values := range map[string]tree{"images": images, "resources": resources, "replicas": replicas, "hosts": hosts} {
		if !valuetree.Equal(values, production) {
			edits = append(edits, variant{label: label, values: values})
		}
	}
	return edits
}

func TestOrdinaryEdits(t *testing.T) {
	tally := newTally(t)
	eachInstalled(t, func(r *release, production tree) {
		content, _ := r.render(production)
		for _, edit := range editsOf(production, content.Chart.Defaults) {
			tally.count(r.T, filepath.Base(r.Name())+" "+edit.label, r.plan(r.with(edit.values)))
		}
	})
	assert.Positive(t, tally.plans)
}
