package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestEachProblemHasAReason(t *testing.T) {
	everywhere(t, func(w *world) {
		frozen := func(value string) string { return with(configMap("frozen", value), "immutable: true") }
		w.deploy(w.release(frozen("1")))
		w.create(configMap("taken", "1"))
		found := map[string]safety.ProblemReason{}
		for _, problem := range w.refuse(w.release(
			frozen("2"), configMap("taken", "1"), service("invalid", "{ports: [{port: 70000}]}"), configMap("twice", "1"), configMap("twice", "2"),
			widget("v1", "unserved", "{}"), with(configMap("homeless", "1"), "metadata: {namespace: NS-absent}"),
			hook("pre-upgrade", widget("v1", "hook", "{}")),
		), deploy.ErrPreflight).Plan.Problems {
			found[problem.Object.Name] = problem.Reason
		}
		require.Equal(w, map[string]safety.ProblemReason{
			"taken": safety.ProblemOwnership, "invalid": safety.ProblemInvalid, "twice": safety.ProblemInvalid,
			"unserved": safety.ProblemKindNotServed, "hook": safety.ProblemKindNotServed, "homeless": safety.ProblemNamespaceMissing,
		}, found)
		// A hook might have deleted it first.
		require.Equal(w, safety.ProblemImmutable, w.refuse(w.release(frozen("2")), deploy.ErrPreflight).Plan.Problems[0].Reason)
	})
}

func TestAnUnservedKindIsFoundBeforeItsNamespaceIsCreatedAndCanBeRetried(t *testing.T) {
	everywhere(t, func(w *world) {
		release := under(safety.Policy{CreateNamespace: true}, w.release(configMap("a", "1"), widget("v1", "a", "{}")))
		release.Namespace += "-new"
		var err error
		require.Empty(w, w.writesOf(func() { _, err = w.Apply(w.ctx, release) }))
		require.ErrorIs(w, err, deploy.ErrPreflight)
		require.ErrorIs(w, err, deploy.ErrKindNotServed)
		require.True(w, deploy.Retryable(err))

		w.deploy(w.release(widgets("v1"), widget("v1", "served", "{}")))
		w.deploy(release)
	})
}
