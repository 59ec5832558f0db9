package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

func TestRecordsCarryOverWhatHelmsDo(t *testing.T) {
	w := inMemory(t)
	type labels = map[string]string
	upgrade := func(value string, given labels) labels {
		w.deploy(by(safety.Steps{Labels: given}, w.release(configMap("a", value))))
		return w.status().Record.Labels
	}
	first := &deploy.Record{
		Revision:  deploy.Revision{Location: deploy.Location{Namespace: w.ns, Name: w.id.Name}, Number: 1, Status: deploy.StatusDeployed},
		Namespace: w.ns, Labels: labels{"team": "shop", "tier": "1"}, ApplyMethod: "csa",
	}
	_, err := helmstore.New(w.admin).PutRecord(w.ctx, first, deploy.PutOptions{})
	require.NoError(w, err)
	_, err = w.rollback(deploy.RollbackOptions{Revision: 1})
	require.NoError(w, err)
	restored := w.status().Record
	require.Equal(w, []any{first.Labels, "csa", 1}, []any{restored.Labels, restored.ApplyMethod, restored.RollbackRevision})

	w = inMemory(t)
	upgrade("1", first.Labels)
	require.Equal(w, first.Labels, upgrade("2", nil))
	require.Equal(w, labels{"tier": "2"}, upgrade("3", labels{"team": "null", "tier": "2"}))
	_, err = w.rollback(deploy.RollbackOptions{Revision: 1, Steps: &safety.Steps{}})
	require.NoError(w, err)
	require.Equal(w, first.Labels, w.status().Record.Labels, "a rollback restores its target's")
}
