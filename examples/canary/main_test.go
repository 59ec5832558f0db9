package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRolloutStopsAtAnUnhealthyCanary(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Regexp(t, `^Rolling out app:1
  canary: every release is deployed
  europe: every release is deployed
  asia: every release is deployed
Rolling out app:2
  canary: every release is deployed
  stopped at canary: release shop/app is Unhealthy: Deployment shop/app: .*CrashLoopBackOff.*
$`, out.String())
}
