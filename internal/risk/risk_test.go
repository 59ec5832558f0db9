package risk_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func manifest(apiVersion, kind, name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, name, fields)
}

// runs is a workload with more fields in its spec, its pod and its container.
func runs(kind, name, spec, pod, container string) string {
	template := fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: main, %s}], %s}}", name, container, pod)
	switch kind {
	case "CronJob":
		return manifest("batch/v1", kind, name, "spec: {jobTemplate: {spec: {"+template+"}}}")
	case "Job":
		return manifest("batch/v1", kind, name, "spec: {"+template+"}")
	}
	return manifest("apps/v1", kind, name, "spec: {"+template+", "+spec+"}")
}

func web(pod, container string) string { return runs("Deployment", "web", "", pod, container) }
func service(spec string) string       { return manifest("v1", "Service", "web", "spec: {"+spec+"}") }
func secret(name, data string) string {
	return manifest("v1", "Secret", name, "stringData: {"+data+"}")
}
func claim(name string) string {
	return "volumes: [{name: v, persistentVolumeClaim: {claimName: " + name + "}}]"
}

func objects(t *testing.T, text string) risk.Objects {
	t.Helper()
	decoded, err := bundle.Document{YAML: text}.Objects()
	require.NoError(t, err)
	all := risk.Objects{}
	for _, obj := range decoded {
		all[bundle.KeyOf(obj)] = obj
	}
	return all
}

// found returns the messages of the losses of one kind, one to a line.
func found(c risk.Change, kind safety.RiskKind) string {
	var lines []string
	for _, loss := range risk.Find(c) {
		if loss.Kind == kind && loss.Routine {
			lines = append(lines, loss.Message+" (routine)")
		} else if loss.Kind == kind {
			lines = append(lines, loss.Message)
		}
	}
	return strings.Join(lines, "\n")
}

type cases map[string]struct{ live, planned, want string }

func (cs cases) run(t *testing.T, kind safety.RiskKind) {
	for name, test := range cs {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, found(risk.Change{Live: objects(t, test.live), Planned: objects(t, test.planned)}, kind))
			assert.Empty(t, risk.Find(risk.Change{Live: objects(t, test.live), Planned: objects(t, test.live)}), "with no change")
		})
	}
}

func TestStorage(t *testing.T) {
	const (
		mount     = "volumeMounts: [{name: v, mountPath: /data}]"
		templates = "volumeClaimTemplates: [{metadata: {name: v}}], "
		deletes   = templates + "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "
		stops     = "Deployment web stops mounting claim data"
		moves     = "Deployment web no longer has claim data at /data (routine)"
	)
	mounted, backup := web(claim("data"), mount), runs("CronJob", "backup", "", claim("data"), mount)
	db := func(name, spec string) string { return runs("StatefulSet", name, spec, "", mount) }
	onHost := func(path string) string { return "volumes: [{name: v, hostPath: {path: " + path + "}}]" }
	custom := func(spec string) string { return manifest("example.com/v1", "Store", "s", "spec: {"+spec+"}") }
	cases{
		"to an emptyDir":        {mounted, web("volumes: [{name: v, emptyDir: {}}]", mount), stops},
		"to another claim":      {mounted, web(claim("other"), mount), stops},
		"only the mount goes":   {mounted, web(claim("data"), ""), stops},
		"a backup still reads":  {mounted + backup, web("", "") + backup, stops},
		"another mount path":    {mounted, web(claim("data"), "volumeMounts: [{name: v, mountPath: /srv}]"), moves},
		"and the program's too": {mounted, web(claim("data"), "args: [--dir=/srv], volumeMounts: [{name: v, mountPath: /srv}]"), ""},
		"a trailing slash":      {mounted, web(claim("data"), "volumeMounts: [{name: v, mountPath: /data/}]"), ""},
		"only a sidecar has it": {mounted, web(claim("data"), "}, {name: sidecar, "+mount), moves},
		"the sidecar goes":      {web(claim("data"), mount+"}, {name: sidecar, volumeMounts: [{name: v, mountPath: /b}]"), mounted, ""},
		"one folder of two": {web(claim("data"), "volumeMounts: [{name: v, mountPath: /data, subPath: a}, {name: v, mountPath: /b, subPath: b}]"),
			web(claim("data"), "volumeMounts: [{name: v, mountPath: /b, subPath: b}]"), moves},
		"a sub-path expression": {web(claim("data"), "volumeMounts: [{name: v, mountPath: /data, subPathExpr: $(POD)}]"), mounted, "Deployment web mounts another folder of claim data"},
		"another sub-path":      {mounted, web(claim("data"), "volumeMounts: [{name: v, subPath: a}]"), "Deployment web mounts another folder of claim data"},
		"an NFS export":         {web("volumes: [{name: v, nfs: {server: nas, path: /a}}]", ""), web("", ""), "Deployment web stops mounting NFS export nas:/a"},
		"a cloud disk":          {web("volumes: [{name: v, gcePersistentDisk: {pdName: db}}]", ""), web("", ""), "Deployment web stops mounting disk db"},
		"a host folder":         {web(onHost("/srv/db"), mount), web("", ""), "Deployment web stops mounting host folder /srv/db (routine)"},
		"the system's folder":   {web(onHost("/var/run"), mount), web("", ""), ""},
		"one that is read":      {web(onHost("/srv/db"), "volumeMounts: [{name: v, readOnly: true}]"), web("", ""), ""},
		"a node agent's":        {runs("DaemonSet", "d", "", onHost("/srv/db"), mount), runs("DaemonSet", "d", "", "", ""), ""},
		"dropped":               {mounted + backup, backup, "Deployment web is dropped, and nothing takes over its claim data"},
		"renamed, same claim":   {mounted, runs("StatefulSet", "new", "", claim("data"), mount), ""},
		"the backup goes":       {mounted + backup, mounted, ""},
		"a Job goes":            {runs("Job", "j", "", claim("data"), mount), "", ""},
		"StatefulSet renamed":   {db("a", templates), db("b", templates), "StatefulSet a is dropped, and nothing takes over its claims v-a-*"},
		"template dropped":      {db("a", templates), db("a", ""), "StatefulSet a stops mounting claims v-a-*"},
		"first claim by name":   {db("a", templates), web(claim("v-a-0"), mount), ""},
		"shrinks and keeps":     {db("a", templates+"replicas: 3"), db("a", templates+"replicas: 1"), ""},
		"grows":                 {db("a", deletes+"replicas: 1"), db("a", deletes+"replicas: 3"), ""},
		"shrinks and deletes": {db("a", deletes+"replicas: 3"), db("a", deletes+"replicas: 1"),
			"StatefulSet a shrinks from 3 to 1 replicas, which deletes the claims of the pods that go"},
		"an operator's claims": {custom("storage: {volumeClaimTemplate: {spec: {}}}"), custom(""), "Store s loses the storage at /spec/storage/volumeClaimTemplate"},
		"beside a sidecar": {custom("containers: [{name: proxy}], storage: {volumeClaimTemplate: {spec: {}}}"), custom("containers: [{name: proxy}]"),
			"Store s loses the storage at /spec/storage/volumeClaimTemplate"},
		"its claims' name":            {custom("volumeClaimTemplate: {metadata: {name: a}}"), custom("volumeClaimTemplate: {spec: {}}"), "Store s gets another claim at /spec/volumeClaimTemplate"},
		"a size, in its own words":    {custom("walStorage: {size: 1Gi}"), "", "Store s is dropped, and with it the storage at /spec/walStorage"},
		"another size":                {custom("storage: {size: 1Gi}"), custom("storage: {size: 2Gi}"), ""},
		"a request for scratch space": {custom("ephemeralStorage: {size: 1Gi}, volume: {name: a}"), "", ""},
		"its field moves":             {custom("a: {volumeClaimTemplate: {spec: {}}}"), custom("b: {volumeClaimTemplate: {spec: {}}}"), ""},
	}.run(t, safety.RiskStorage)
}

func TestCredentials(t *testing.T) {
	const key = `tls.key: "-----BEGIN PRIVATE KEY-----\n`
	reads := func(name, entry string) string {
		return "env: [{name: DB, valueFrom: {secretKeyRef: {name: " + name + ", key: " + entry + "}}}]"
	}
	worker := runs("Deployment", "worker", "", "", reads("mine", "k"))
	plain := web("", "env: [{name: DB_PASSWORD, value: a}]")
	certificate := manifest("cert-manager.io/v1", "Certificate", "c", "spec: {secretName: mine}")
	external := manifest("external-secrets.io/v1", "ExternalSecret", "e", "spec: {target: {name: mine}}")
	configured := func(data string) string {
		return web("", "envFrom: [{configMapRef: {name: c}}]") + manifest("v1", "ConfigMap", "c", "data: {"+data+"}")
	}
	cases{
		"replaced":             {secret("s", "password: a"), secret("s", "password: b"), "Secret s has its password replaced"},
		"emptied":              {secret("s", "API_TOKEN: a"), secret("s", `API_TOKEN: ""`), "Secret s has its API_TOKEN emptied"},
		"filled":               {secret("s", `password: ""`), secret("s", "password: a"), ""},
		"the same in base64":   {manifest("v1", "Secret", "s", "data: {password: YQ==}"), secret("s", "password: a"), ""},
		"a private key":        {secret("s", key+`a"`), secret("s", key+`b"`), "Secret s has its tls.key replaced"},
		"a configuration file": {secret("s", "secrets.yaml: a, tls.crt: a"), secret("s", "secrets.yaml: b, tls.crt: b"), ""},
		"a URL's host":         {secret("s", `dsn: "pg://u:p@a"`), secret("s", `dsn: "pg://u:p@b"`), ""},
		"a URL's password":     {secret("s", `dsn: "pg://u:p@a"`), secret("s", `dsn: "pg://u:q@a"`), "Secret s has its dsn replaced"},
		"moved whole":          {secret("s", "password: a"), secret("t", "password: a"), ""},
		"under another name":   {secret("s", "password: a"), secret("s", "passwodr: a"), "Secret s loses its password (routine)"},
		"dropped":              {secret("s", "password: a"), "", "Secret s loses its password (routine)"},
		"renamed and replaced": {secret("s", "password: a"), secret("t", "password: b"), "Secret s loses its password"},
		"read from elsewhere": {secret("s", "old-password: a") + web("", reads("s", "old-password")),
			secret("s", "old-password: a, password: b") + web("", reads("s", "password")), "Deployment web gets another value for DB"},
		"a plain password":     {web("", "env: [{name: DB_PASSWORD, value: a}]"), web("", "env: [{name: DB_PASSWORD, value: b}]"), "Deployment web gets another value for DB_PASSWORD"},
		"a plain one emptied":  {plain, web("", `env: [{name: DB_PASSWORD, value: ""}]`), "Deployment web loses the value of DB_PASSWORD (routine)"},
		"a plain one dropped":  {plain, web("", ""), "Deployment web loses the value of DB_PASSWORD (routine)"},
		"now from a Secret":    {plain, web("", "env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: mine, key: k}}}]"), ""},
		"perhaps from envFrom": {plain, web("", "envFrom: [{secretRef: {name: mine}}]"), ""},
		"not from an old envFrom": {web("", "env: [{name: DB_PASSWORD, value: a}], envFrom: [{secretRef: {name: mine}}]"),
			web("", "envFrom: [{secretRef: {name: mine}}]"), "Deployment web loses the value of DB_PASSWORD (routine)"},
		"a Secret's name":             {web("", "env: [{name: TLS_SECRET, value: a}]"), web("", "env: [{name: TLS_SECRET, value: b}]"), ""},
		"the user's Secret":           {web("", reads("mine", "k")), web("", ""), "Deployment web stops reading Secret mine"},
		"as a volume instead":         {web("", reads("mine", "k")), web("volumes: [{name: v, secret: {secretName: mine}}]", ""), ""},
		"others still read it":        {web("", reads("mine", "k")) + worker, web("", "") + worker, "Deployment web stops reading Secret mine (routine)"},
		"one reader goes":             {web("", reads("mine", "k")) + worker, worker, ""},
		"a controller's":              {worker + certificate, "", "Deployment worker stops reading Secret mine"},
		"the release's, which stays":  {worker + secret("mine", "k: a"), secret("mine", "k: a"), "Deployment worker stops reading Secret mine (routine)"},
		"another key of the user's":   {web("", reads("mine", "password")), web("", reads("mine", "other")), "Deployment web stops reading DB from key password of Secret mine (routine)"},
		"a key that is no credential": {web("", reads("mine", "host")), web("", reads("mine", "other")), ""},
		"its provider goes":           {worker + external, worker, "ExternalSecret e is dropped, and pods still need its Secret mine (routine)"},
		"its provider is renamed":     {worker + external, worker + strings.Replace(external, "name: e}", "name: f}", 1), ""},
		"its Certificate goes":        {worker + certificate, worker, ""},
		"a connection string":         {secret("s", `dsn: "host=a password=p"`), secret("s", `dsn: "host=a password=q"`), "Secret s has its dsn replaced"},
		"that string's host":          {secret("s", `dsn: "Server=a;Pwd=p;"`), secret("s", `dsn: "Server=b;Pwd=p;"`), ""},
		"a plain key":                 {web("", "env: [{name: APP_ENCRYPTION_KEY, value: a}]"), web("", ""), "Deployment web loses the value of APP_ENCRYPTION_KEY (routine)"},
		"a plain URL":                 {web("", `env: [{name: DSN, value: "pg://u:p@a"}]`), web("", `env: [{name: DSN, value: "pg://u:q@a"}]`), "Deployment web gets another value for DSN"},
		"a token's file":              {web("", "env: [{name: TOKEN, value: /a}]"), web("", "env: [{name: TOKEN, value: /b}]"), ""},
		"one in a ConfigMap":          {configured("DB_PASSWORD: a"), configured(""), "Deployment web loses the value of DB_PASSWORD (routine)"},
		"moved to a ConfigMap":        {plain, configured("DB_PASSWORD: a"), ""},
	}.run(t, safety.RiskCredential)
}

func TestNamesCredential(t *testing.T) {
	for name := range strings.FieldsSeq("password PGPASSWORD admin-password secret_key_base apiKey erlang-cookie .dockerconfigjson tls.key auth SMTP_PASS") {
		assert.True(t, risk.NamesCredential(name), name)
	}
	for name := range strings.FieldsSeq("username ca.crt TOKEN_TTL PASSWORD_MIN_LENGTH admin.passwordMtime ssh-public-key secretName auth-mode values.yaml bypass") {
		assert.False(t, risk.NamesCredential(name), name)
	}
}

func annotated(text, annotation string) string {
	return strings.Replace(text, "metadata: {", "metadata: {annotations: {"+annotation+"}, ", 1)
}

func TestAddresses(t *testing.T) {
	lb, fixed := service("type: LoadBalancer"), service("type: LoadBalancer, loadBalancerIP: 192.0.2.1")
	ingress := manifest("networking.k8s.io/v1", "Ingress", "i", "")
	const metallb, internal = "metallb.io/loadBalancerIPs", "service.beta.kubernetes.io/azure-load-balancer-internal"
	decides := func(name string) string {
		return "Service web loses or changes the annotation " + name + ", which decides its address"
	}
	cases{
		"dropped":                        {lb, "", "Service web is dropped, which releases its load balancer"},
		"to the default type":            {lb, service(""), "Service web becomes a ClusterIP, which releases its load balancer"},
		"to a load balancer":             {service(""), lb, ""},
		"a ClusterIP is dropped":         {service(""), "", ""},
		"fixed address lost":             {fixed, lb, "Service web loses its address 192.0.2.1"},
		"external address lost":          {service("externalIPs: [192.0.2.2]"), service(""), "Service web loses its address 192.0.2.2"},
		"moved to an annotation":         {fixed, annotated(lb, metallb+": 192.0.2.1"), ""},
		"renamed, same address":          {fixed, strings.Replace(fixed, "web", "new", 1), "Service web is dropped, which releases its load balancer (routine)"},
		"any annotation with an address": {annotated(lb, "cloud.example/reserved: 192.0.2.1"), lb, decides("cloud.example/reserved")},
		"an annotation is renamed":       {annotated(lb, "metallb.universe.tf/address-pool: a"), annotated(lb, "metallb.io/address-pool: a"), ""},
		"an Ingress's address": {annotated(ingress, "kubernetes.io/ingress.global-static-ip-name: a"), ingress,
			"Ingress i loses or changes the annotation kubernetes.io/ingress.global-static-ip-name, which decides its address"},
		"an Ingress is dropped": {ingress, "", ""},
		"annotation lost":       {annotated(lb, metallb+": 192.0.2.1"), lb, decides(metallb)},
		"no longer internal":    {annotated(lb, internal+`: "true"`), lb, decides(internal)},
		"another annotation":    {annotated(lb, `service.beta.kubernetes.io/aws-load-balancer-access-log-s3-bucket-name: a`), lb, ""},
		"a Gateway":             {manifest("gateway.networking.k8s.io/v1", "Gateway", "g", ""), "", "Gateway g is dropped, which releases its load balancer"},
	}.run(t, safety.RiskAddress)

	key := map[bundle.Key]bool{{Kind: "Service", Name: "web"}: true}
	assert.Empty(t, risk.Find(risk.Change{Live: objects(t, lb), Retained: key}))
	assert.Contains(t, found(risk.Change{Live: objects(t, lb), Planned: objects(t, lb), Recreated: key}, safety.RiskAddress), "is recreated")
}

func TestRoutes(t *testing.T) {
	ingress := func(spec string) string { return manifest("networking.k8s.io/v1", "Ingress", "i", "spec: {"+spec+"}") }
	const host, tls = "rules: [{host: a}]", ", tls: [{hosts: [a]}]"
	certified := func(name string) string { return ", tls: [{hosts: [a], secretName: " + name + "}]" }
	onNodes := func(fields string) string { return service("type: NodePort, ports: [{port: 80, " + fields + "}]") }
	cases{
		"a host goes":     {ingress("rules: [{host: a}, {host: b}]"), ingress(host), "Ingress i stops serving host b"},
		"a host comes":    {ingress(host), ingress("rules: [{host: a}, {host: b}]"), ""},
		"its TLS goes":    {ingress(host + tls), ingress(host), "Ingress i serves host a without TLS"},
		"to an HTTPRoute": {ingress(host + tls), manifest("gateway.networking.k8s.io/v1", "HTTPRoute", "r", "spec: {hostnames: [a]}"), ""},
		"an exposed port": {service("type: NodePort, ports: [{port: 80}, {port: 53, protocol: UDP}]"), service("type: NodePort, ports: [{port: 80, protocol: TCP}]"),
			"Service web stops exposing port 53/UDP"},
		"its certificate goes":   {ingress(host + certified("old")), ingress(host + tls), "Ingress i no longer names a certificate for host a"},
		"another certificate":    {ingress(host + certified("old")), ingress(host + certified("new")), ""},
		"another node port":      {onNodes("nodePort: 30001"), onNodes("nodePort: 30002"), "Service web moves port 80/TCP from node port 30001 to 30002"},
		"one that is left alone": {onNodes("nodePort: 30001"), onNodes(""), ""},
		"an inner port":          {service("ports: [{port: 80}]"), service("ports: [{port: 81}]"), ""},
		"a selector":             {web("", "") + service("selector: {app: web}"), web("", "") + service("selector: {app: wbe}"), "Service web selects none of the release's pods any more"},
		"pods of some other":     {service("selector: {app: a}"), service("selector: {app: b}"), ""},
	}.run(t, safety.RiskRoute)
}

func TestCapacity(t *testing.T) {
	scaled := func(n string) string { return runs("Deployment", "web", "replicas: "+n, "", "") }
	cases{
		"dropped":        {web("", ""), "", "Deployment web is dropped"},
		"to zero":        {scaled("2"), scaled("0"), "Deployment web goes to zero replicas"},
		"fewer":          {scaled("2"), scaled("1"), ""},
		"left to scale":  {scaled("2"), web("", ""), ""},
		"zero, and gone": {scaled("0"), "", ""},
		"a Job":          {runs("Job", "j", "", "", ""), "", ""},
	}.run(t, safety.RiskCapacity)
}

func TestReferences(t *testing.T) {
	c := risk.Change{
		Live: objects(t, web("", "envFrom: [{secretRef: {name: before}}]")),
		Planned: objects(t, secret("own", "")+web("serviceAccountName: default, "+claim("there"),
			"envFrom: [{secretRef: {name: before}}, {secretRef: {name: own}}, {configMapRef: {name: absent}}, {secretRef: {name: o, optional: true}}]")),
	}
	absent := bundle.Key{Kind: "ConfigMap", Name: "absent"}
	require.Equal(t, []bundle.Key{absent, {Kind: "PersistentVolumeClaim", Name: "there"}}, c.NewReferences())
	c.Absent = map[bundle.Key]bool{absent: true}
	assert.Equal(t, "Deployment web comes to need ConfigMap absent, which does not exist", found(c, safety.RiskReference))
}

func TestNarrowedCRDs(t *testing.T) {
	crd := func(spec, more string) string {
		return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things", "spec: {group: example.com, names: {kind: Thing}, versions: ["+
			"{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {properties: {spec: "+spec+"}}}}, "+more+"]}")
	}
	const (
		open = "{x-kubernetes-preserve-unknown-fields: true}"
		all  = "{properties: {size: {}, unused: {}, mode: {default: fast}, disks: {items: {properties: {name: {}}}}}}"
	)
	without := func(field string) string { return crd(strings.Replace(all, field, "", 1), "") }
	drops := func(field string) string {
		return "CustomResourceDefinition things drops the field " + field + ", which Thing t holds"
	}
	const thing = "{apiVersion: example.com/v1, kind: Thing, metadata: {name: t, managedFields: [{apiVersion: example.com/v1beta1}]}, spec: {size: 3, mode: fast, disks: [{name: a}]}}"
	for name, test := range map[string]struct {
		live, planned string
		listed        bool
		want          string
	}{
		"gains a field":        {without("size: {},"), crd(all, ""), false, ""},
		"opens":                {crd(all, ""), crd(open, ""), false, ""},
		"closes":               {crd(open, ""), without("size: {},"), true, drops("/spec/size")},
		"a field in use":       {crd(all, ""), without("size: {},"), true, drops("/spec/size")},
		"a field in a list":    {crd(all, ""), without("name: {}"), true, drops("/spec/disks/*/name")},
		"a field not in use":   {crd(all, ""), without("unused: {},"), true, ""},
		"a defaulted field":    {crd(all, ""), without("mode: {default: fast},"), true, ""},
		"a version not in use": {crd(all, "{name: v1alpha1, served: true}"), crd(all, ""), true, ""},
		"a version in use": {crd(all, "{name: v1beta1, served: true}"), crd(all, "{name: v1beta1, served: false}"), true,
			"CustomResourceDefinition things stops serving version v1beta1, in which Thing t is written"},
	} {
		t.Run(name, func(t *testing.T) {
			c := risk.Change{Live: objects(t, test.live), Planned: objects(t, test.planned), Resources: map[bundle.Key][]*unstructured.Unstructured{}}
			for key, kind := range c.NarrowedCRDs() {
				assert.Equal(t, schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Thing"}, kind)
				c.Resources[key] = append(c.Resources[key], objects(t, thing)[bundle.Key{Group: "example.com", Kind: "Thing", Name: "t"}])
			}
			assert.Equal(t, test.listed, len(c.Resources) > 0)
			assert.Equal(t, test.want, found(c, safety.RiskStorage))
		})
	}
}

func TestCallersRule(t *testing.T) {
	c := risk.Change{
		Live: objects(t, manifest("example.com/v1", "Database", "orders", "")+service("")),
		Rules: map[schema.GroupKind]safety.RiskRule{{Group: "example.com", Kind: "Database"}: func(live, planned *unstructured.Unstructured) []safety.Risk {
			assert.Nil(t, planned)
			return []safety.Risk{{Kind: safety.RiskStorage, Message: live.GetName() + " is dropped"}}
		}},
	}
	assert.Equal(t, "orders is dropped", found(c, safety.RiskStorage))
}
