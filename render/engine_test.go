package render_test

import (
	"errors"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/chart/common"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm3"
	"github.com/safehelm/safehelm/render/chart/helm4"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

var engines = []chart.Engine{helm3.Engine(), helm4.Engine()}

func using(e chart.Engine, c *chart.Chart, layers ...values.Layer) bundle.Source {
	return render.SourceWith(c, render.Options{Engine: e}, layers...)
}

func TestOnlyItsImportersLinkHelm4(t *testing.T) {
	const module = "github.com/safehelm/safehelm/"
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	require.NoError(t, err)
	var linking []string
	for line := range strings.Lines(string(out)) {
		name, deps, _ := strings.Cut(strings.TrimPrefix(line, module), " ")
		if strings.Contains(deps, "helm.sh/helm/v4") && !strings.HasPrefix(name, "examples/") {
			linking = append(linking, name)
		}
	}
	assert.Equal(t, []string{"render/chart/helm4"}, linking)
}

func TestChoiceOfEngine(t *testing.T) {
	c := files{"templates/NOTES.txt": "{{ .Capabilities.HelmVersion.Version | trunc 2 }}"}.chart(t)
	three, four := engines[0], engines[1]
	digests := map[string]string{}
	for _, tc := range []struct {
		opts       render.Options
		last, want string
	}{
		{render.Options{}, "", "v3"},
		{render.Options{}, bundle.Helm4, "v3"},
		{render.Options{Engines: engines}, "", "v3"},
		{render.Options{Engines: engines}, bundle.Helm4, "v4"},
		{render.Options{Engines: []chart.Engine{four, three}}, "", "v4"},
		{render.Options{Engines: []chart.Engine{four, three}}, bundle.Helm3, "v3"},
		{render.Options{Engines: []chart.Engine{four}}, bundle.Helm3, "v4"},
		{render.Options{Engines: engines, Engine: three}, bundle.Helm4, "v3"},
		{render.Options{Engine: four}, bundle.Helm3, "v4"},
	} {
		req := request
		req.Engine = tc.last
		b, err := render.Offline(t.Context(), render.SourceWith(c, tc.opts), req)
		require.NoError(t, err)
		got, err := b.Content()
		require.NoError(t, err)
		assert.Equal(t, tc.want, got.Notes, tc)
		assert.Equal(t, map[string]string{"v4": bundle.Helm4}[tc.want], got.Engine)
		assert.Equal(t, tc.opts.Engine != chart.Engine{}, got.EngineChosen)
		digests[got.Input] = tc.want
	}
	assert.Len(t, digests, 2, "one input digest for each engine, however it was chosen")
	assert.Contains(t, refusal(t, render.SourceWith(c, render.Options{Engines: []chart.Engine{{}}})), "zero Engine")
}

func nestedAliases() files {
	return files{
		"Chart.yaml":                                 header("web") + "dependencies: [{name: mid, version: 1.x, alias: a}, {name: mid, version: 1.x, alias: b}]",
		"charts/mid/Chart.yaml":                      header("mid") + "dependencies: [{name: leaf, version: 1.x, alias: db}]",
		"charts/mid/charts/leaf/Chart.yaml":          header("leaf"),
		"charts/mid/charts/leaf/values.yaml":         "id: default",
		"charts/mid/charts/leaf/templates/NOTES.txt": "{{ .Values.id }}",
	}
}

func TestWhereTheEnginesDiffer(t *testing.T) {
	const notes = "templates/NOTES.txt"
	for name, tc := range map[string]struct {
		files       files
		values      string
		three, four string
	}{
		"null default":     {files{"values.yaml": "m: {a: null, b: 1}", notes: "{{ toJson .Values.m }}"}, "", `{"a":null,"b":1}`, `{"b":1}`},
		"second document":  {files{"values.yaml": "a: 1\n---\na: 2", notes: "{{ .Values.a }}"}, "", "1", "2"},
		"no final newline": {files{"values.yaml": "a: |\n  x", notes: "{{ quote .Values.a }}"}, "", `"x"`, `"x\n"`},
		".Chart":           {files{notes: "{{ kindOf .Chart }}"}, "", "struct", "map"},
		"nested aliases":   {nestedAliases(), "{a: {db: {id: one}}, b: {db: {id: two}}}", "one\ndefault", "one\ntwo"},
	} {
		for i, want := range []string{tc.three, tc.four} {
			opts := render.Options{Engine: engines[i], SubchartNotes: true}
			assert.Equal(t, want, mustRender(t, render.SourceWith(tc.files.chart(t), opts, yamlLayer(tc.values))).Notes, name)
		}
	}

	c := files{"templates/a.yaml": configMap("a", "v: |+", "  x\n\n")}.chart(t)
	assert.Equal(t, "x\n", data(t, mustRender(t, using(engines[0], c)), "a")["v"])
	assert.Equal(t, "x\n\n\n\n", data(t, mustRender(t, using(engines[1], c)), "a")["v"])

	c = files{notes: "{{ mustToYaml (list 7) }}"}.chart(t)
	assert.Contains(t, refusal(t, using(engines[0], c)), `"mustToYaml" not defined`)
	assert.Equal(t, "- 7", mustRender(t, using(engines[1], c)).Notes)
}

func TestValuesAreCheckedByTheEnginesRules(t *testing.T) {
	check := func(e chart.Engine, f files, text string) string {
		compiled, err := schema.Compile(t.Context(), f.chart(t), schema.Options{Engine: e})
		require.NoError(t, err)
		merged, err := values.Merge(t.Context(), yamlLayer(text))
		require.NoError(t, err)
		return compiled.Check(merged).String()
	}
	nullable := files{"values.yaml": "port: null", "values.schema.json": `{"properties": {"port": {"type": "integer"}}}`}
	assert.Contains(t, check(engines[0], nullable, ""), "error: /port")
	assert.Empty(t, check(engines[1], nullable, ""))
	mustRender(t, using(engines[1], nullable.chart(t)))

	twice := files{"values.yaml": "a: 1\n---\nb: x", "values.schema.json": `{"properties": {"b": {"type": "integer"}}}`}
	assert.Contains(t, check(engines[0], twice, ""), "only the first document")
	assert.Regexp(t, `^web/values.yaml:3: error: /b: [^\n]*$`, check(engines[1], twice, ""))

	aliased := nestedAliases()
	aliased["charts/mid/charts/leaf/templates/a.yaml"] = "# {{ .Values.id }}"
	assert.Contains(t, check(engines[0], aliased, "b: {db: {id: x}}"), "warning: /b/db: reaches no subchart")
	assert.NotContains(t, check(engines[0], aliased, "b: {leaf: {id: x}}"), "warning")
	assert.Empty(t, check(engines[1], aliased, "b: {db: {id: x}}"))
	assert.Contains(t, check(engines[1], aliased, "b: {leaf: {id: x}}"), "warning: /b/leaf: is not read")
}

func TestChartAPIVersions(t *testing.T) {
	_, err := chart.FromFS(fstest.MapFS{"Chart.yaml": {Data: []byte("{apiVersion: v3, name: web, version: 1.0.0}")}})
	assert.ErrorIs(t, err, bundle.ErrInvalid)
	assert.ErrorContains(t, err, "apiVersion is v3")

	odd := files{"Chart.yaml": "{apiVersion: apps/v1, name: web, version: 1.0.0}"}.chart(t)
	mustRender(t, using(engines[0], odd))
	assert.Contains(t, refusal(t, using(engines[1], odd)), `"apps/v1", and Helm 4 takes only v1 and v2`)
}

func TestChartOfHelm4sSDK(t *testing.T) {
	original := &chart4.Chart{
		Metadata:  &chart4.Metadata{APIVersion: "v2", Name: "web", Version: "1.0.0"},
		Raw:       []*common.File{{Name: "values.yaml", Data: []byte("port: 80")}},
		Values:    map[string]any{"port": 8080},
		Templates: []*common.File{{Name: "templates/NOTES.txt", Data: []byte("{{ .Values.port }} {{ .Subcharts.db.Chart.Name }}")}},
	}
	original.AddDependency(&chart4.Chart{Metadata: &chart4.Metadata{APIVersion: "v2", Name: "db", Version: "1.0.0"}})
	c, err := helm4.Convert(original)
	require.NoError(t, err)
	original.Values["port"], original.Templates[0].Data[0] = 1, 'x'
	for _, e := range engines {
		assert.Equal(t, "8080 db", mustRender(t, using(e, c)).Notes)
	}

	original.AddDependency(original)
	for _, bad := range []*chart4.Chart{nil, {}, original} {
		_, err := helm4.Convert(bad)
		assert.ErrorIs(t, err, bundle.ErrInvalid)
	}
}

func TestVendorsKubeVersion(t *testing.T) {
	c := files{
		"Chart.yaml":          header("web") + "kubeVersion: '>=1.25.0'",
		"templates/NOTES.txt": "{{ with .Capabilities }}{{ .KubeVersion.Version }} {{ .KubeVersion.Minor }} {{ .KubeVersion }}{{ end }}",
	}.chart(t)
	notes := func(e chart.Engine, version, minor string) (string, error) {
		input, err := using(e, c).Prepare(t.Context(), bundle.Request{Name: "web", Namespace: "shop", KubeVersion: version})
		require.NoError(t, err)
		b, renderErr := input.Render(t.Context(), bundle.Environment{KubeMinor: minor})
		content, _ := b.Content()
		return content.Notes, renderErr
	}
	for _, e := range engines {
		got, err := notes(e, "v1.34.3-eks-abc", "34+")
		require.NoError(t, err)
		assert.Equal(t, "v1.34.3-eks-abc 34+ v1.34.3-eks-abc", got)
		_, err = notes(e, "v1.24.3-eks-abc", "24+")
		assert.ErrorContains(t, err, "requires Kubernetes")
		_, err = notes(e, "1.34+", "")
		assert.NoError(t, err, "a suffix need not be one of semantic versioning")
	}
	got, err := notes(engines[1], "v1.34.3-eks-abc", "")
	require.NoError(t, err)
	assert.Equal(t, "v1.34.3-eks-abc 34 v1.34.3", got, "as with --kube-version")
}

func TestLookupOfANamespacedObjectWithNoNamespace(t *testing.T) {
	c := files{"templates/NOTES.txt": `{{ lookup "v1" "Secret" "" "db" }}`}.chart(t)
	for _, e := range engines {
		assert.Equal(t, "map[]", mustRenderIn(t, using(e, c), answering(nil, errors.New("a namespace is needed"))).Notes)
	}
}

func TestFluxsDigestStaysInTheVersion(t *testing.T) {
	const digest = "+0123456789ab"
	base := files{"templates/NOTES.txt": "{{ .Chart.Version }}"}.chart(t)
	for _, tc := range []struct{ own, deployed, want string }{
		{"1.0.0", "1.0.0" + digest, "1.0.0" + digest},
		{"v1.0.0+up2", "1.0.0" + digest, "1.0.0" + digest},
		{"1.0.1", "1.0.0" + digest, "1.0.1"},
		{"1.0.0+ffffffffffff", "1.0.0" + digest, "1.0.0+ffffffffffff"},
		{"1.0.0", "1.0.0+build7", "1.0.0"},
	} {
		c, err := base.WithVersion(tc.own)
		require.NoError(t, err)
		got := mustRenderIn(t, render.Source(c), bundle.Environment{ChartVersion: tc.deployed})
		assert.Equal(t, tc.want, got.Notes)
		assert.Equal(t, tc.want, got.Chart.Version)
		assert.Equal(t, tc.own, c.Version())
	}
	_, err := base.WithVersion("latest")
	assert.ErrorIs(t, err, bundle.ErrInvalid)
}

func TestChartsOwnValuesFiles(t *testing.T) {
	base := files{
		"values.yaml": "m: {a: 1, b: 1}", "env/prod.yaml": "\ufeffm:\r\n  b: 2", "list.yaml": "[a]",
		"templates/NOTES.txt": "{{ toJson .Values.m }}",
	}.chart(t)
	for want, names := range map[string][]string{
		`{"a":1,"b":1}`: nil, `{"a":1,"b":2}`: {"values.yaml", "./env/prod.yaml"}, `{"b":2}`: {"env/prod.yaml"},
	} {
		c, err := base.WithValuesFiles(names...)
		require.NoError(t, err)
		assert.Equal(t, names == nil, c.Digest() == base.Digest())
		for _, e := range engines {
			got := mustRender(t, using(e, c))
			assert.Equal(t, want, got.Notes)
			assert.Empty(t, got.Values, "they are defaults, not the user's values")
		}
	}
	assert.True(t, base.HasFile("env/prod.yaml"))
	assert.False(t, base.HasFile("dev.yaml"))
	_, err := base.WithValuesFiles("dev.yaml")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = base.WithValuesFiles("list.yaml")
	assert.ErrorContains(t, err, "list.yaml: values must be a map, not a list")
}

func TestSubchartsThatAreThereByMistake(t *testing.T) {
	for _, tc := range []struct{ declared, held, want string }{
		{"{name: db, version: 1.x}", "1.0.0", ""},
		{"{name: db}", "1.0.0", ""},
		{"{name: db, version: 1.x, alias: old}, {name: db, version: 2.x}", "1.0.0 2.0.0", ""},
		{"{name: db, version: 2.0.0}", "1.0.0", `asks for the subchart db at version "2.0.0", but charts/ holds 1.0.0`},
		{"{name: db, version: 2.0.0}", "1.0.0 2.0.0", "holds the subchart db more than once (1.0.0 and 2.0.0)"},
		{"", "1.0.0 1.0.0", "more than once"},
	} {
		f := files{"charts/mid/Chart.yaml": header("mid") + "dependencies: [" + tc.declared + "]"}
		for i, version := range strings.Fields(tc.held) {
			f["charts/mid/charts/db"+strings.Repeat("x", i)+"/Chart.yaml"] = "{apiVersion: v2, name: db, version: " + version + "}"
		}
		warnings := mustRender(t, render.Source(f.chart(t))).Warnings
		if tc.want == "" {
			assert.Empty(t, warnings, tc)
		} else if assert.Len(t, warnings, 1, tc) {
			assert.Contains(t, warnings[0], tc.want)
		}
	}
}
