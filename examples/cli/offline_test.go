package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/schema"
)

const wipe = "metrics:\n  enabled: true\n  replicaCount: 2\n"

func TestCheck(t *testing.T) {
	assert.JSONEq(t, `{"findings": []}`, cli(t, exitDone, "check", web, "--strict", "-o", "json").stdout)
	assert.Equal(t, "findings: []\n", cli(t, exitDone, "check", web, "-o", "yaml").stdout)

	bad := file(t, wipe)
	assert.JSONEq(t, fmt.Sprintf(`{"findings": [{
		"severity": "error", "kind": "unknown-key", "chart": "web", "path": "/metrics/replicaCount", "message": "is not allowed by the schema",
		"source": %q, "line": 3, "suggestions": ["/replicaCount"]
	}]}`, bad), cli(t, exitRefused, "check", web, "-f", bad, "-o", "json").stdout)
	assert.Contains(t, cli(t, exitRefused, "check", web, "-f", bad).stdout, bad+":3: error: /metrics/replicaCount")
	assert.Contains(t, cli(t, exitDone, "check", web, "-f", bad, "--skip-schema-validation").stdout, "warning")

	assert.Contains(t, cli(t, exitRefused, "check", web, "--kube-version", "banana").stderr, `"banana"`)

	for name, values := range map[string]string{"a key that nothing reads": "tga: v2", "a number printed as 1e+06": "tag: 1000000"} {
		t.Run(name, func(t *testing.T) {
			found := decode[schema.Findings](t, cli(t, exitDone, "check", web, "-f", file(t, values), "-o", "json"))
			require.Len(t, found, 1)
			assert.Equal(t, schema.SeverityWarning, found[0].Severity)
			assert.Equal(t, []any{"/" + values[:3], 1}, []any{found[0].Path, found[0].Line})
			cli(t, exitRefused, "check", web, "-f", file(t, values), "--strict")
		})
	}
}

func TestCheckBlamesTheValuesOnlyForTheirOwnWarnings(t *testing.T) {
	chart := t.TempDir()
	require.NoError(t, os.CopyFS(chart, os.DirFS(web)))
	const twice = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: twice}\ndata: {a: x, a: z}\n"
	require.NoError(t, os.WriteFile(filepath.Join(chart, "templates", "twice.yaml"), []byte(twice), 0o600))
	assert.Contains(t, cli(t, exitDone, "template", chart).stderr, "/data/a is set twice")
	cli(t, exitDone, "check", chart, "--strict")
	found := decode[schema.Findings](t, cli(t, exitDone, "check", chart, "--set", "config.tag=v2", "-o", "json"))
	require.Len(t, found, 1)
	assert.Contains(t, found[0].Message, "/data/tag is set twice")
}

func TestBadInputIsRefusedByEveryCommand(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	for name, tt := range map[string]struct {
		args []string
		says string
	}{
		"the wipe":           {[]string{web, "-f", file(t, wipe)}, "/metrics/replicaCount"},
		"broken YAML":        {[]string{web, "-f", file(t, "port: 80\ntag: a: b")}, "file:2: "},
		"a missing file":     {[]string{web, "-f", "absent.yaml"}, "absent.yaml"},
		"a folder as values": {[]string{web, "-f", "testdata"}, "directory"},
		"stdin twice":        {[]string{web, "-f", "-", "-f", "-"}, "only once"},
		"a broken --set":     {[]string{web, "--set", "tag"}, "--set"},
		"the wrong type":     {[]string{web, "--set-string", "replicaCount=2"}, "integer"},
		"--strict":           {[]string{web, "--set", "tga=v2", "--strict"}, "/tga"},
		"a missing chart":    {[]string{"testdata/absent"}, "testdata/absent"},
		"the wrong version":  {[]string{web, "--version", "2.x"}, "2.x"},
		"no keyring":         {[]string{web, "--verify"}, "--keyring"},
	} {
		t.Run(name, func(t *testing.T) {
			before, out := s.writes.Load(), file(t, "the last good bundle")
			for _, command := range []string{"check", "template web", "plan web", "apply web", "bundle web --out " + out} {
				o := cli(t, exitRefused, s.args(command, tt.args...)...)
				assert.Contains(t, o.stdout+o.stderr, tt.says, command)
			}
			found := decode[schema.Findings](t, cli(t, exitRefused, s.args("check -o json", tt.args...)...))
			assert.Error(t, found.Err(), "a refusal has a finding")
			assert.NotEmpty(t, decode[failure](t, cli(t, exitRefused, s.args("plan web -o json", tt.args...)...)).Error)
			assert.Equal(t, before, s.writes.Load())
			kept, err := os.ReadFile(out)
			require.NoError(t, err)
			assert.Equal(t, "the last good bundle", string(kept))
		})
	}
}

func TestUsage(t *testing.T) {
	assert.Contains(t, cli(t, exitDone, "--help").stdout, "3 drift found")
	for line, says := range map[string]string{
		"instal":                                       "unknown command",
		"apply web":                                    "give NAME CHART, or NAME --bundle",
		"apply web chart --bundle b":                   "give NAME CHART",
		"apply web --bundle b --set a=b":               "--set needs a chart",
		"apply web chart --nope":                       "unknown flag",
		"apply web chart --lock-ttl 0s":                "more than zero",
		"apply web chart --timeout 30":                 "missing unit",
		"apply web chart --exclude Deployment":         "Kind:/pointer",
		"apply web chart --exclude Deployment:/":       "Kind:/pointer",
		"apply web chart --exclude :/spec":             "Kind:/pointer",
		"apply web chart --label team":                 "key=value",
		"bundle web chart":                             `"out" not set`,
		"check chart -o xml":                           "table, json or yaml",
		"rollback web first":                           "not a revision number",
		"uninstall web --cascade all":                  "--cascade",
		"uninstall --stack file --sign-key key":        "sign-key",
		"drift web --remove-additions":                 "needs --fix",
		"template web stable/web":                      "--repo URL",
		"template web " + web + " --skip-schema-of db": "--skip-schema-of",
		"template Web! " + web:                         "Web!",
		"template web " + web + " --label a/b/c=d":     "a/b/c",
		"template web " + web + " --kube-version new":  "Kubernetes version",
		"template web " + web + " --set password=":     "a password is required",
	} {
		o := cli(t, exitRefused, strings.Fields(line)...)
		assert.Contains(t, o.stderr, says, line)
		assert.Empty(t, o.stdout, line)
	}
	assert.Contains(t, cli(t, exitFailed, "status", "web").stderr, "no cluster is configured")
	assert.Contains(t, cli(t, exitFailed, "status", "web", "--kubeconfig", "absent").stderr, "absent")
}

func TestTemplateIsHelms(t *testing.T) {
	first, second := file(t, "tag: a\nconfig: {one: 1, two: 1}"), file(t, "config: {two: 2}")
	helm := testenv.NewHelm(t, 3, os.DevNull)
	for _, line := range []string{
		"", "--include-crds", "--no-hooks", "--is-upgrade", "-n shop --create-namespace", "-a extra.example/v1",
		"--values " + second + "," + first,
		"--set-string tag=3 --set tag=2,port=81 -f " + first + " -f " + second,
	} {
		args := strings.Fields("template web " + web + " --kube-version 1.30.0 --set hook=pre-install " + line)
		assert.Equal(t, helm.Run(args...), cli(t, exitDone, args...).stdout, line)
	}
}

func TestTemplateReadsStandardInputAndWarns(t *testing.T) {
	o := cliWith(t.Context(), t, "tag: piped\ntga: x", exitDone, "template", web, "-f", "-", "--label", "team=a,tier=b", "--label", "env=c")
	for _, want := range []string{"name: release-name", "web:piped", "team: a", "tier: b", "env: c"} {
		assert.Contains(t, o.stdout, want)
	}
	assert.Contains(t, o.stderr, "warning: -:2: /tga")
}

func TestChartFromARepository(t *testing.T) {
	dir := t.TempDir()
	chart, err := loader.Load(web)
	require.NoError(t, err)
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0-rc.1"} {
		chart.Metadata.Version, chart.Values["tag"] = version, version
		for _, f := range chart.Raw {
			if f.Name == "values.yaml" {
				text, err := chartutil.Values(chart.Values).YAML()
				require.NoError(t, err)
				f.Data = []byte(text)
			}
		}
		_, err := chartutil.Save(chart, dir)
		require.NoError(t, err)
	}
	testenv.NewHelm(t, 3, os.DevNull).Run("repo", "index", dir)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	defer server.Close()

	template := func(want int, flags string) string {
		return cli(t, want, strings.Fields("template web web --username ann --repo "+server.URL+" "+flags)...).stdout
	}
	assert.Contains(t, template(exitDone, "--password sesame"), "web:1.1.0")
	assert.Contains(t, template(exitDone, "--password sesame --version 1.0.x"), "web:1.0.0")
	assert.Contains(t, template(exitDone, "--password sesame --devel"), "web:2.0.0-rc.1")
	assert.Empty(t, template(exitRefused, "--password sesame --version 3.x"))
	assert.Empty(t, template(exitFailed, "--password wrong"))
	assert.Contains(t, cli(t, exitDone, "template", "web", filepath.Join(dir, "web-1.0.0.tgz")).stdout, "web:1.0.0")
}

func TestColourNeedsATerminal(t *testing.T) {
	device, err := os.Open(os.DevNull) // a character device, as a terminal is
	require.NoError(t, err)
	defer device.Close()
	regular, err := os.Open(file(t, ""))
	require.NoError(t, err)
	defer regular.Close()

	t.Setenv("NO_COLOR", "")
	assert.True(t, (&console{stdout: device}).color())
	assert.False(t, (&console{stdout: regular}).color())
	t.Setenv("NO_COLOR", "1")
	assert.False(t, (&console{stdout: device}).color())
}
