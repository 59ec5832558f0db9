package keys_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/keys"
	"github.com/safehelm/safehelm/internal/templates"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
)

// files is a chart's directory.
type files map[string]string

const header = "apiVersion: v2\nversion: 1.0.0\n"

func (f files) load(t testing.TB) *charttree.Chart {
	t.Helper()
	var all []*loader.BufferedFile
	if f["Chart.yaml"] == "" {
		all = append(all, &loader.BufferedFile{Name: "Chart.yaml", Data: []byte(header + "name: app")})
	}
	for name, text := range f {
		all = append(all, &loader.BufferedFile{Name: name, Data: []byte(text)})
	}
	c, err := loader.LoadFiles(all)
	require.NoError(t, err)
	tree, err := helm3.Import(c)
	require.NoError(t, err)
	return tree
}

func parse(t testing.TB, text string) map[string]any {
	t.Helper()
	user, err := chartutil.ReadValues([]byte(text))
	require.NoError(t, err)
	return user
}

// unknown lists each unknown key, with its first suggestion after a ">".
// One that is undecided has a "?" instead.
func unknown(x *keys.Index, user map[string]any) string {
	var found []string
	for _, u := range x.Unknown(keys.Written{Values: user}) {
		if u.Verdict == keys.Undecided {
			u.Path += "?"
		} else if len(u.Suggestions) > 0 {
			u.Path += ">" + u.Suggestions[0]
		}
		found = append(found, u.Path)
	}
	return strings.Join(found, " ")
}

// reads are ways for a template to print db.host, which no default declares.
var reads = map[string]string{
	"field":           `{{ .Values.db.host }}`,
	"with":            `{{ with .Values.db }}{{ .host }}{{ end }}`,
	"else":            `{{ if false }}{{ else }}{{ $.Values.db.host }}{{ end }}`,
	"variable":        `{{ $v := dict }}{{ if true }}{{ $v = .Values.db }}{{ end }}{{ $v.host }}`,
	"parentheses":     `{{ (.Values.db | default dict).host }}`,
	"index":           `{{ index .Values "db" "host" }}`,
	"dig":             `{{ dig "db" "host" "" .Values.AsMap }}`,
	"pick":            `{{ pick .Values.db "host" | toYaml }}`,
	"pluck":           `{{ pluck "host" .Values.db | first }}`,
	"computed key":    `{{ range list "ho" "po" }}{{ get $.Values.db (printf "%sst" .) }}{{ end }}`,
	"dotted path":     `{{ $v := .Values }}{{ range splitList "." "db.host" }}{{ $v = index $v . }}{{ end }}{{ $v }}`,
	"include":         `{{ define "h" }}{{ .of.host }}{{ end }}{{ include "h" (dict "of" .Values.db) }}`,
	"template":        `{{ define "h" }}{{ (index . 1).host }}{{ end }}{{ template "h" (list $ .Values.db) }}`,
	"computed name":   `{{ define "app.h" }}{{ .Values.db.host }}{{ end }}{{ include (printf "%s.h" .Chart.Name) . }}`,
	"returned YAML":   `{{ define "h" }}{{ toYaml .Values.db }}{{ end }}{{ (include "h" . | fromYaml).host }}`,
	"merge":           `{{ (mustMergeOverwrite (dict "port" 1) (deepCopy .Values.db)).host }}`,
	"set":             `{{ $d := dict }}{{ $_ := set $d "x" .Values.db }}{{ $d.x.host }}`,
	"set into values": `{{ $_ := set .Values "alias" .Values.db }}{{ .Values.alias.host }}`,
	"tpl of text":     `{{ tpl "{{ .Values.db.host }}" . }}`,
	"tpl of a file":   `{{ tpl (.Files.Get "conf/a.txt") . }}`,
	"tpl of a glob":   `{{ range $name, $_ := .Files.Glob "conf/*" }}{{ tpl ($.Files.Get $name) $ }}{{ end }}`,
}

// Helm's render shows that each template reads the one key and not the other.
func TestEveryWayOfReadingAKey(t *testing.T) {
	for name, template := range reads {
		t.Run(name, func(t *testing.T) {
			c := files{"templates/a.yaml": template, "conf/a.txt": "{{ .Values.db.host }}"}.load(t)
			const text = "db: {host: used, hots: unused}"
			assert.Equal(t, "/db/hots>/db/host", unknown(build(c), parse(t, text)))

			out, err := engine.Render(helm3.Export(c), chartutil.Values{"Values": chartutil.Values(parse(t, text))})
			require.NoError(t, err)
			assert.Contains(t, out["app/templates/a.yaml"], "used")
			assert.NotContains(t, out["app/templates/a.yaml"], "unused")
		})
	}
}

func shop() files {
	return files{
		"Chart.yaml": header + `name: app
dependencies:
- {name: store, alias: cache, version: 1.0.0, condition: cache.enabled, tags: [data]}`,
		"values.yaml": `
replicaCount: 1
image: {repository: web, tag: v1}
persistence: {enabled: true, storageClass: ""}
podAnnotations: {}
env: {}
sidecar: {}
extraRoute: {hostnames: []}
className: ""
clusterDomainName: local
lifecycle: {}
periodSeconds: 1
config: {retention: 1d}
resources: {requests: {cpu: 1}}
livenessProbe: {httpGet: {port: http}}
securityContext: {}
tolerations: []
route: {main: {hostnames: []}}
note: "{{ .Values.fromDefault }}"`,
		"templates/a.yaml": `
{{ .Values.replicaCount }} {{ .Values.image.repository }} {{ .Values.image.tag }} {{ tpl .Values.note . }}
{{ with .Values.persistence }}{{ .enabled }} {{ .storageClass }}{{ end }}
{{ range list "podAnnotations" "env" "sidecar" "lifecycle" "className" "config" "resources" "livenessProbe" "securityContext" "tolerations" }}{{ toYaml (index $.Values .) }}{{ end }}
{{ range .Values.route }}{{ toYaml .hostnames }}{{ end }}
{{ range .Values.ports }}{{ .number }}{{ end }}`,
		"templates/NOTES.txt":           "{{ if .Values.quiet }}{{ end }}",
		"charts/store/Chart.yaml":       header + "name: store",
		"charts/store/values.yaml":      "maxMemory: 1",
		"charts/store/templates/a.yaml": "{{ .Values.maxMemory }} {{ .Values.global.registry }}",
	}
}

func TestMistakes(t *testing.T) {
	x := build(shop().load(t))
	for text, want := range map[string]string{
		"persistence: {replicaCount: 2}":          "/persistence/replicaCount>/replicaCount",
		"persistence: {}\nstorageClass: fast":     "/storageClass>/persistence/storageClass",
		"persistenca: {enabled: false}":           "/persistenca>/persistence",
		"replicacount: 2":                         "/replicacount>/replicaCount",
		"replicas: 2":                             "/replicas>/replicaCount",
		"imageTag: v2":                            "/imageTag>/image/tag",
		"image.tag: v2":                           "/image.tag>/image/tag",
		"app: {replicaCount: 2}":                  "/app>/replicaCount",
		"maxMemory: 2":                            "/maxMemory>/cache/maxMemory",
		"cache: {maxMemroy: 2}":                   "/cache/maxMemroy>/cache/maxMemory",
		"global: {regstry: a}":                    "/global/regstry>/global/registry",
		"ports: [{number: 1}, {nubmer: 2}]":       "/ports/1/nubmer>/ports/1/number",
		"route: {extra: {hostname: [a]}}":         "/route/extra/hostname>/route/extra/hostnames",
		"route: {hostnames: [a]}":                 "/route/hostnames>/route/main/hostnames",
		"config: {retenton: 2d}":                  "/config/retenton>/config/retention",
		"config: {replicaCount: 2}":               "/config/replicaCount>/replicaCount",
		"resources: {cpu: 2}":                     "/resources/cpu>/resources/requests/cpu",
		"livenessProbe: {port: web}":              "/livenessProbe/port>/livenessProbe/httpGet/port",
		"securityContext: {tolerations: []}":      "/securityContext/tolerations>/tolerations",
		"podAnnotations: {image: {tag: v2}}":      "/podAnnotations/image>/image",
		"env: {TZ: UTC, image: {tag: v2}}":        "/env/image>/image",
		"env: {TZ: UTC, tolerations: []}":         "/env/tolerations>/tolerations",
		"podAnnotations: {className: a}":          "/podAnnotations/className>/className",
		"config: {clusterDomainName: a}":          "/config/clusterDomainName>/clusterDomainName",
		"lifecycle: {tolerations: []}":            "/lifecycle/tolerations>/tolerations",
		"image: {repo: a}":                        "/image/repo>/image/repository",
		"limits: {cpu: 1}":                        "/limits>/resources/limits",
		"resources: {limit: {cpu: 1}}":            "/resources/limit>/resources/limits",
		"resources: {limits: {memroy: 1}}":        "/resources/limits/memroy>/resources/limits/memory",
		"securityContext: {runAsNonroot: true}":   "/securityContext/runAsNonroot>/securityContext/runAsNonRoot",
		"tolerations: [{efect: NoSchedule}]":      "/tolerations/0/efect>/tolerations/0/effect",
		"storageClas: fast":                       "/storageClas>/persistence/storageClass",
		"persistence: {storageClassName: a}":      "/persistence/storageClassName>/persistence/storageClass",
		"config: {persistence: {enabled: false}}": "/config/persistence>/persistence",
		"ports: {image: {tag: v2}}":               "/ports/image>/image",
		"zebra: {a: 1, b: 2}\nimage: {colour: 1}": "/image/colour /zebra>/config/zebra",
	} {
		assert.Equal(t, want, unknown(x, parse(t, text)), text)
	}
}

func TestWhatStaysQuiet(t *testing.T) {
	x := build(shop().load(t))
	for _, text := range []string{
		shop()["values.yaml"],
		"podAnnotations: {example.com/a: b, image: web, replicaCount: '2'}",
		"config: {anything: {at: [all]}, image: web}",
		"config: {image: {tag: v2}, className: a}",
		"env: {image: {tag: v2}}\nimage: {tag: v2}",
		"env: {image: {digest: a}}",
		"config: {replicaCount: 2}\nreplicaCount: 2",
		"sidecar: {resources: {requests: {cpu: 2}}, securityContext: {}}",
		"route: {extraRoute: {hostnames: [a]}}",
		"resources: {limits: {example.com/gpu: 1}, claims: []}",
		"securityContext: {enabled: true, runAsUser: 1, aFieldOfSomeLaterVersion: true}",
		"livenessProbe: {exec: {command: [a]}, periodSeconds: 1}",
		"route: {hostnames: {hostnames: [a]}}",
		"cache: {enabled: false, maxMemory: 2}\ntags: {data: true}",
		"global: {registry: a, forAnotherChart: b}",
		"quiet: true",
		"fromDefault: a",
		"note: '{{ .Values.mine.text }}'\nmine: {text: a}",
		"x-common: {a: 1}",
		"shared: &labels {team: checkout}\npodAnnotations: *labels",
	} {
		assert.Empty(t, unknown(x, parse(t, text)), text)
	}
}

func TestAnApplicationsOwnConfiguration(t *testing.T) {
	x := build(files{
		"values.yaml": `
dashboards: {}
metrics: {enabled: false}
persistence: {enabled: false}
adminUser: a
retention: 1d
app.ini: {log: {mode: console}}
server: {log: {max_size: 1}}
cfg:
  json_output: false
  http_port: 80
  rpc_address: a
  no_proxy: a
  node_1_name: a
  endpoint: a
  rules: []
  # Note: these are optional.
  # flush_interval: 1s
  # cache:
  #   max_entries: 1`,
		"templates/a.yaml": `{{ range list "dashboards" "app.ini" "server" "cfg" }}{{ toYaml (index $.Values .) }}{{ end }}`,
	}.load(t))
	for text, want := range map[string]string{
		"cfg: {json_ouput: true}":       "/cfg/json_ouput>/cfg/json_output",
		"cfg: {jsonOutput: true}":       "/cfg/jsonOutput>/cfg/json_output",
		"cfg: {rule: [a]}":              "/cfg/rule>/cfg/rules",
		"cfg: {flush_intreval: 2s}":     "/cfg/flush_intreval>/cfg/flush_interval",
		"max_entries: 2":                "/max_entries>/cfg/cache/max_entries",
		"cfg: {adminUser: b}":           "/cfg/adminUser>/adminUser",
		"cfg: {flushInterval: 2s}":      "",
		"server: {retention: 2d}":       "/server/retention>/retention",
		"server: {logs: {max_size: 2}}": "/server/logs>/server/log",
		"server: {max_size: 2}":         "/server/max_size>/server/log/max_size",
		"app.ini: {adminUser: b}":       "/app.ini/adminUser>/adminUser",
		"app.ini: {dashboards: {home: a}, persistence: {enabled: true}}":                       "",
		"server: {dashboards: {home: a}, metrics: {enabled: true}}":                            "",
		"server: {max_size: 2, log: {max_size: 3}}":                                            "",
		"cfg: {https_port: 443, grpc_address: a, NO_PROXY: a, node_2_name: a, endpoints: [a]}": "",
	} {
		assert.Equal(t, want, unknown(x, parse(t, text)), text)
	}
}

func TestAListItemMayShareANameWithTheChart(t *testing.T) {
	x := build(files{
		"values.yaml":      "volumes: []\nemptyDir: {sizeLimit: ''}",
		"templates/a.yaml": "{{ range .Values.volumes }}{{ toYaml . }}{{ end }} {{ .Values.emptyDir.sizeLimit }}",
	}.load(t))
	assert.Empty(t, unknown(x, parse(t, "volumes: [{name: a, emptyDir: {}}]")))
}

func TestAKeyThatOnlyFailsIsNeverSuggested(t *testing.T) {
	const never, suggested = "/legcay", "/legcay>/legacy"
	for _, tc := range []struct {
		chart files
		want  string
	}{
		{files{"templates/a.yaml": `a: 1 {{ if .Values.legacy }}{{ fail "renamed" }}{{ end }}`}, never},
		{files{"templates/a.yaml": `a: 1 {{ if hasKey .Values "legacy" }} {{ "renamed" | fail }} {{ end }}`}, never},
		{files{"templates/a.yaml": `a: 1 {{ with .Values.legacy }}{{ if .size }}{{ fail "renamed" }}{{ end }}{{ end }}`}, never},
		{files{"templates/a.yaml": `a: 1 {{ if not (empty .Values.legacy) }}{{ fail "renamed" }}{{ end }}`, "values.yaml": "legacy: ''"}, never},
		{files{"templates/a.yaml": `{{ $all := list }}{{ if .Values.legacy }}{{ $all = append $all "renamed" }}{{ end }}{{ if $all }}{{ fail (join "," $all) }}{{ end }}`}, never},
		{files{"templates/a.yaml": "", "templates/NOTES.txt": `Done. {{ if .Values.legacy }}{{ fail "renamed" }}{{ end }}`, "values.yaml": "legacy:"}, never},
		{files{"templates/a.yaml": "", "values.schema.json": `{"properties": {"legacy": false}}`}, never},
		{files{"templates/a.yaml": `{{ if .Values.legacy }}{{ fail "conflict" }}{{ end }} a: {{ .Values.legacy }}`}, suggested},
		{files{"templates/a.yaml": `{{ if .Values.legacy }}{{ fail "conflict" }}{{ else }}a: 1{{ end }}`}, suggested},
		{files{"templates/a.yaml": `{{ if not .Values.legacy }}{{ fail "confirm it" }}{{ end }}`}, suggested},
		{files{"templates/a.yaml": `{{ if and .Values.legacy .Values.b }}{{ fail "conflict" }}{{ end }}`, "values.yaml": "legacy: true"}, suggested},
	} {
		x := build(tc.chart.load(t))
		assert.Equal(t, tc.want, unknown(x, parse(t, "legcay: a")), tc.chart)
	}
}

func TestOtherSourcesOfKeys(t *testing.T) {
	for name, tc := range map[string]struct {
		chart        files
		values, want string
	}{
		"a schema, through a $ref": {files{
			"values.schema.json": `{"properties": {"db": {"$ref": "db.json"}}}`, "db.json": `{"properties": {"hostname": {}}}`,
			"templates/a.yaml": "{{ toYaml .Values.db }}",
		}, "db: {hostnmae: a, other: b}", "/db/hostnmae>/db/hostname"},
		"defaults under a private key": {files{
			"values.yaml":      "_defaults: {db: {host: a}}",
			"templates/a.yaml": `{{ $_ := set $ "Values" (mustMergeOverwrite .Values._defaults .Values) }}{{ .Values.db.host }}`,
		}, "db: {host: a, hots: b}", "/db/hots>/db/host"},
		"import-values": {files{
			"Chart.yaml":            header + "name: app\ndependencies: [{name: db, version: 1.0.0, import-values: [shared]}]",
			"charts/db/Chart.yaml":  header + "name: db",
			"charts/db/values.yaml": "exports: {shared: {port: 1}}", "templates/a.yaml": "",
		}, "port: 2\nprot: 3", "/prot>/port"},
		"a dependency that is not there": {files{
			"Chart.yaml": header + "name: app\ndependencies: [{name: absent, version: 1.0.0}]", "templates/a.yaml": "",
		}, "absent: {a: 1}\nabsnet: {a: 1}", "/absnet>/absent"},
		"a map that is copied key by key takes any": {files{
			"templates/a.yaml": `{{ $d := dict }}{{ range $k, $v := .Values.db }}{{ $_ := set $d $k $v }}{{ end }}{{ $d.tls.mode }}`,
		}, "db: {other: a, tls: {mode: a, mdoe: b}}", "/db/tls/mdoe>/db/tls/mode"},
		"a checksum of all values gives no key a meaning": {files{
			"templates/a.yaml": "{{ toYaml .Values | sha256sum }} {{ .Values.host }}",
		}, "hots: a\nzebra: b", "/hots>/host /zebra"},
		"a dump of all values leaves all but the likely slips undecided": {files{
			"templates/a.yaml": "{{ toYaml .Values }} {{ .Values.host }} {{ .Values.app.replicaCount }} {{ .Values.app.extraEnv }}",
		}, "hots: a\nzebra: b\napp: {replicas: 2, env: [a]}", "/app/env>/app/extraEnv /app/replicas>/app/replicaCount /hots>/host /zebra?"},
		"so does a computed key": {files{
			"templates/a.yaml": "{{ (index .Values .Release.Name).port }} {{ .Values.host }}",
		}, "hots: a\nzebra: {port: 1}", "/hots>/host /zebra?"},
		"so does a template that does not parse": {files{
			"values.yaml": "host: a", "templates/a.yaml": "{{ .Values.zebra ",
		}, "hots: a\nzebra: b", "/hots>/host /zebra?"},
		"a map that the analysis loses track of still has its slips found": {files{
			"values.yaml":      "db: {user: a, host: a}",
			"templates/a.yaml": "{{ tpl .Values.text .Values.db }} {{ .Values.db.user }} {{ .Values.db.host }}",
		}, "db: {hots: a, zebra: b}", "/db/hots>/db/host"},
		"tags that are not a map": {files{
			"Chart.yaml":           header + "name: app\ndependencies: [{name: db, version: 1.0.0, tags: [data]}]",
			"charts/db/Chart.yaml": header + "name: db", "templates/a.yaml": "{{ toJson .Values.agent.tags }}",
		}, "tags: [env:prod]", "/tags>/agent/tags"},
		"unless a template reads them": {files{
			"Chart.yaml":           header + "name: app\ndependencies: [{name: db, version: 1.0.0, tags: [data]}]",
			"charts/db/Chart.yaml": header + "name: db", "templates/a.yaml": "{{ toJson .Values.tags }}",
		}, "tags: [env:prod]", ""},
	} {
		assert.Equal(t, tc.want, unknown(build(tc.chart.load(t)), parse(t, tc.values)), name)
	}
}

func TestAnalysisEndsWhereARenderWouldNot(t *testing.T) {
	doubling := `{{ define "t40" }}{{ .Values.host }}{{ end }}{{ include "t0" . }}`
	for i := range 40 {
		doubling += fmt.Sprintf(`{{ define "t%d" }}{{ $_ := set . "n%[1]d" (list .) }}{{ include "t%d" . }}{{ include "t%[2]d" . }}{{ end }}`, i, i+1)
	}
	for _, template := range []string{doubling, `{{ define "t" }}{{ .Values.host }}{{ include "t" . }}{{ end }}{{ include "t" . }}`} {
		x := build(files{"templates/a.yaml": template}.load(t))
		assert.Empty(t, unknown(x, parse(t, "host: a")))
	}
}

// FuzzBuild holds the analysis to ending on any template, and to knowing the defaults.
func FuzzBuild(f *testing.F) {
	for _, template := range reads {
		f.Add(template)
	}
	const defaults = "db: {host: a, ports: [{number: 1}]}"
	f.Fuzz(func(t *testing.T, template string) {
		x := build(files{"values.yaml": defaults, "templates/a.yaml": template}.load(t))
		require.Empty(t, unknown(x, parse(t, defaults)))
		for _, u := range x.Unknown(keys.Written{Values: parse(t, "hots: a\ndb: {ports: [{nubmer: 1}]}")}) {
			require.NotContains(t, u.Suggestions, u.Path)
		}
	})
}

func BenchmarkBuild(b *testing.B) {
	for _, public := range corpus.All(b) {
		c, err := helmchart.FromFS(os.DirFS(public.Dir))
		require.NoError(b, err)
		b.Run(public.Name, func(b *testing.B) {
			for b.Loop() {
				build(c.Shared())
			}
		})
	}
}

func build(c *charttree.Chart) *keys.Index { return keys.Build(c, templates.Of(c)) }
