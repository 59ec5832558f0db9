package drift_test

import (
	"fmt"

	"github.com/safehelm/safehelm/drift"
)

func ExampleCompare() {
	desired := parse(`
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - {name: app, image: "web:1", resources: {limits: {cpu: 1000m}}}`)
	live := parse(`
apiVersion: v1
kind: Pod
metadata:
  name: web
  managedFields:
  - manager: kubectl-edit
    fieldsV1: {"f:spec": {"f:containers": {'k:{"name":"app"}': {"f:image": {}}}}}
spec:
  dnsPolicy: ClusterFirst
  containers:
  - {name: app, image: "web:debug", resources: {limits: {cpu: "1"}}}`)

	result := drift.Compare(desired, live, drift.Options{Manager: "my-operator"})
	fmt.Print(result.Diff)
	fmt.Println(string(result.Patch.Bytes()))
	// Output:
	// ~ /spec/containers/[name=app]/image: "web:debug" -> "web:1" (by kubectl-edit)
	// [{"op":"test","path":"/spec/containers/0/name","value":"app"},{"op":"test","path":"/spec/containers/0/image","value":"web:debug"},{"op":"replace","path":"/spec/containers/0/image","value":"web:1"}]
}

func ExamplePreserve() {
	exclusions, err := drift.Compile([]drift.Exclusion{
		{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}},
	})
	if err != nil {
		panic(err)
	}
	desired := parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, paused: true}}`)
	live := parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, resourceVersion: "42"}, spec: {replicas: 5}}`)

	preserved := drift.Preserve(desired, live, drift.Options{Exclusions: exclusions, Upgrade: true})
	fmt.Println("apply", preserved.Object.Object["spec"], "at version", preserved.Object.GetResourceVersion())
	fmt.Print("suppressed: ", preserved.Suppressed)
	// Output:
	// apply map[paused:true replicas:5] at version 42
	// suppressed: ~ /spec/replicas: 5 -> 1
}

func ExampleBetween() {
	before := parse(`{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: b2xk, user: YXBw}}`)
	after := parse(`{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: bmV3}}`)

	fmt.Print(drift.Between(before, after))
	// Output:
	// ~ /data/password: (redacted) -> (redacted)
	// - /data/user: (redacted)
}
