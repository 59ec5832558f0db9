package drift_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/testenv"
)

// Benchmark500 makes one pass over 500 objects of 15 kinds, as the server returns them.
func Benchmark500(b *testing.B) {
	cluster, err := kube.New(testenv.Get(b).Config(), kube.Options{})
	require.NoError(b, err)
	var desired, live []object
	for _, obj := range load(b, "objects.yaml") {
		if obj.GetKind() != "Widget" {
			obj.SetNamespace("default")
			applied, err := cluster.Apply(b.Context(), obj, deploy.WriteOptions{Manager: "helm", DryRun: true})
			require.NoError(b, err)
			desired, live = append(desired, obj), append(live, applied)
		}
	}
	opts := options(b, drift.Exclusion{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}})
	for name, work := range map[string]func(i int){
		"Fingerprint": func(i int) { drift.Fingerprint(live[i]) },
		"Compare":     func(i int) { drift.Compare(desired[i], live[i], opts) },
		"Preserve":    func(i int) { drift.Preserve(desired[i], live[i], opts) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for i := range 500 {
					work(i % len(live))
				}
			}
		})
	}
}
