package safety_test

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func ExampleGate_Judge() {
	claim := bundle.Key{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	live := new(unstructured.Unstructured)
	live.SetAnnotations(map[string]string{"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"})

	gate := safety.Gate{Name: "web", Namespace: "shop", StorageNamespace: "shop"}
	fmt.Println(gate.Judge(safety.Deletion{Object: claim, Live: live}))

	gate.Policy.Delete = []bundle.Key{claim}
	op, _ := gate.Judge(safety.Deletion{Object: claim, Live: live})
	fmt.Println(op)
	// Output:
	// retain it holds data
	// delete
}

func ExampleGate_Review() {
	web := bundle.Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	plan := &safety.Plan{
		Name: "web", Namespace: "shop", Action: safety.Upgrade, Revision: 2, Chart: "web-1.4.2", Input: "sha256:9f86",
		Changes: []safety.Change{{Op: safety.OpDelete, Object: web}},
	}
	gate, stakes := safety.Gate{Name: "web", Namespace: "shop"}, safety.Stakes{Running: []bundle.Key{web}}

	gate.Review(plan, stakes, "")
	fmt.Print(plan)

	gate.Review(plan, stakes, plan.Approval)
	fmt.Println("holds with the token:", len(plan.Holds))
	// Output:
	// Upgrade shop/web (web-1.4.2, revision 2): 1 to delete
	//   - delete Deployment shop/web
	// held: it renders nothing, and would drop all 1 of the release's objects
	// approval token: 4c0f1000f13446a75dac
	// holds with the token: 0
}

func ExampleStep() {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	p := safety.Start(safety.Upgrade, now)
	for p.Phase != safety.Waiting {
		p = safety.Step(p, safety.Observation{Outcome: safety.Done}, safety.Steps{}, now)
	}
	unready := safety.Observation{Outcome: safety.Pending, Message: "Deployment shop/web is not ready"}
	p = safety.Step(p, unready, safety.Steps{}, now.Add(5*time.Minute))
	fmt.Println(p.Phase, "until", p.RetryAt().Format(time.TimeOnly))
	fmt.Println(p.Failure)
	// Output:
	// Backoff until 12:05:10
	// timed out after 5m0s: Deployment shop/web is not ready
}

func ExamplePolicy_Validate() {
	fmt.Println(safety.Policy{Retain: []string{"secrets"}}.Validate())
	// Output: "secrets" is not a kind: write it as in a manifest, like StatefulSet or StatefulSet.apps
}
