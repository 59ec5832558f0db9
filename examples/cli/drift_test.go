package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
)

func TestTheSameDriftInManyObjectsIsPrintedOnce(t *testing.T) {
	var found []deploy.Drift
	add := func(path string, names ...string) {
		for _, name := range names {
			found = append(found, deploy.Drift{
				Object: deploytest.Ref("v1", "ConfigMap", "shop", name).Key, Diff: drift.Diff{{Type: drift.Missing, Path: path}},
			})
		}
	}
	add("", "a", "b")
	add("/data/tag", "c", "d")
	add("", "e", "f")
	assert.Equal(t, []string{
		"drift: ConfigMap shop/a and 3 more: deleted",
		"drift: ConfigMap shop/c: /data/tag missing",
		"drift: ConfigMap shop/d: /data/tag missing",
	}, driftWarnings(found))
}
