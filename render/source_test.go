package render_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

func digest(t *testing.T, src bundle.Source, req bundle.Request) string {
	t.Helper()
	input, err := src.Prepare(t.Context(), req)
	require.NoError(t, err)
	return input.Digest
}

// A failure here means that every release would upgrade with the library.
func TestInputDigestIsFrozen(t *testing.T) {
	c, layer := files{"templates/a.yaml": configMap("a", "b: c")}.chart(t), yamlLayer("replicas: 2")
	assert.Equal(t, "sha256:9c64aea67e3a45fa350ab792599021bc47ee143adb1c9ef295bfe650cd16c5cd", digest(t, render.Source(c, layer), request))

	target := drift.Target{Group: "g", Version: "v", Kind: "k", Name: "n", Namespace: "s", LabelSelector: "l", AnnotationSelector: "a"}
	assert.Equal(t, "sha256:8e33436ab026a585fdc05767ee48fbb2abb615820fc6094ae5657279bf3a7a82", digest(t, withSteps(c,
		render.Labels(map[string]string{"a": "b"}),
		render.Annotations(map[string]string{"a": "<b>"}),
		render.Owner(metav1.OwnerReference{APIVersion: "v1", Kind: "k", Name: "n", UID: "u", Controller: new(true)}, "shop"),
		render.Images(render.Image{Name: "a", NewName: "b", NewTag: "c", Digest: "d"}),
		render.JSONPatch(target, "[]"), render.MergePatch(target, "{}"), render.StrategicMergePatch(target, "{}"),
	), request))

	merged, err := values.Merge(t.Context(), layer)
	require.NoError(t, err)
	documented := fmt.Sprintf("safehelm-input 1\nchart 71:%s\nvalues 71:%s\nname 3:web\nnamespace 4:shop\nkubernetes 4:1.34\nstep 2:v1\nhooks 4:true\n",
		c.Digest(), merged.Digest())
	assert.Equal(t, envelope.Digest([]byte(documented)),
		digest(t, render.SourceWith(c, render.Options{Steps: []render.Step{render.StepFunc("v1", nil)}}, layer), request))
}

func TestWhatTheInputDigestCovers(t *testing.T) {
	c := files{}.chart(t)
	src := render.Source(c, yamlLayer("a: x\nb: z"))
	base := digest(t, src, request)
	at := func(name, namespace, version string) string {
		return digest(t, src, bundle.Request{Name: name, Namespace: namespace, KubeVersion: version})
	}
	with := func(opts render.Options) string {
		return digest(t, render.SourceWith(c, opts, yamlLayer("a: x\nb: z")), request)
	}
	a, b := render.StepFunc("a", nil), render.StepFunc("b", nil)

	assert.Equal(t, base, at("web", "shop", "v1.34.9-gke.1"))
	assert.Equal(t, base, at("web", "shop", "1.34"))
	assert.Equal(t, base, digest(t, render.Source(c, yamlLayer("b: z # moved"), values.Set("a=x")), request))
	assert.Equal(t, base, with(render.Options{Schema: schema.Options{Strict: true}, StepsSkipHooks: true}))

	distinct := map[string]bool{}
	for i, d := range []string{
		base, at("api", "shop", "v1.34.3"), at("web", "test", "v1.34.3"), at("web", "shop", "v1.35.3"),
		digest(t, render.Source(c, yamlLayer("a: x")), request),
		digest(t, render.Source(files{"charts/db/Chart.yaml": header("db")}.chart(t), yamlLayer("a: x\nb: z")), request),
		with(render.Options{Steps: []render.Step{a, b}}),
		with(render.Options{Steps: []render.Step{b, a}}),
		with(render.Options{Steps: []render.Step{render.StepFunc("ab", nil)}}),
		with(render.Options{Steps: []render.Step{a, b}, StepsSkipHooks: true}),
	} {
		assert.False(t, distinct[d], "variant %d", i)
		distinct[d] = true
	}
}

func TestRenderUsesTheValuesThatWereDigested(t *testing.T) {
	path := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(path, []byte("a: old"), 0o600))
	src := render.Source(files{"templates/a.yaml": configMap("a", "a: {{ .Values.a }}")}.chart(t), values.File(path))
	input, err := src.Prepare(t.Context(), request)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte("a: new"), 0o600))

	b, err := input.Render(t.Context(), bundle.Environment{})
	require.NoError(t, err)
	c, err := b.Content()
	require.NoError(t, err)
	assert.Equal(t, "old", data(t, c, "a")["a"])
	assert.Equal(t, input.Digest, c.Input)
	assert.Equal(t, "new", data(t, mustRender(t, src), "a")["a"])
}

func TestPrepareRefuses(t *testing.T) {
	c := files{}.chart(t)
	assert.Contains(t, refusal(t, render.Source(nil)), "never loaded")
	assert.Contains(t, refusal(t, render.Source(&chart.Chart{})), "never loaded")
	assert.Contains(t, refusal(t, render.Source(c, yamlLayer("a: 1\nb: c: "+secret))), "values.yaml:2")
	assert.Contains(t, refusal(t, withSteps(c, nil)), "step 1 is nil")
	assert.Contains(t, refusal(t, withSteps(c, render.StepFunc("", nil))), "step 1 has no key")

	for want, req := range map[string]bundle.Request{
		"the limit is 53": {Name: strings.Repeat("a", 54), Namespace: "shop"},
		`namespace ""`:    {Name: "web"},
		`version "new"`:   {Name: "web", Namespace: "shop", KubeVersion: "new"},
	} {
		_, err := render.Offline(t.Context(), render.Source(c), req)
		assert.ErrorIs(t, err, bundle.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestTransientFailuresAreNotInvalid(t *testing.T) {
	c := files{"templates/a.yaml": configMap("a", "a: b")}.chart(t)

	_, err := try(t, render.Source(c, values.File(filepath.Join(t.TempDir(), "absent.yaml"))), bundle.Environment{})
	assert.ErrorIs(t, err, values.ErrMissing)
	assert.NotErrorIs(t, err, bundle.ErrInvalid)

	input, err := render.Source(c).Prepare(t.Context(), request)
	require.NoError(t, err)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = input.Render(cancelled, bundle.Environment{})
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, bundle.ErrInvalid)
}

func TestSourceDoesNotPrintSecrets(t *testing.T) {
	src := render.SourceWith(files{}.chart(t), render.Options{Steps: []render.Step{
		render.Annotations(map[string]string{"a": secret}), render.MergePatch(drift.Target{}, "a: "+secret),
	}}, yamlLayer("a: "+secret))
	input, err := src.Prepare(t.Context(), request)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %+v", src, src, src, input), secret)
}

func TestOneChartServesManyGoroutines(t *testing.T) {
	c := files{
		"Chart.yaml": header("web") + "keywords: [b, a]\n" +
			"dependencies: [{name: db, version: 1.x, alias: store, condition: store.enabled, import-values: [data]}]",
		"values.yaml":        "counts: {seen: 0}\nlist: [{seen: 0}]",
		"values.schema.json": `{"type": "object"}`,
		"templates/a.yaml": configMap("a",
			"before: {{ .Values.counts.seen }}-{{ (first .Values.list).seen }}-{{ .Values.mine.seen }}-{{ first .Chart.Keywords }}",
			`{{- $_ := list (set .Values.counts "seen" 1) (set (first .Values.list) "seen" 1) (set .Values.mine "seen" 1) (sortAlpha .Chart.Keywords) }}`,
			`{{- $_ := now }}`),
		"charts/db/Chart.yaml":       header("db"),
		"charts/db/values.yaml":      "exports: {data: {port: 5432}}",
		"charts/db/templates/a.yaml": configMap("db", "a: b"),
	}.chart(t)

	var wg sync.WaitGroup
	results := make([]bundle.Content, 8)
	for i := range results {
		wg.Go(func() {
			var err error
			results[i], err = try(t, render.Source(c, values.Set(fmt.Sprint("mine.seen=0,store.enabled=", i%2 == 0))), bundle.Environment{})
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	for i, got := range results {
		assert.Equal(t, "0-0-0-b", data(t, got, "a")["before"])
		assert.Len(t, got.Manifest, 2-i%2)
		assert.Empty(t, got.Unstable)
		assert.Equal(t, map[string]any{"seen": 0.0}, got.Values["mine"])
		assert.Equal(t, map[string]any{"seen": 0.0}, got.Chart.Defaults["counts"])
	}
}

func BenchmarkPrepare(b *testing.B) {
	src := render.SourceWith(files{}.chart(b), render.Options{Steps: []render.Step{render.Labels(map[string]string{"team": "shop"})}},
		yamlLayer("replicas: 3\nimage: {repository: registry.example/web, tag: 1.4.0}\nresources: {limits: {cpu: 1, memory: 1Gi}}\nhosts: [a, b]"),
		values.Set("image.tag=1.4.1"))
	b.ReportAllocs()
	for b.Loop() {
		_, err := src.Prepare(b.Context(), request)
		require.NoError(b, err)
	}
}
