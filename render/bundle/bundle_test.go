package bundle_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/render/bundle"
)

const secret = "hunter2"

// content has every field that version 1 of the wire format has.
func content() bundle.Content {
	return bundle.Content{
		Name: "web", Namespace: "shop", Input: "sha256:input",
		Chart: bundle.Chart{
			Name: "web", Version: "1.4.0", AppVersion: "2.0", Digest: "sha256:chart",
			Metadata: json.RawMessage(`{"name":"web","version":"1.4.0"}`),
			Defaults: map[string]any{"replicas": 1.0},
		},
		Values: map[string]any{"password": secret, "ingress": nil},
		CRDs: bundle.Manifest{{
			Template: "web/crds/cart.yaml",
			YAML:     "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: carts.example.com}\n",
		}},
		Manifest: bundle.Manifest{{
			Template: "web/templates/secret.yaml",
			YAML:     "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData: {password: " + secret + "}",
		}},
		Hooks: []bundle.Hook{{
			Document: bundle.Document{
				Template: "web/templates/migrate.yaml",
				YAML:     "apiVersion: batch/v1\nkind: Job\nmetadata: {name: migrate} # " + secret,
			},
			Kind: "Job", Name: "migrate", Events: []bundle.HookEvent{bundle.PreUpgrade}, Weight: -5,
			DeletePolicies: []bundle.HookPolicy{bundle.HookSucceeded},
			LogPolicies:    []bundle.HookPolicy{bundle.HookFailed},
		}},
		Notes:       "Log in with " + secret + ".",
		Warnings:    []string{"a warning"},
		UnknownKeys: []string{"/ingress"},
		Unstable: []bundle.Fields{{
			Key:   bundle.Key{Group: "batch", Kind: "Job", Namespace: "shop", Name: "migrate"},
			Paths: []string{"/spec"},
		}},
		Offline:  true,
		Delivery: &bundle.Delivery{Sequence: 7, Settings: json.RawMessage(`{"wait":true}`)},
	}
}

func seal(t testing.TB, c bundle.Content) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Seal(c)
	require.NoError(t, err)
	return b
}

// The files were written by the first release. Never write them again: add
// another for a new version.
func TestOpensVersion1(t *testing.T) {
	removal := bundle.Content{Name: "web", Namespace: "shop", Delivery: &bundle.Delivery{Sequence: 8, Remove: true}}
	for file, want := range map[string]bundle.Content{"v1.bundle": content(), "v1-removal.bundle": removal} {
		data, err := os.ReadFile("testdata/" + file)
		require.NoError(t, err)
		b, err := bundle.Unmarshal(data)
		require.NoError(t, err)
		got, err := b.Content()
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, want.Delivery, b.Delivery())
		assert.Equal(t, b.Digest(), seal(t, want).Digest(), "older agents must be able to read what we write")
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data, err := seal(t, content()).MarshalBinary()
	require.NoError(t, err)
	for n := range data {
		b, err := bundle.Unmarshal(data[:n])
		require.ErrorIs(t, err, bundle.ErrInvalid, "%d of %d bytes", n, len(data))
		require.Nil(t, b)
	}
	_, err = bundle.Unmarshal(data)
	assert.NoError(t, err)
}

var wire = envelope.Format{Kind: "bundle", Version: 1}

func TestAWholeEnvelopeIsNotEnough(t *testing.T) {
	for _, payload := range []string{"", "null", "{}", "[]", `{"name":"web","namespace":"shop"}`, `{"name":` + secret} {
		_, err := bundle.Unmarshal(wire.Wrap([]byte(payload)))
		require.ErrorIs(t, err, bundle.ErrInvalid, payload)
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestUnsealedBundleIsRefused(t *testing.T) {
	for _, b := range []*bundle.Bundle{nil, {}} {
		_, err := b.Content()
		assert.ErrorIs(t, err, bundle.ErrInvalid)
		_, err = b.MarshalBinary()
		assert.ErrorIs(t, err, bundle.ErrInvalid)
		_, err = b.Prepare(t.Context(), bundle.Request{})
		assert.ErrorIs(t, err, bundle.ErrInvalid)
		assert.Nil(t, b.Delivery())
		assert.Equal(t, "unsealed bundle", b.String())
	}
}

func TestSealRefuses(t *testing.T) {
	document := func(text string) func(*bundle.Content) {
		return func(c *bundle.Content) { c.Manifest[0].YAML = text }
	}
	for want, spoil := range map[string]func(*bundle.Content){
		"the limit is 53":       func(c *bundle.Content) { c.Name = strings.Repeat("a", 54) },
		`release name "Web"`:    func(c *bundle.Content) { c.Name = "Web" },
		`namespace ""`:          func(c *bundle.Content) { c.Namespace = "" },
		"no input digest":       func(c *bundle.Content) { c.Input = "" },
		"names no chart":        func(c *bundle.Content) { c.Chart.Version = "" },
		"removal cannot hold":   func(c *bundle.Content) { c.Delivery.Remove = true },
		"unsupported value":     func(c *bundle.Content) { c.Values["n"] = math.NaN() },
		"web/crds/cart.yaml":    func(c *bundle.Content) { c.CRDs[0].YAML = "text" },
		"migrate.yaml":          func(c *bundle.Content) { c.Hooks[0].YAML = "kind: Job" },
		"not UTF-8":             document("a: \xff"),
		"not valid YAML at its": document("a: b\nc: d: " + secret),
		"not valid YAML":        document("a: *" + secret),
		"apiVersion and kind":   document("metadata: {name: web}"),
		"no metadata.name":      document("{apiVersion: v1, kind: Pod, metadata: {name: 5}}"),
		"only a hook may":       document("{apiVersion: v1, kind: Pod, metadata: {generateName: web-}}"),
		"must be a sequence":    document("{apiVersion: v1, kind: List, items: {apiVersion: v1, kind: Pod}}"),
	} {
		c := content()
		spoil(&c)
		b, err := bundle.Seal(c)
		require.ErrorIs(t, err, bundle.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), secret)
		assert.Nil(t, b)
	}
}

func TestBundleIsImmutable(t *testing.T) {
	c := content()
	b := seal(t, c)
	opened, err := b.Content()
	require.NoError(t, err)
	for _, c := range []bundle.Content{c, opened} {
		c.Values["password"], c.Manifest[0].YAML, c.Delivery.Settings[0] = "", "", 'x'
	}
	b.Delivery().Settings[0] = 'x'

	got, err := b.Content()
	require.NoError(t, err)
	assert.Equal(t, content(), got)
	assert.Equal(t, content().Delivery, b.Delivery())
}

func TestBundleIsASourceForItsOwnRelease(t *testing.T) {
	b := seal(t, content())
	input, err := b.Prepare(t.Context(), bundle.Request{Name: "web", Namespace: "shop"})
	require.NoError(t, err)
	assert.Equal(t, "sha256:input", input.Digest)
	got, err := input.Render(t.Context(), bundle.Environment{})
	require.NoError(t, err)
	assert.Same(t, b, got)

	for _, other := range []bundle.Request{{Name: "api", Namespace: "shop"}, {Name: "web", Namespace: "test"}} {
		_, err = b.Prepare(t.Context(), other)
		assert.ErrorIs(t, err, bundle.ErrInvalid)
	}
	removal := seal(t, bundle.Content{Name: "web", Namespace: "shop", Delivery: &bundle.Delivery{Remove: true}})
	_, err = removal.Prepare(t.Context(), bundle.Request{Name: "web", Namespace: "shop"})
	assert.ErrorIs(t, err, bundle.ErrInvalid)
}

func TestNothingPrintsSecrets(t *testing.T) {
	c := content()
	b := seal(t, c)
	for _, v := range []any{b, *b, struct{ b bundle.Bundle }{*b}, c, &c, c.Manifest, c.Hooks} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			assert.NotContains(t, fmt.Sprintf(verb, v), secret, "%s of %T", verb, v)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	payload, err := json.Marshal(content())
	require.NoError(f, err)
	f.Add(payload)
	// The payload is framed here, since no mutation would get past the digest.
	f.Fuzz(func(t *testing.T, payload []byte) {
		b, err := bundle.Unmarshal(wire.Wrap(payload))
		if err != nil {
			require.ErrorIs(t, err, bundle.ErrInvalid)
			return
		}
		c, err := b.Content()
		require.NoError(t, err)
		seal(t, c)
	})
}
