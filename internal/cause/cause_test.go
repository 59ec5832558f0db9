package cause_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/cause"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// shop is a chart in which `v "/a/b" default` reads a value.
const shop = `
{{ $name := v "/fullnameOverride" "shop" }}
{{ if v "/broken" false }}{{ fail }}{{ end }}
---
{apiVersion: v1, kind: Secret, metadata: {name: auth}, stringData: {password: "{{ v "/auth/password" "default" }}", token: "{{ v "/token" "fixed" }}"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ v "/replicas" 1 }}
  template:
    spec:
      containers: [{name: main, image: "{{ v "/image" "web:1" }}", envFrom: [{secretRef: {name: {{ v "/env" "auth" }} }}]}, {name: sidecar, env: {{ json (v "/extraEnv" nil) }} }]
      {{ if v "/persistence/enabled" false }}
      volumes: [{name: v, persistentVolumeClaim: {claimName: {{ v "/persistence/existingClaim" $name }} }}]
      {{ else }}
      volumes: {{ json (v "/extraVolumes" nil) }}
      {{ end }}
{{ if v "/service/enabled" true }}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: {{ v "/service/type" "ClusterIP" }} }}
{{ end }}
{{ if v "/ingress/enabled" false }}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {rules: [{host: shop.example}]}}
{{ end }}`

func renderer(chart string) func(map[string]any) (bundle.Manifest, error) {
	return func(values map[string]any) (bundle.Manifest, error) {
		var out bytes.Buffer
		err := template.Must(template.New("").Funcs(template.FuncMap{
			"fail": func() (string, error) { return "", bundle.ErrInvalid },
			"json": func(value any) (string, error) {
				data, err := json.Marshal(value)
				return string(data), err
			},
			"v": func(pointer string, fallback any) any {
				if value, _ := valuetree.Lookup(values, pointer); value != nil {
					return value
				}
				return fallback
			},
		}).Parse(chart)).Execute(&out, nil)
		return bundle.ParseManifest(out.String()), err
	}
}

// revision renders values, and returns them with their objects in namespace ns.
func revision(t *testing.T, chart, values string) (cause.Revision, risk.Objects) {
	t.Helper()
	r := cause.Revision{Number: 4, Chart: bundle.Chart{Name: "shop", Version: "1", Digest: chart}}
	if chart != shop {
		r.Chart.Version = "2"
	}
	require.NoError(t, yaml.Unmarshal([]byte("{"+values+"}"), &r.Values))
	var err error
	r.Documents, err = renderer(chart)(r.Values)
	require.NoError(t, err)
	objects := risk.Objects{}
	for _, doc := range r.Documents {
		decoded, err := doc.Objects()
		require.NoError(t, err)
		for _, obj := range decoded {
			obj.SetNamespace("ns")
			objects[bundle.KeyOf(obj)] = obj
		}
	}
	return r, objects
}

// upgrade goes from shop with some values to a chart with others.
func upgrade(t *testing.T, was, chart, now string) *cause.Input {
	t.Helper()
	earlier, live := revision(t, shop, was)
	next, planned := revision(t, chart, now)
	return &cause.Input{
		Content: bundle.Content{Name: "shop", Namespace: "ns", Chart: next.Chart, Values: next.Values},
		Change:  risk.Change{Live: live, Planned: planned}, Earlier: []cause.Revision{earlier}, Render: renderer(chart),
	}
}

func explain(t *testing.T, in *cause.Input) []safety.Risk {
	t.Helper()
	risks, err := in.Explain(risk.Find(in.Change))
	require.NoError(t, err)
	return risks
}

// verdicts puts risks as "kind[ asked] path…", with "-" for a cause that is no value.
func verdicts(risks []safety.Risk) string {
	var lines []string
	for _, r := range risks {
		words := []string{string(r.Kind)}
		if r.Asked {
			words = append(words, "asked")
		}
		for _, c := range r.Causes {
			words = append(words, max(c.Path, "-"))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "; ")
}

const (
	stored   = "persistence: {enabled: true}, "
	balanced = "service: {type: LoadBalancer}, "
)

// renamed is a version of shop that reads its Service's type from another key.
var renamed = strings.Replace(shop, "/service/type", "/web/service/type", 1)

func TestCauses(t *testing.T) {
	for name, test := range map[string]struct{ was, chart, now, want string }{
		"switched off":      {stored, shop, "persistence: {enabled: false}, image: b", "storage asked /persistence/enabled"},
		"gone":              {stored + "image: a", shop, "image: b", "storage /persistence/enabled"},
		"left blank":        {stored, shop, "persistence: null", "storage /persistence/enabled"},
		"another claim":     {stored, shop, "persistence: {enabled: true, existingClaim: b}", "storage asked /persistence/existingClaim"},
		"a name override":   {stored, shop, stored + "fullnameOverride: b", "storage /fullnameOverride"},
		"another type":      {balanced, shop, "service: {type: ClusterIP}", "address asked /service/type"},
		"a new password":    {"auth: {password: a}", shop, "auth: {password: b}", "credential asked /auth/password"},
		"an empty one":      {"auth: {password: a}", shop, `auth: {password: ""}`, "credential /auth/password"},
		"none of it":        {"", shop, "replicas: 0", "capacity asked /replicas"},
		"another Secret":    {"env: mine", shop, "env: yours", "credential asked /env"},
		"one of each":       {stored + balanced, shop, "service: {type: ClusterIP}", "storage /persistence/enabled; address asked /service/type"},
		"off, and tidied":   {"persistence: {enabled: true, existingClaim: a}", shop, "persistence: {enabled: false}", "storage asked /persistence/enabled /persistence/existingClaim"},
		"a wrong indent":    {"service: {type: LoadBalancer, admin: {enabled: false}}", shop, "service: {type: LoadBalancer, enabled: false}", "address /service/enabled"},
		"the chart":         {balanced, renamed, balanced, "address -"},
		"chart and image":   {balanced, renamed, balanced + "image: b", "address -"},
		"keys carried over": {balanced, renamed, "web: {" + balanced + "}", ""},
		"chart and asked":   {stored + balanced, renamed, balanced + "persistence: {enabled: false}", "storage asked /persistence/enabled; address -"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, verdicts(explain(t, upgrade(t, test.was, test.chart, test.now))))
		})
	}
}

func TestListsThatAreReplaced(t *testing.T) {
	volume := func(name, claim string) string {
		return "{name: " + name + ", persistentVolumeClaim: {claimName: " + claim + "}},"
	}
	data, logs, certs := volume("data", "data"), volume("logs", "logs"), "{name: certs, configMap: {name: certs}},"
	for name, test := range map[string]struct {
		was, now string
		asked    bool
	}{
		"by another item":              {data, certs, false},
		"by another claim's":           {data, logs, false},
		"by a longer list":             {data, certs + logs, false},
		"while another item is edited": {data + certs, "{name: certs, configMap: {name: other}}", false},
		"a line is lost as it grows":   {data, "{name: data}," + certs, false},
		"the claim is edited":          {data, volume("data", "other"), true},
		"as the list grows":            {data, certs + volume("data", "other"), true},
		"as the list shrinks":          {certs + data, volume("data", "other"), true},
		"as the list is reordered":     {certs + data, volume("data", "other") + certs, true},
		"with its volume's name":       {"{name: a, persistentVolumeClaim: {claimName: a, readOnly: false}}", "{name: b, persistentVolumeClaim: {claimName: b, readOnly: false}}", true},
		"emptied in so many words":     {data, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			in := upgrade(t, "extraVolumes: ["+test.was+"]", shop, "extraVolumes: ["+test.now+"]")
			assert.Equal(t, test.asked, explain(t, in)[0].Asked)
			in.Render = nil
			assert.Equal(t, test.asked, explain(t, in)[0].Asked, "with no chart")
		})
	}
	const password = "{name: DB_PASSWORD, value: hunter2},"
	assert.Equal(t, "credential /extraEnv", verdicts(explain(t, upgrade(t, "extraEnv: ["+password+"]", shop, "extraEnv: [{name: LOG, value: debug}]"))))
	assert.Equal(t, "credential asked /extraEnv", verdicts(explain(t, upgrade(t, "extraEnv: ["+password+"]", shop, "extraEnv: [{name: DB_PASSWORD, value: b}, {name: LOG}]"))))
}

func TestASecretOfTheReleaseCountsIfTheValuesNameIt(t *testing.T) {
	external := func(in *cause.Input) *cause.Input {
		obj := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "metadata": map[string]any{"name": "mine", "namespace": "ns"},
		}}
		in.Change.Live[bundle.KeyOf(obj)], in.Change.Planned[bundle.KeyOf(obj)] = obj, obj
		return in
	}
	assert.Equal(t, "credential /env", verdicts(explain(t, external(upgrade(t, "env: mine", shop, "")))))
	assert.Empty(t, explain(t, upgrade(t, "", strings.Replace(shop, `"/env" "auth"`, `"/env" "other"`, 1), "")))
}

func TestAChartThatStopsReadingAGivenCredentialIsNotRoutine(t *testing.T) {
	dropped := strings.Replace(shop, `, token: "{{ v "/token" "fixed" }}"`, "", 1)
	assert.Equal(t, "credential -", verdicts(explain(t, upgrade(t, "token: mine", dropped, "token: mine"))))
	moved := strings.Replace(shop, `, token: "{{ v`, `, app.conf: "token {{ v`, 1)
	assert.Empty(t, explain(t, upgrade(t, "token: mine", moved, "token: mine")))
}

func TestAnEditThatMerelyLooksLikeTheCauseDoesNotAsk(t *testing.T) {
	in := upgrade(t, stored, shop, "logs: {persistence: {size: 5}}, metrics: {enabled: false}")
	assert.Equal(t, "storage /persistence/enabled", verdicts(explain(t, in)))
}

func TestWithNoChart(t *testing.T) {
	// layouts has its claim by settings that do not speak of storage.
	layouts := strings.Replace(shop, `v "/persistence/enabled" false`, `and (v "/layout" "") (not (v "/clustered" false))`, 1)
	for name, test := range map[string]struct {
		was, chart, now string
		asked           bool
	}{
		"switched off":               {stored, shop, "persistence: {enabled: false}", true},
		"with a new image":           {stored, shop, "persistence: {enabled: false}, image: b", true},
		"off, and tidied":            {"persistence: {enabled: true, existingClaim: a}", shop, "persistence: {enabled: false}", true},
		"gone":                       {stored, shop, "", false},
		"gone, and another is off":   {stored, shop, "metrics: {enabled: false}", false},
		"gone, and another is asked": {stored, shop, "logs: {persistence: {size: 5}}", false},
		"a name override":            {stored, shop, stored + "fullnameOverride: b", false},
		"the chart":                  {balanced, renamed, balanced + "metrics: {service: {type: ClusterIP}}", false},
		"a new claim and image":      {stored, shop, "persistence: {enabled: true, existingClaim: b}, image: b", true},
		"gone, beside a new size":    {"layout: old", layouts, "persistence: {size: 5}", false},
		"on, beside a new size":      {"layout: old", layouts, "layout: old, clustered: true, persistence: {size: 5}", false},
		"a password and the chart":   {"auth: {password: a}", renamed, "auth: {password: b}", true},
	} {
		t.Run(name, func(t *testing.T) {
			in := upgrade(t, test.was, test.chart, test.now)
			if test.chart == layouts {
				in.Earlier[0], in.Change.Live = revision(t, layouts, test.was)
			}
			in.Render = nil
			risks := explain(t, in)
			require.Len(t, risks, 1)
			assert.Equal(t, test.asked, risks[0].Asked)
			assert.NotEmpty(t, risks[0].Causes)
		})
	}
}

func TestWithNoChartUnrelatedSwitchesAreNotBlamed(t *testing.T) {
	in := upgrade(t, stored+"metrics: {enabled: true}", shop, "")
	in.Render = nil
	assert.Equal(t, "storage /persistence/enabled", verdicts(explain(t, in)))
}

func TestAPasswordThatArrivesUninterpretedDoesNotAsk(t *testing.T) {
	for _, now := range []string{`"{{ db_password }}"`, `"$(cat password)"`, "{swordfish}", "[swordfish]"} {
		assert.Equal(t, "credential /auth/password", verdicts(explain(t, upgrade(t, "auth: {password: a}", shop, "auth: {password: "+now+"}"))), now)
	}
	expanding := strings.Replace(shop, `v "/auth/password" "default"`, `v "/auth/password" "default" | len`, 1)
	assert.Equal(t, "credential asked /auth/password", verdicts(explain(t, upgrade(t, "auth: {password: a}", expanding, `auth: {password: "{{ .Values.b }}"}`))))
}

func TestAMisspeltKeyOfAFreeFormMapDoesNotAsk(t *testing.T) {
	chart := strings.Replace(shop, `{{ json (v "/extraEnv" nil) }}`,
		`[{{ range $name, $ref := v "/vars" nil }}{name: {{ $name }}, valueFrom: {{ json $ref }} },{{ end }}]`, 1)
	in := upgrade(t, "", chart, "vars: {db_passwodr: {secretKeyRef: {name: db, key: password}}}")
	in.Earlier[0], in.Change.Live = revision(t, chart, "vars: {db_password: {secretKeyRef: {name: db, key: password}}}")
	assert.Equal(t, "credential /vars/db_password/secretKeyRef/key /vars/db_password/secretKeyRef/name", verdicts(explain(t, in)))
}

func TestWording(t *testing.T) {
	in := upgrade(t, stored+balanced+"auth: {password: hunter2}", shop, "service: {type: ClusterIP}, auth: {password: swordfish}")
	in.Origin = func(string) (string, int) { return "prod.yaml", 3 }
	var causes []safety.Cause
	for _, r := range explain(t, in) {
		causes = append(causes, r.Causes...)
	}
	assert.Equal(t, []safety.Cause{
		{Path: "/persistence/enabled", Message: "/persistence/enabled is no longer set; it was true in revision 4"},
		{Path: "/auth/password", Source: "prod.yaml", Line: 3, Message: "/auth/password (prod.yaml:3) has changed"},
		{Path: "/service/type", Source: "prod.yaml", Line: 3, Message: "/service/type (prod.yaml:3) is now ClusterIP; it was LoadBalancer in revision 4"},
	}, causes)
}

func TestAnUnquotedPasswordIsNotShownAsAKey(t *testing.T) {
	for now, unknown := range map[string][]string{"auth: {password: {hunter2}}": nil, "auth: {password: ab}, hunter2: ''": {"/(redacted)"}} {
		in := upgrade(t, "", shop, now)
		in.Render, in.Content.UnknownKeys = nil, unknown
		assert.Equal(t, "/auth/password", explain(t, in)[0].Causes[0].Path)
		assert.NotContains(t, fmt.Sprintf("%#v", explain(t, in)), "hunter2")
	}
}

func TestSigns(t *testing.T) {
	const routed, rest = "ingress: {enabled: true}, ", "a: 1, b: {c: 2}, "
	for name, test := range map[string]struct {
		now     string
		unknown []string
		chart   string
		want    string
	}{
		"none":               {rest, nil, "shop", ""},
		"a new unknown key":  {rest + "d: 1", []string{"/d"}, "shop", "/d is new, and nothing reads it"},
		"an old unknown key": {rest, []string{"/a"}, "shop", ""},
		"misspelt":           {rest + "ingrses: {enabled: true}", nil, "shop", "/ingress/enabled is gone, and /ingrses/enabled has appeared"},
		"outdented":          {rest + "enabled: true", nil, "shop", "/ingress/enabled is gone, and /enabled has appeared"},
		"another key moved":  {"a: 1, c: 2", nil, "shop", ""},
		"empty":              {"", nil, "shop", "the values are empty, and revision 4 had some"},
		"mostly gone":        {"a: 1", nil, "shop", "the values have 1 settings, and revision 4 had 3"},
		"another chart":      {rest, nil, "blog", "the chart is blog, and revision 4 had shop"},
	} {
		t.Run(name, func(t *testing.T) {
			in := upgrade(t, routed+rest, shop, test.now)
			in.Content.UnknownKeys, in.Content.Chart.Name = test.unknown, test.chart
			assert.Equal(t, test.want, strings.Join(explain(t, in)[0].Signs, "; "))
		})
	}
}

func TestGeneratedValues(t *testing.T) {
	random := strings.Replace(shop, `"fixed"`, `"random"`, 1)
	for was, generated := range map[string]bool{"": true, "token: mine": false} {
		in := upgrade(t, was, random, "image: b")
		in.Content.Unstable = []bundle.Fields{{Key: bundle.Key{Kind: "Secret", Name: "auth"}, Paths: []string{"/stringData/token"}}}
		assert.Equal(t, generated, explain(t, in)[0].Generated, was)
	}
}

func TestAPasswordGivenInPlaceOfARandomOneIsAskedFor(t *testing.T) {
	random := strings.Replace(shop, `v "/token" "fixed"`, `v "/token" "random" | printf "%x"`, 1)
	assert.Equal(t, "credential asked /token", verdicts(explain(t, upgrade(t, "", random, "token: mine, image: b"))))
}

func TestRoutineLossesCountOnlyIfValuesCauseThem(t *testing.T) {
	tidied := strings.Replace(shop, `, token: "{{ v "/token" "fixed" }}"`, `{{ if v "/api" false }}, token: fixed{{ end }}`, 1)
	assert.Empty(t, explain(t, upgrade(t, "", tidied, "")))
	assert.Equal(t, "credential /api", verdicts(explain(t, upgrade(t, "api: true", tidied, ""))))
}

func TestChangeInTheCluster(t *testing.T) {
	in := upgrade(t, "", shop, "image: b")
	_, in.Change.Live = revision(t, shop, balanced)
	assert.Equal(t, "it has been changed in the cluster since revision 4", explain(t, in)[0].Causes[0].Message)
}

func TestWhatAFailedRevisionBroughtIsTracedToIt(t *testing.T) {
	in := upgrade(t, stored, shop, "persistence: {enabled: true, existingClaim: right}")
	failed, live := revision(t, shop, "persistence: {enabled: true, existingClaim: wrong}")
	in.Earlier, in.Change.Live = append(in.Earlier, failed), live
	assert.Equal(t, "storage asked /persistence/existingClaim", verdicts(explain(t, in)))
}

func TestRendersAreFew(t *testing.T) {
	var many strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&many, "volume%d: 1, ", i)
	}
	for now, limit := range map[string]int{stored + "image: b": 0, "": 24} {
		in, renders := upgrade(t, stored+many.String(), shop, now), 0
		in.Render = func(values map[string]any) (bundle.Manifest, error) {
			renders++
			return renderer(shop)(values)
		}
		if risks := explain(t, in); limit > 0 {
			assert.Equal(t, "storage /persistence/enabled", verdicts(risks))
		}
		assert.LessOrEqual(t, renders, limit)
	}
}

func TestFailedRenders(t *testing.T) {
	in := upgrade(t, stored, shop, "persistence: {enabled: false}")
	in.Earlier[0].Values["broken"] = true
	assert.Equal(t, "storage asked /persistence/enabled", verdicts(explain(t, in)), "the earlier values do not render")

	down := errors.New("lookup failed")
	in.Render = func(map[string]any) (bundle.Manifest, error) { return nil, down }
	_, err := in.Explain(risk.Find(in.Change))
	assert.ErrorIs(t, err, down)
}

func TestMistakes(t *testing.T) {
	const sealed = `a: "ENC[AES256_GCM,data:AA,iv:BB,tag:CC,type:str]", `
	const pair = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\napiVersion: v1\nkind: Service\nmetadata:\n  name: b"
	lose := func(in *cause.Input) { in.Content.Overwritten = []bundle.Key{{Kind: "Service", Name: "a"}} }
	rename := func(in *cause.Input) { in.Content.Chart.Name = "blog" }
	for name, test := range map[string]struct {
		was, now string
		arrange  func(*cause.Input)
		want     string
	}{
		"another image":         {"", "image: blog", nil, ""},
		"another chart":         {"", "image: blog", rename, "it would replace chart shop with blog, which runs other images"},
		"a fork of the chart":   {"", `image: "mirror.example:5000/fork/web:2"`, rename, ""},
		"encrypted":             {"a: plain", sealed + "sops: {" + sealed + "}", nil, "the values are still encrypted, at /a"},
		"encrypted, on install": {"", sealed, func(in *cause.Input) { in.Earlier = nil }, "the values are still encrypted, at /a"},
		"encrypted all along":   {sealed, sealed + "image: b", nil, ""},
		"for a controller":      {"", "extra: [{" + sealed + "sops: {}}]", nil, ""},
		"a missing separator":   {"", "", lose, `the chart prints Service a and loses it, because no "---" parts it from the next object`},
		"one that always was":   {"", "", func(in *cause.Input) { lose(in); in.Earlier[0].Documents = bundle.Manifest{{YAML: pair}} }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := upgrade(t, test.was, shop, test.now)
			if test.arrange != nil {
				test.arrange(in)
			}
			ofChart, others := in.Mistakes()
			assert.Equal(t, test.want, strings.Join(append(ofChart, others...), "; "))
		})
	}
}
