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
