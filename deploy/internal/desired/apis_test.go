package desired_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/fixture"
)

func TestDropsOwnAPI(t *testing.T) {
	const spec = "}, spec: {group: a.example}"
	service, crd := doc("apiregistration.k8s.io/v1", "APIService", "v1.a.example", spec), doc("apiextensions.k8s.io/v1", "CustomResourceDefinition", "c", spec)
	other, served := doc("v1", "Secret", "s", ""), map[string]bool{"a.example/v1/Widget": true}
	for name, tc := range map[string]struct {
		stored, rendered string
		asked            map[string]bool
		want             bool
	}{
		"an APIService":            {service, other, served, true},
		"a CRD":                    {crd, other, served, true},
		"one that stays":           {crd, crd, served, false},
		"one of another group":     {crd, other, map[string]bool{"b.example/v1": true}, false},
		"one that is not served":   {crd, other, map[string]bool{"a.example/v1": false}, false},
		"an object that is no API": {doc("a.example/v1", "Widget", "w", spec), other, served, false},
	} {
		drops, err := desired.DropsOwnAPI(fixture.Documents(t, tc.rendered), fixture.Documents(t, tc.stored), tc.asked)
		require.NoError(t, err, name)
		require.Equal(t, tc.want, drops, name)
	}
}
