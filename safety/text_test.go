package safety_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// fullPlan has every kind of line, and text at the end of each free field.
func fullPlan(text string) *safety.Plan {
	object := func(name string) bundle.Key { return key(name + text) }
	changed := func(path string, live, desired any) drift.Diff {
		return drift.Diff{{Type: drift.Changed, Path: path + text, Live: live, Desired: desired}}
	}
	return &safety.Plan{
		Name: "web" + text, Namespace: "shop", Action: safety.Upgrade, Revision: 4, Chart: "web-1.4.2" + text, Unchanged: 7,
		Changes: []safety.Change{
			{Op: safety.OpCreate, Object: object("Widget shop/w"), Unchecked: "its CRD is new" + text, Unstable: []string{""}},
			{Op: safety.OpUpdate, Object: object("Deployment shop/web"), Diff: changed("/spec/paused", true, false), Unstable: []string{"/a", "/b" + text}},
			{Op: safety.OpNone, Object: object("Deployment shop/worker"), Suppressed: changed("/spec/replicas", 5.0, 2.0)},
			{Op: safety.OpAdopt, Object: object("Service shop/web"), Reason: "it belongs to no release" + text},
			{Op: safety.OpRecreate, Object: object("Job shop/seed")},
			{Op: safety.OpDelete, Object: object("ConfigMap shop/old")},
			{Op: safety.OpRetain, Object: object("Namespace old")},
			{Op: safety.OpLeave, Object: object("ConfigMap shop/moved")},
			{Op: safety.OpUnknown, Object: object("Gadget shop/g")},
		},
		Hooks:    []safety.Hook{{Event: bundle.PreUpgrade, Object: object("Job shop/migrate"), Unchecked: "its role is new" + text}},
		Warnings: []string{"a port is repeated" + text},
		Problems: []safety.Problem{
			{Message: "it cannot be stored" + text},
			{Object: object("Service shop/db"), Message: "it is forbidden"},
			{Object: object("Service shop/api"), Template: "web/templates/api.yaml" + text, Message: "its port is invalid"},
		},
		Holds: []string{"it is Friday" + text}, Approval: "0123abcd",
	}
}

func TestPlanText(t *testing.T) {
	assert.Equal(t, `Upgrade shop/web (web-1.4.2, revision 4): 1 to create, 1 to update, 1 to adopt, 1 to recreate, 1 to delete, 1 to retain, 1 to leave, 1 unknown, 3 refused, 7 unchanged
  + create Widget shop/w
      differs in every render: the whole object
      not checked yet: its CRD is new
  ~ update Deployment shop/web
      ~ /spec/paused: true -> false
      differs in every render: /a, /b
  = Deployment shop/worker
      not applied, because an exclusion keeps the live value:
        ~ /spec/replicas: 5 -> 2
  ~ adopt Service shop/web: it belongs to no release
  ! recreate Job shop/seed
  - delete ConfigMap shop/old
  = retain Namespace old
  = leave ConfigMap shop/moved
  ? unknown Gadget shop/g
  > hook Job shop/migrate (pre-upgrade)
      not checked yet: its role is new
warning: a port is repeated
problem: it cannot be stored
problem: Service shop/db: it is forbidden
problem: Service shop/api (web/templates/api.yaml): its port is invalid
held: it is Friday
approval token: 0123abcd
`, fullPlan("").String())
}

func TestPlanSummary(t *testing.T) {
	plan := safety.Plan{Name: "web", Namespace: "shop", Chart: "web-1", Revision: 2}
	assert.Equal(t, "shop/web already has this input at revision 2", plan.Summary())
	plan.Action = safety.Install
	assert.Equal(t, "Install shop/web (web-1, revision 2): 0 unchanged", plan.Summary())
	plan.Changes = []safety.Change{{Op: safety.OpCreate}, {Op: safety.OpCreate}}
	assert.Equal(t, "Install shop/web (web-1, revision 2): 2 to create", plan.Summary())
}

func TestPlanColor(t *testing.T) {
	colored := fullPlan("").Text(safety.TextOptions{Color: true})
	assert.Contains(t, colored, "\x1b[31m  - delete ConfigMap shop/old\x1b[0m\n")
	assert.Contains(t, colored, "\x1b[32m  + create Widget shop/w\x1b[0m\n")
	assert.Equal(t, fullPlan("").String(), regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(colored, ""))
}

func TestPlanTextStaysText(t *testing.T) {
	got := fullPlan("\x1b[2J\r\n%s\u202e").String()
	assert.Equal(t, fullPlan("").String(), strings.ReplaceAll(got, `\x1b[2J\r\n%s\u202e`, ""))
}

func TestPlanJSON(t *testing.T) {
	data, err := json.Marshal(fullPlan(""))
	require.NoError(t, err)
	var decoded safety.Plan
	require.NoError(t, json.Unmarshal(data, &decoded))
	assert.Equal(t, fullPlan(""), &decoded)
	assert.Contains(t, string(data), `"approval":"0123abcd"`)
}

func TestPlanShowsSecretKeysAndNoValues(t *testing.T) {
	object := func(text string) *unstructured.Unstructured {
		obj := new(unstructured.Unstructured)
		require.NoError(t, yaml.Unmarshal([]byte(text), &obj.Object))
		return obj
	}
	// The Secret's values are canary-old and canary-new.
	before := object("{apiVersion: v1, kind: Secret, data: {password: Y2FuYXJ5LW9sZA==, gone: Y2FuYXJ5LW9sZA==}}")
	after := object("{apiVersion: v1, kind: Secret, data: {password: Y2FuYXJ5LW5ldw==}}")
	copied := drift.Between(
		object("{apiVersion: v1, kind: ConfigMap, data: {url: 'db://app:canary-old@db'}}"),
		object("{apiVersion: v1, kind: ConfigMap, data: {url: 'db://app:canary-new@db'}}"),
	)
	plan := &safety.Plan{Action: safety.Upgrade, Changes: []safety.Change{
		{Op: safety.OpUpdate, Object: key("Secret db"), Diff: drift.Between(before, after)},
		{Op: safety.OpUpdate, Object: key("ConfigMap app"), Diff: copied.Redact(before, after), Labels: map[string]string{"copy": "canary-new"}},
	}}
	data, err := json.Marshal(plan)
	require.NoError(t, err)
	for _, shown := range []string{plan.String(), string(data)} {
		assert.NotRegexp(t, "canary|Y2FuYXJ5", shown)
		for _, want := range []string{"/data/password", "/data/gone", "db://app:(redacted)@db"} {
			assert.Contains(t, shown, want)
		}
	}
}

func TestANoteThatManyObjectsShareIsPrintedOnce(t *testing.T) {
	plan := &safety.Plan{Name: "web", Namespace: "shop", Action: safety.Install}
	for _, name := range []string{"a", "b", "c", "d"} {
		key := bundle.Key{Kind: "Widget", Name: name}
		plan.Changes = append(plan.Changes, safety.Change{Op: safety.OpCreate, Object: key, Unchecked: "its CRD is new"})
		plan.Warnings = append(plan.Warnings, key.String()+": its status is left out")
	}
	assert.Contains(t, plan.String(), `  + create Widget d
not checked yet, for each of 4 objects: its CRD is new
warning: Widget a and 3 more: its status is left out
`)
	assert.Equal(t, 1, strings.Count(plan.String(), "not checked yet"))
}
