package bundle_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
)

func object(kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name},
	}}
}

func TestObjects(t *testing.T) {
	const a, b = "{apiVersion: v1, kind: Pod, metadata: {name: a}}", "{apiVersion: v1, kind: Pod, metadata: {name: b}}"
	for text, want := range map[string]string{
		"":                                   "",
		"# a comment":                        "",
		"---\n" + a + "\n---\n---\n" + b:     "Pod a,Pod b",
		a + "\r\n---\r\n" + b + "\r\n":       "Pod a,Pod b",
		a + "\n--- # next\n" + b:             "Pod a,Pod b",
		"\ufeff" + a:                         "Pod a",
		"{apiVersion: v1, kind: List}":       "",
		"apiVersion: v1\nkind: List\nitems:": "",
		"{apiVersion: v1, kind: List, items: [" + a + "," + b + "]}":          "Pod a,Pod b",
		"{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}]}":     "Pod a",
		"{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}}":  "AllowList a",
		"apiVersion: v1\nkind: Pod\n---x: |\n  ---\nmetadata: {name: inside}": "Pod inside",
	} {
		objects, err := bundle.Document{YAML: text}.Objects()
		require.NoError(t, err, text)
		var keys []string
		for _, obj := range objects {
			keys = append(keys, bundle.KeyOf(obj).String())
		}
		assert.Equal(t, want, strings.Join(keys, ","), text)
	}
}

func TestParseManifest(t *testing.T) {
	const text = "---\n# Source: web/templates/a.yaml\na: |+\n  kept\n\n---\n# Source: web/templates/b.yaml\n# empty\n"
	m := bundle.ParseManifest(text)
	assert.Equal(t, bundle.Manifest{
		{Template: "web/templates/a.yaml", YAML: "a: |+\n  kept\n"},
		{Template: "web/templates/b.yaml", YAML: "# empty"},
	}, m)
	assert.Equal(t, text, m.Text())

	// A post-renderer leaves no comments.
	assert.Equal(t, bundle.Manifest{{YAML: "a: 1"}, {YAML: "b: 2"}}, bundle.ParseManifest("a: 1\n---\nb: 2\n"))
	assert.Empty(t, bundle.ParseManifest("\n"))
}

func TestTemplateNameCannotAddADocument(t *testing.T) {
	m := bundle.Manifest{{Template: "a\n---\nkind: Pod", YAML: "a: 1"}}
	assert.Len(t, bundle.ParseManifest(m.Text()), 1)
}

func TestNewHook(t *testing.T) {
	hook, err := bundle.NewHook(bundle.Document{}, "Job", "a", map[string]string{
		"helm.sh/hook": "Pre-Install, test-success", "helm.sh/hook-weight": "-3",
		"helm.sh/hook-delete-policy": "hook-succeeded, hook-failed", "helm.sh/hook-output-log-policy": "hook-failed",
	})
	require.NoError(t, err)
	assert.Equal(t, bundle.Hook{
		Kind: "Job", Name: "a", Events: []bundle.HookEvent{bundle.PreInstall, bundle.Test}, Weight: -3,
		DeletePolicies: []bundle.HookPolicy{bundle.HookSucceeded, bundle.HookFailed},
		LogPolicies:    []bundle.HookPolicy{bundle.HookFailed},
	}, hook)

	for _, events := range []string{"", "crd-install", "pre-install,"} {
		_, err := bundle.NewHook(bundle.Document{}, "Job", "a", map[string]string{"helm.sh/hook": events})
		assert.ErrorContains(t, err, "unknown hook event")
	}
}

func TestFromObjects(t *testing.T) {
	hook := object("Pod", "migrate")
	hook.SetAnnotations(map[string]string{"helm.sh/hook": "pre-upgrade"})
	b, err := bundle.FromObjects("web", "shop", object("Service", "b"), hook, object("Service", "a"), object("Secret", "c"))
	require.NoError(t, err)
	c, err := b.Content()
	require.NoError(t, err)
	require.Len(t, c.Manifest, 3)
	assert.Contains(t, c.Manifest[0].YAML, "kind: Secret")
	require.Len(t, c.Hooks, 1)
	assert.Equal(t, []bundle.HookEvent{bundle.PreUpgrade}, c.Hooks[0].Events)
	assert.Equal(t, "sha256:448466c0a773b63135918ef9d4c2549b1216376b7a42fb06ff308f104ff781d7", c.Input, "a change would upgrade every such release")

	reordered, err := bundle.FromObjects("web", "shop", object("Service", "a"), object("Secret", "c"), object("Service", "b"), hook)
	require.NoError(t, err)
	assert.Equal(t, b.Digest(), reordered.Digest())

	for _, bad := range []*unstructured.Unstructured{nil, {}, object("", "a"), object("Pod", "")} {
		_, err := bundle.FromObjects("web", "shop", bad)
		assert.ErrorIs(t, err, bundle.ErrInvalid, "%v", bad)
	}
}

// Any text survives being written, stored in a manifest and read again.
func FuzzNewDocument(f *testing.F) {
	for _, seed := range []string{"1e+06", "y", "null", "a\n---\nb\n", "kept\n\n", "\n", " lead", "\x7f", "a\u0085b", "\u2028", "2026-01-01", "0o7", "\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip("JSON holds only UTF-8")
		}
		obj := object("ConfigMap", "a")
		obj.Object["zone"] = map[string]any{"big": int64(1<<53 + 1), "text": text}
		doc, err := bundle.NewDocument("web/a.yaml", obj)
		require.NoError(t, err)
		stored := bundle.ParseManifest(bundle.Manifest{doc, doc}.Text())
		require.Equal(t, bundle.Manifest{doc, doc}, stored)
		got, err := doc.Objects()
		require.NoError(t, err)
		require.Equal(t, []*unstructured.Unstructured{obj}, got)
	})
}

func FuzzParseManifest(f *testing.F) {
	f.Add("---\n# Source: a\napiVersion: v1\nkind: Pod\n--- \n\nb: |+\n x\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, doc := range bundle.ParseManifest(text) {
			objects, err := doc.Objects()
			if err != nil {
				require.Empty(t, objects)
			}
			for _, obj := range objects {
				require.NotEmpty(t, obj.GetKind())
				require.NotEmpty(t, obj.GetAPIVersion())
			}
		}
	})
}
