package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestPrint(t *testing.T) {
	const hook = "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {helm.sh/hook: test}}}"
	b, err := render.Offline(t.Context(), render.Source(files{"crds/cart.yaml": cartCRD, "templates/hook.yaml": hook}.chart(t)), request)
	require.NoError(t, err)

	crds, hooks := "---\n# Source: web/crds/cart.yaml\n"+cartCRD, "---\n# Source: web/templates/hook.yaml\n"+hook+"\n"
	for opts, want := range map[*render.PrintOptions]string{
		{}:                                 "\n" + hooks,
		{NoHooks: true}:                    "\n",
		{IncludeCRDs: true}:                crds + hooks,
		{IncludeCRDs: true, NoHooks: true}: crds,
	} {
		var out strings.Builder
		require.NoError(t, render.Print(&out, b, *opts))
		assert.Equal(t, want, out.String(), "%+v", opts)
	}
	assert.ErrorIs(t, render.Print(&strings.Builder{}, nil, render.PrintOptions{}), bundle.ErrInvalid)
}
