package desired

import (
	"slices"

	"github.com/safehelm/safehelm/internal/apilist"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// DropsOwnAPI reports whether a render lacks a stored CRD or APIService of a group
// that the chart asked about and found served. Such a chart supplies the API only
// where it is missing, and has now found the copy that it installed itself.
func DropsOwnAPI(rendered, stored Documents, asked map[string]bool) (bool, error) {
	found := map[string]bool{}
	for api, served := range asked {
		if served {
			found[apilist.Group(api)] = true
		}
	}
	before, err := parse(stored.WithHooks())
	if err != nil {
		return false, err
	}
	after, err := parse(rendered.WithHooks())
	kept := Keys(after)
	return err == nil && slices.ContainsFunc(before, func(o *Object) bool {
		return providesAPI(o.Key) && !kept[o.Key] && found[object.Text(o.Body.Object, "spec", "group")]
	}), err
}

func providesAPI(key bundle.Key) bool {
	return object.IsCRD(key) || key.Group == "apiregistration.k8s.io" && key.Kind == "APIService"
}
