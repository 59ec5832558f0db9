package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/safety"
)

func TestRisks(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb+"--set password=mine")
	assert.Contains(t, s.quiet(exitRefused, applyWeb).stdout, "has its password replaced\n  because /password is no longer set\n")

	values := file(t, "tag: v2\npassword: another\nunread: 1\n")
	plan := decode[safety.Plan](t, s.quiet(exitDone, "plan web "+web+" --skip-crds -o json -f "+values))
	require.Len(t, plan.Risks, 1)
	assert.True(t, plan.Risks[0].Asked)
	assert.Equal(t, safety.Cause{Path: "/password", Source: values, Line: 2, Message: "/password (" + values + ":2) has changed"}, plan.Risks[0].Causes[0])
	s.quiet(exitRefused, applyWeb+"--hold-risks All -f "+values)

	beforeWrites, _, _ := strings.Cut(s.run(exitDone, applyWeb+"-f "+values).stderr, "applied")
	assert.Contains(t, beforeWrites, "risk (credential, asked for)")
	assert.Contains(t, beforeWrites, "warning: ")
}
