package kindorder

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"helm.sh/helm/v3/pkg/releaseutil"
)

func TestOrderIsHelms(t *testing.T) {
	assert.Equal(t, []string(releaseutil.InstallOrder), order)
}

func TestUnlistedKindsComeLast(t *testing.T) {
	kinds := []string{"Widget", "Deployment", "Gadget", "Namespace"}
	slices.SortFunc(kinds, Compare)
	assert.Equal(t, []string{"Namespace", "Deployment", "Gadget", "Widget"}, kinds)
}
