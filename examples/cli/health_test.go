package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestHealthSetsTheExitStatus(t *testing.T) {
	s := newSite(t)
	require.Contains(t, decode[failure](t, s.quiet(exitFailed, "health web -o json")).Error, "not found")

	s.run(exitDone, applyWeb+"--set workload=false")
	require.Contains(t, s.quiet(exitDone, "health web").stdout, "revision 1 is Healthy")

	s.run(exitDone, applyWeb) // no controller runs here
	require.Contains(t, s.quiet(exitUnhealthy, "health web").stdout, "/web is Progressing: ")

	require.NoError(t, s.cluster.Delete(t.Context(), s.ref("ConfigMap", "web"), deploy.DeleteOptions{}))
	require.Equal(t, deploy.Unhealthy, decode[deploy.Health](t, s.quiet(exitUnhealthy, "health web -o json")).Status)
}

func TestHealthShowsALogUnderItsObject(t *testing.T) {
	require.Equal(t, "Pod shop/web is Unhealthy: it crashed\n    | one\n    | two\nrevision 3 is Unhealthy: 1 of 2 objects are healthy\n", healthText(&deploy.Health{
		Status: deploy.Unhealthy, Revision: 3, Objects: []deploy.ObjectHealth{
			{Status: deploy.Healthy},
			{Object: bundle.Key{Kind: "Pod", Namespace: "shop", Name: "web"}, Status: deploy.Unhealthy, Message: "it crashed", Log: "one\ntwo"},
		},
	}))
}
