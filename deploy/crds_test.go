package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

func TestACallThatWaitsForACRDReadsNoOtherObject(t *testing.T) {
	const definition = "CustomResourceDefinition/widgets.NS.example"
	w := inMemory(t)
	w.memory.SetOutcome(w.ref(definition), deploytest.Pending)
	release := w.release(widgets("v1"), configMap("a", "1"))
	require.Equal(w, safety.Preparing, w.reconcile(release).Phase)

	w.memory.ResetCalls()
	require.Contains(w, w.reconcile(release).Message, "is not established")
	var read []string
	for _, call := range w.memory.Calls() {
		if kind := call.Ref.Kind; kind != "" && kind != "Secret" { // the state and the list of revisions
			read = append(read, kind)
		}
	}
	require.Equal(w, []string{"CustomResourceDefinition"}, read)

	w.remove(definition)
	w.reconcile(release)
	w.has(definition)

	w.memory.SetOutcome(w.ref(definition), deploytest.Ready)
	require.Equal(w, safety.Deployed, w.reconcile(release).Phase)
}
