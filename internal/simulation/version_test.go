package simulation

import (
	"fmt"

	"github.com/safehelm/safehelm/deploy"
)

// The chart renders ConfigMap c differently for these two, and nothing else.
const (
	oldKubernetes = "v1.34.3"
	newKubernetes = "v1.35.0"
)

// moveKubernetes upgrades the cluster, or undoes that.
func (s *simulation) moveKubernetes() {
	s.kubernetes = map[string]string{oldKubernetes: newKubernetes, newKubernetes: oldKubernetes}[s.kubernetes]
	s.kubernetesMoved = true
	s.logf("Kubernetes is now %s", s.kubernetes)
	s.cluster.SetVersion(s.kubernetes)
}

// checkNeeded fails a new revision that only repeats the latest, unless a token
// asks for it or nothing else could finish that one.
func (w *world) checkNeeded(c *call, number int) {
	latest := w.latest()
	if w.uninstalling || c.renderToken != "" || c.input.String() != latest.String() || w.live[recordKey(latest.number)] == nil ||
		w.record(number).Manifest != w.record(latest.number).Manifest {
		return
	}
	switch {
	case latest.byHelm && latest.status == deploy.StatusDeployed:
		w.fail(equalIsAdopted, "revision %d has this input", latest.number)
	case latest.resumable && (c.token == "" || latest.status == deploy.StatusDeployed):
		w.fail(onlyChangeRevises, "revision %d has this input and this output", latest.number)
	}
}

// checkVersion fails unless the objects are as the chart renders them for this Kubernetes.
func (w *world) checkVersion(in input) {
	obj := w.live[objects["c"].Key]
	if got := text(obj, "data", "modern"); in.has("c") && got != fmt.Sprint(w.kubernetes == newKubernetes) {
		w.fail(changeRevises, "%s has modern: %q on Kubernetes %s", objects["c"].Key, got, w.kubernetes)
	}
}
