package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/internal/podstatus"
)

func TestHealthShowsInStatusEventsAndMetrics(t *testing.T) {
	w := newWorld(t)
	o := w.start("-interval", "1s")
	w.create(w.resource("values: {password: " + password + "}"))
	w.await(1, "Deployed")
	w.awaitHealth("^Healthy")
	healthy := w.series("safehelm_release_condition", "Healthy")
	unhealthyObjects := fmt.Sprintf(`safehelm_release_objects{health="Unhealthy",name="web",namespace=%q}`, w.namespace)
	w.awaitMetric(o, healthy, "1")

	w.env.Kubelet.SetLog(w.namespace, "web:1", "cannot log in with "+password)
	w.env.Kubelet.SetRule(w.namespace, func(string) podstatus.Behavior { return podstatus.Crashes })
	w.awaitHealth("^Unhealthy: Deployment .*CrashLoopBackOff")
	assert.Equal(t, []string{"Ready"}, holding(w.await(1, "Deployed")))
	w.awaitEvent("Warning Unhealthy Deployment")
	w.awaitMetric(o, healthy, "0")
	w.awaitMetric(o, unhealthyObjects, "1")

	w.mend()
	w.awaitHealth("^Healthy")
	w.awaitMetric(o, unhealthyObjects, "0")
}

func TestHealthChecksInTheResource(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.create(w.resource(`healthCheckExprs: [{apiVersion: v1, kind: ConfigMap, current: "data.colour = 'red'"}]`))
	assert.Contains(t, conditionOf(w.await(0, "InvalidInput"), "Ready").Message, "health check 1 (v1 ConfigMap): current, line 1, column 13")

	w.edit(`spec: {healthCheckExprs: [{apiVersion: v1, kind: ConfigMap, current: "data.colour == 'red'"}]}`)
	assert.Contains(t, conditionOf(w.await(1, "Waiting"), "Ready").Message, "ConfigMap "+w.namespace+"/web: it is not ready")
	w.edit("spec: {values: {colour: red}}")
	w.await(2, "Deployed")
}
