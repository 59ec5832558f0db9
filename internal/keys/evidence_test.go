package keys_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEvidenceForAMistake(t *testing.T) {
	const dump = `{{ range $key, $_ := dict %s }}{{ toYaml (index $.Values $key) }}{{ end }}`
	dumps := func(keys ...string) string { return fmt.Sprintf(dump, `"`+strings.Join(keys, `" 1 "`)+`" 1`) }
	for name, tc := range map[string]struct{ defaults, template, values, want string }{
		"a comment at the wrong indent is no evidence": {
			"db:\n  stores:\n    main:\n    # sql:\n    #   user: a", dumps("db"), "db: {stores: {main: {sql: {user: b}}}}", ""},
		"a field that a range reads is valid in a member that has a default": {
			"stores: {main: {}, tls: {ca: a}}", dumps("stores") + "{{ range .Values.stores }}{{ .tls.ca }}{{ end }}", "stores: {main: {tls: {ca: b}}}", ""},
		"custom configuration is no overlay": {
			"customConfig: {}\npersistence: {enabled: false}", dumps("customConfig"), "customConfig: {persistence: {enabled: true}}", "/customConfig/persistence>/persistence"},
		"custom values are one": {
			"customValues: {}\npersistence: {enabled: false}", dumps("customValues"), "customValues: {persistence: {enabled: true}}", ""},
		"a null default takes any scalar": {
			"config: {}\nenableShield:", dumps("config") + "{{ .Values.enableShield }} a", "config: {enableShield: false}", "/config/enableShield>/enableShield"},
		"a boolean among labels": {
			"monitor: {enabled: false, labels: {}}", "{{ toYaml .Values.monitor.labels }}", "monitor: {labels: {enabled: true}}", "/monitor/labels/enabled>/monitor/enabled"},
		"a string among labels": {
			"monitor: {namespace: '', labels: {}}", "{{ toYaml .Values.monitor.labels }}", "monitor: {labels: {namespace: a}}", ""},
		"a pod's field in a disruption budget": {
			"pdb: {}\npriorityClassName: ''", dumps("pdb"), "pdb: {minAvailable: 1, priorityClassName: a}", "/pdb/priorityClassName>/priorityClassName"},
		"a scaling rule inside the other": {
			"behavior: {}", dumps("behavior"), "behavior: {scaleUp: {scaleDown: {policies: []}}}", "/behavior/scaleUp/scaleDown>/behavior/scaleDown"},
		"a pod's field among snake-case settings": {
			"configMain: {log_level: a}\nresources: {}", dumps("configMain", "resources"), "configMain: {resources: {limits: {cpu: 1}}}", "/configMain/resources>/resources"},
		"a list among scalar settings": {
			"config: {agent: {a: 1, b: 2, c: 3}, outputs: []}", dumps("config"), "config: {agent: {outputs: [a]}}", "/config/agent/outputs>/config/outputs"},
		"a long key outside its section": {
			"spec: {paused: false, storage: {useAllNodes: true, class: a}}", dumps("spec"), "spec: {useAllNodes: false, class: b}", "/spec/useAllNodes>/spec/storage/useAllNodes"},
		"a typo in a copied list": {
			"extraEnv: []", dumps("extraEnv"), "extraEnv: [{name: a, vaule: b}]", "/extraEnv/0/vaule>/extraEnv/0/value"},
		"a typo in items that are copied one by one": {
			"", "{{ range .Values.volumeMounts }}{{ toYaml . }}{{ end }}", "volumeMounts: [{mountpath: a}]", "/volumeMounts/0/mountpath>/volumeMounts/0/mountPath"},
		"an item's field outside its section": {
			"env: []", dumps("env"), "env: [{name: a, secretKeyRef: {name: b, key: c}}]", "/env/0/secretKeyRef>/env/0/valueFrom/secretKeyRef"},
		"a valid container": {
			"sidecars: []\nimage: a\nresources: {}", dumps("sidecars", "resources"), "sidecars: [{image: b, resources: {limits: {cpu: 1}}, aLaterField: 1}]", ""},
		"items with a field of the chart's own are no Kubernetes type": {
			"volumes: []", "{{ range .Values.volumes }}{{ .size }} {{ toYaml . }}{{ end }}", "volumes: [{size: 1, path: a}]", ""},
		"variables as a map are no list": {
			"env:", dumps("env"), "env: {vaule: a, Name: b, TOKEN: {secretKeyRef: {name: c}}}", ""},
		"a bare key among annotations with a prefix": {
			"service: {type: a, annotations: {}}", "{{ toYaml .Values.service.annotations }}", "service: {annotations: {example.com/a: b, type: c}}", "/service/annotations/type>/service/type"},
		"among other bare ones": {
			"service: {type: a, annotations: {}}", "{{ toYaml .Values.service.annotations }}", "service: {annotations: {team: b, type: c}}", ""},
		"camel case among the user's snake case": {
			"config: {}\njavaOpts: ''", dumps("config"), "config: {log_level: a, javaOpts: b}", "/config/javaOpts>/javaOpts"},
		"among the user's camel case": {
			"config: {}\njavaOpts: ''", dumps("config"), "config: {logLevel: a, javaOpts: b}", ""},
		"a null default that is copied takes a map": {
			"config: {LogLevel: a}\nsecretConfig:", dumps("config", "secretConfig"), "config: {secretConfig: {Key: b}}", "/config/secretConfig>/secretConfig"},
		"a Service among settings": {
			"config: {}\nservice: {type: a}", dumps("config"), "config: {sinks: {}, service: {type: NodePort}}", "/config/service>/service"},
		"a configuration that embeds one": {
			"config: {}\nservice: {type: a}", dumps("config"), "config: {workerImage: a, service: {type: NodePort}}", ""},
		"the capitals of a short key": {
			"config: {Skip: false}", dumps("config"), "config: {skip: true}", "/config/skip>/config/Skip"},
		"another last word": {
			"configMapRef: ''", "", "configMapKey: a", "/configMapKey>/configMapRef"},
		"a parent that only a template names moves with its key": {
			"server: {port: 1}\nweb: {port: 1}", "{{ .Values.server.web.labels }}", "server: {web: {port: 2}}", "/server/web/port>/web/port"},
		"a directive in a chart that walks its values": {
			"name: a\nservice: {port: 1}", `{{ toYaml .Values }} {{ index .Values "$tpl" }}`, "service: {$tpl: a}", "/service/$tpl?"},
		"no guess at a map of maps for a scalar": {
			"kubeConfigs: {}", "{{ range .Values.kubeConfigs }}{{ .path }}{{ end }}", "mode: a", "/mode"},
		"camel case among plain sections": {
			"config: {}\napiKey: ''", dumps("config"), "config: {cluster: {a: 1}, apiKey: b}", "/config/apiKey>/apiKey"},
		"the switch of a parent that is off": {
			"backup: {enabled: false, tool: {}}", "{{ toYaml .Values.backup.tool }}", "backup: {tool: {repo: a, enabled: true}}", "/backup/tool/enabled>/backup/enabled"},
		"of a parent that is on": {
			"backup: {enabled: true, tool: {}}", "{{ toYaml .Values.backup.tool }}", "backup: {tool: {repo: a, enabled: true}}", ""},
		"a list among the user's scalars": {
			"gatewayRef: {}\nhostnames: []", dumps("gatewayRef"), "gatewayRef: {name: a, hostnames: [b]}", "/gatewayRef/hostnames>/hostnames"},
		"a section among variables": {
			"general: {}\nrelay: {}", dumps("general", "relay"), "general: {TZ: a, relay: {host: b}}", "/general/relay>/relay"},
		"a section among settings": {
			"general: {}\nrelay: {}", dumps("general", "relay"), "general: {zone: a, relay: {host: b}}", ""},
		"the main component comes first": {
			"agent: {port: 1}\nserver: {port: 1}", "", "port: 2", "/port>/server/port"},
		"the only map beside the key": {
			"secrets: {generic: {}}", "{{ toYaml .Values.secrets.generic }}", "secrets: {token: a}", "/secrets/token>/secrets/generic/token"},
		"no guess at a map that only fails": {
			"port: 1", `a: 1 {{ if .Values.config }}{{ fail "removed" }}{{ end }}`, "issuer: a", "/issuer"},
		"no guess between two maps of settings": {
			"config: {}\nextraArgs: {}", dumps("config", "extraArgs"), "issuer: a", "/issuer"},
	} {
		x := build(files{"values.yaml": tc.defaults, "templates/a.yaml": tc.template}.load(t))
		assert.Equal(t, tc.want, unknown(x, parse(t, tc.values)), name)
	}
}

func TestAKeyUnderASubchartIsSuggestedWithinIt(t *testing.T) {
	x := build(files{
		"values.yaml": "persistence: {size: 1}", "templates/a.yaml": "",
		"charts/db/Chart.yaml": header + "name: db", "charts/db/values.yaml": "primary: {persistence: {size: 1}}",
	}.load(t))
	assert.Equal(t, "/db/persistence>/db/primary/persistence", unknown(x, parse(t, "db: {persistence: {size: 2}}")))
}
