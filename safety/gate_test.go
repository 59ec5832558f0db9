package safety_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// key reads "Deployment.apps shop/web" or "Namespace shop".
func key(text string) bundle.Key {
	kind, name, _ := strings.Cut(text, " ")
	gk := schema.ParseGroupKind(kind)
	k := bundle.Key{Group: gk.Group, Kind: gk.Kind, Name: name}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		k.Namespace, k.Name = namespace, name
	}
	return k
}

func keys(texts ...string) (all []bundle.Key) {
	for _, text := range texts {
		all = append(all, key(text))
	}
	return all
}

func gate(policy safety.Policy) safety.Gate {
	return safety.Gate{Name: "web", Namespace: "shop", StorageNamespace: "records", Policy: policy}
}

// The annotations of live objects.
const (
	ours      = "meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: shop, "
	theirs    = "meta.helm.sh/release-name: db, meta.helm.sh/release-namespace: shop, "
	namesake  = "meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: staging, "
	kept      = "helm.sh/resource-policy: keep, "
	hookLabel = "helm.sh/hook: pre-upgrade, "
)

func live(t *testing.T, annotations, rest string) *unstructured.Unstructured {
	obj := new(unstructured.Unstructured)
	require.NoError(t, yaml.Unmarshal([]byte("metadata: {uid: live, annotations: {"+annotations+"}}\n"+rest), &obj.Object))
	return obj
}

func TestJudgeOwnership(t *testing.T) {
	type deletion = safety.Deletion
	for name, c := range map[string]struct {
		annotations string
		deletion    deletion
		want        string
	}{
		"ours":                          {ours, deletion{}, "delete "},
		"ours, and replaced since":      {ours, deletion{UID: "old"}, "delete "},
		"stripped of its annotations":   {"", deletion{UID: "live"}, "delete "},
		"nobody's":                      {"", deletion{}, "leave this release did not create it"},
		"nobody's, in place of ours":    {"", deletion{UID: "old"}, "leave this release did not create it"},
		"moved to another release":      {theirs, deletion{UID: "live"}, "leave it belongs to release shop/db"},
		"a namesake's":                  {namesake, deletion{}, "leave it belongs to release staging/web"},
		"an owner that would clear":     {`meta.helm.sh/release-name: "\e[2J"`, deletion{}, `leave it belongs to release /\x1b[2J`},
		"just applied":                  {ours, deletion{Applied: true}, "leave the current revision holds it"},
		"kept live":                     {ours + kept, deletion{}, "retain it has helm.sh/resource-policy: keep"},
		"kept, as Helm reads it":        {ours + "helm.sh/resource-policy: ' Keep '", deletion{}, "retain it has helm.sh/resource-policy: keep"},
		"kept in the record":            {ours, deletion{Keep: true}, "retain it has helm.sh/resource-policy: keep"},
		"another resource policy":       {ours + "helm.sh/resource-policy: delete", deletion{}, "delete "},
		"a hook's leftover":             {hookLabel, deletion{Hook: true}, "delete "},
		"a kept hook's leftover":        {hookLabel + kept, deletion{Hook: true}, "delete "},
		"a hook, to a prune":            {hookLabel, deletion{}, "leave this release did not create it"},
		"nobody's, with a hook's name":  {"", deletion{Hook: true}, "leave this release did not create it"},
		"theirs, with a hook's name":    {theirs + hookLabel, deletion{Hook: true}, "leave it belongs to release shop/db"},
		"kept, and now becoming a hook": {ours + kept, deletion{Hook: true}, "retain it has helm.sh/resource-policy: keep"},
	} {
		t.Run(name, func(t *testing.T) {
			d := c.deletion
			d.Object, d.Live = key("ConfigMap shop/a"), live(t, c.annotations, "")
			// Naming an object lifts the protection of its kind, and nothing else.
			for _, policy := range []safety.Policy{{}, {Delete: []bundle.Key{d.Object}, TakeOwnership: true}} {
				op, reason := gate(policy).Judge(d)
				assert.Equal(t, c.want, string(op)+" "+reason)
			}
		})
	}
}

func TestAKeyWithNoNamespaceNamesOnlyTheReleases(t *testing.T) {
	g := gate(safety.Policy{Delete: keys("PersistentVolumeClaim data")})
	for object, want := range map[string]safety.Op{
		"PersistentVolumeClaim shop/data":    safety.OpDelete,
		"PersistentVolumeClaim staging/data": safety.OpRetain,
		"PersistentVolumeClaim records/data": safety.OpRetain,
	} {
		op, _ := g.Judge(safety.Deletion{Object: key(object), Live: live(t, ours, "")})
		assert.Equal(t, want, op, object)
	}
}

func TestAKeyWithNoGroupNamesAny(t *testing.T) {
	crd := safety.Deletion{Object: key("CustomResourceDefinition.apiextensions.k8s.io widgets.example.com"), Live: live(t, ours, "")}
	for listed, want := range map[string]safety.Op{
		"CustomResourceDefinition widgets.example.com":             safety.OpDelete,
		"CustomResourceDefinition.example.com widgets.example.com": safety.OpRetain,
	} {
		op, _ := gate(safety.Policy{Delete: keys(listed)}).Judge(crd)
		assert.Equal(t, want, op, listed)
	}
}

func TestJudgeProtection(t *testing.T) {
	const whenDeleted = "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"
	for _, c := range []struct {
		object, rest string
		retain       []string
		// why is empty for an object that is not protected.
		why string
	}{
		{object: "CustomResourceDefinition.apiextensions.k8s.io widgets.example.com", why: "deleting it would delete its custom resources"},
		{object: "Namespace shop", why: "deleting it would delete all that it holds"},
		{object: "PersistentVolumeClaim shop/data", why: "it holds data"},
		{object: "PersistentVolume disk", why: "it holds data"},
		{object: "StatefulSet.apps shop/db", rest: whenDeleted, why: "deleting it would delete its volume claims"},
		{object: "StatefulSet.apps shop/db", rest: "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}"},
		{object: "StatefulSet.apps shop/db"},
		{object: "Namespace.servicebus.example.com shop/queue"},
		{object: "Secret shop/a", retain: []string{"Secret"}, why: "the policy retains its kind"},
		{object: "Cluster.db.example.com shop/a", retain: []string{"Cluster"}, why: "the policy retains its kind"},
		{object: "Cluster.db.example.com shop/a", retain: []string{"Cluster.db.example.com"}, why: "the policy retains its kind"},
		{object: "Cluster.db.example.com shop/a", retain: []string{"Cluster.example.com", "Secret"}},
	} {
		t.Run(c.object, func(t *testing.T) {
			object, other := key(c.object), key(c.object)
			other.Namespace = "staging"
			want := map[bool]safety.Op{true: safety.OpDelete, false: safety.OpRetain}[c.why == ""]
			for _, d := range []safety.Deletion{
				{Object: object, Live: live(t, ours, c.rest)},
				{Object: object, Live: live(t, hookLabel, c.rest), Hook: true},
			} {
				op, reason := gate(safety.Policy{Retain: c.retain, Delete: []bundle.Key{other}}).Judge(d)
				assert.Equal(t, want, op)
				assert.Equal(t, c.why, reason)

				op, _ = gate(safety.Policy{Retain: c.retain, Delete: []bundle.Key{object}}).Judge(d)
				assert.Equal(t, safety.OpDelete, op, "once it is named")
			}
		})
	}
}

func TestJudgeRetainsWhatWasBorrowed(t *testing.T) {
	d := safety.Deletion{Object: key("ConfigMap shop/a"), Live: live(t, ours, ""), Borrowed: true}
	op, _ := gate(safety.Policy{}).Judge(d)
	assert.Equal(t, safety.OpRetain, op)

	op, _ = gate(safety.Policy{Delete: []bundle.Key{d.Object}}).Judge(d)
	assert.Equal(t, safety.OpDelete, op)
}

func TestJudgeNeverDeletesTheRecords(t *testing.T) {
	records := key("Namespace records")
	op, reason := gate(safety.Policy{Delete: []bundle.Key{records}}).Judge(safety.Deletion{Object: records, Live: live(t, ours, "")})
	assert.Equal(t, safety.OpRetain, op)
	assert.Equal(t, "it holds the release's records", reason)
}

func TestJudgeDoesNotGuess(t *testing.T) {
	op, _ := gate(safety.Policy{}).Judge(safety.Deletion{Object: key("ConfigMap shop/a"), UID: "live"})
	assert.Equal(t, safety.OpUnknown, op)
}
