package deploy

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// awaitCRDs waits until the CRDs among objects are established and served.
func (r *run) awaitCRDs(ctx context.Context, t *target, objects []*object) (observation, error) {
	var blockers []string
	for _, o := range objects {
		if !isCRD(o.Key) {
			continue
		}
		if live := r.live[o.Key].object; live == nil || trueCondition(live, "Established") == nil {
			blockers = append(blockers, fmt.Sprintf("%s is not established", o.Key))
		}
	}
	if len(blockers) > 0 {
		return waitingFor("%s", some(blockers)), nil
	}
	keys := keysOf(objects)
	unserved := func() (kinds []string) {
		for kind, def := range t.defined {
			if keys[def.by] && slices.ContainsFunc(def.Versions, func(v string) bool { return !slices.Contains(r.discovery.Kinds[kind].Versions, v) }) {
				kinds = append(kinds, fmt.Sprintf("%s is not yet served", def.by))
			}
		}
		slices.Sort(kinds)
		return kinds
	}
	if len(unserved()) == 0 {
		return done, nil
	}
	if err := r.rediscover(ctx); err != nil {
		return observation{}, err
	}
	// A CRD that is excluded, or was there before, may never serve what the chart's does.
	if kinds := unserved(); len(kinds) > 0 && r.now().Sub(r.state.Op.Since) < pollLatest {
		return waitingFor("%s", some(kinds)), nil
	}
	return done, nil
}

// lostVersions returns the stored versions that a CRD would no longer have.
func lostVersions(s *shipment) []string {
	if !isCRD(s.Key) {
		return nil
	}
	stored, _, _ := unstructured.NestedStringSlice(s.live.Object, "status", "storedVersions")
	return slices.DeleteFunc(stored, func(name string) bool {
		return slices.ContainsFunc(items(s.body.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == name })
	})
}

// schemaLags reports whether the server has refused as undeclared a field that
// the release's CRD, as it is stored, declares. It takes a moment to catch up.
func (r *run) schemaLags(s *shipment, refused []string) bool {
	if r.target == nil {
		return false
	}
	crd := r.live[r.target.defined[s.GroupKind()].by].object
	return crd != nil && slices.ContainsFunc(items(crd.Object, "spec", "versions"), func(version map[string]any) bool {
		schema, _ := field(version, "schema", "openAPIV3Schema").(map[string]any)
		return version["name"] == s.Version && slices.ContainsFunc(refused, func(path string) bool { return declares(schema, path) })
	})
}

var subscript = regexp.MustCompile(`\[[^]]*]`)

// declares reports whether a schema names the field at a path such as spec.ports[0].name.
func declares(schema map[string]any, path string) bool {
	for name := range strings.SplitSeq(subscript.ReplaceAllString(path, ""), ".") {
		if item, ok := schema["items"].(map[string]any); ok {
			schema = item
		}
		next, ok := field(schema, "properties", name).(map[string]any)
		if !ok {
			next, ok = schema["additionalProperties"].(map[string]any)
		}
		if schema = next; !ok {
			return false
		}
	}
	return true
}
