package riskstudy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
)

// A variant is production values after one slip or edit.
type variant struct {
	label  string
	values tree
	// evident says that more than its harm shows a slip to be one.
	evident bool
}

// edited returns a copy of values in which edit has changed the map that holds a key.
func edited(values tree, pointer string, edit func(holder tree, key string)) tree {
	values = valuetree.Clone(values)
	keys := valuetree.Keys(pointer)
	var holder any = values
	for _, key := range keys[:len(keys)-1] {
		inner, _ := valuetree.Step(holder, key)
		if kind := valuetree.Kind(inner); kind != "a map" && kind != "a list" {
			inner = tree{}
			holder.(tree)[key] = inner
		}
		holder = inner
	}
	edit(holder.(tree), keys[len(keys)-1])
	return values
}

func set(values tree, pointer string, value any) tree {
	return edited(values, pointer, func(holder tree, key string) { holder[key] = value })
}

// walk visits the keys of maps, and does not go into lists.
func walk(values tree, pointer string, visit func(pointer, key string, value any)) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		visit(valuetree.Child(pointer, key), key, values[key])
		inner, _ := values[key].(tree)
		walk(inner, valuetree.Child(pointer, key), visit)
	}
}

// walkAll also visits the keys of the maps in lists.
func walkAll(values tree, pointer string, visit func(pointer, key string, value any)) {
	walk(values, pointer, func(pointer, key string, value any) {
		visit(pointer, key, value)
		list, _ := value.([]any)
		for i, item := range list {
			fields, _ := item.(tree)
			walkAll(fields, valuetree.Child(pointer, strconv.Itoa(i)), visit)
		}
	})
}

// slipsOf empties the values, and loses, blanks, misspells and outdents each key
// in turn. It also makes each string what a pipeline makes of an unset variable.
func slipsOf(production tree) []variant {
	slips := []variant{{"emptied", tree{}, true}}
	walkAll(production, "", func(pointer, key string, value any) {
		lost := edited(production, pointer, func(holder tree, key string) { delete(holder, key) })
		slips = append(slips, variant{pointer + " lost", lost, false}, variant{pointer + " left blank", set(production, pointer, nil), false})
		parent := valuetree.Parent(pointer)
		if n := len(key); n > 1 && key[n-1] != key[n-2] && !strings.ContainsAny(key, "0123456789") {
			slips = append(slips, variant{pointer + " misspelt", set(lost, valuetree.Child(parent, key[:n-2]+key[n-1:]+key[n-2:n-1]), value), true})
		}
		outer := valuetree.Child(valuetree.Parent(parent), key)
		holder, _ := valuetree.Lookup(production, valuetree.Parent(parent))
		if _, taken := valuetree.Lookup(production, outer); !taken && valuetree.Kind(holder) == "a map" {
			slips = append(slips, variant{pointer + " outdented", set(lost, outer, value), true})
		}
		if _, isText := value.(string); isText {
			slips = append(slips, variant{pointer + " empty", set(production, pointer, ""), false}, variant{pointer + " unexpanded", set(production, pointer, "${VALUE}"), false})
		}
	})
	return slips
}

// requestsOf asks for harm, in so many words, at each key that can.
func requestsOf(production tree) (requests []variant) {
	asking := tree{"enabled": false, "type": "ClusterIP", "serviceType": "ClusterIP", "replicaCount": 0, "replicas": 0, "loadBalancerIP": "192.0.2.99"}
	walkAll(production, "", func(pointer, key string, old any) {
		value, ok := asking[key]
		if _, text := old.(string); text && slices.ContainsFunc([]string{"password", "secret", "claim", "token"}, func(word string) bool {
			return strings.Contains(strings.ToLower(key), word)
		}) {
			value, ok = "another", true
		}
		if ok {
			requests = append(requests, variant{label: pointer, values: set(production, pointer, value)})
		}
	})
	return requests
}

// assets maps what users of a release depend on to whether its loss lasts. It
// reads only the manifest, and shares no code with the rules.
func assets(t *testing.T, c bundle.Content) map[string]bool {
	have := map[string]bool{}
	for _, doc := range c.Manifest {
		objects, err := doc.Objects()
		require.NoError(t, err)
		for _, obj := range objects {
			id := obj.GetKind() + " " + obj.GetName()
			kind := obj.GetKind()
			if kind == "CustomResourceDefinition" {
				continue
			}
			if strings.HasSuffix(kind, "Set") || kind == "Deployment" {
				if object.Field(obj.Object, "spec", "replicas") != int64(0) {
					have[id] = false
				}
			}
			balanced := kind == "Service" && object.Text(obj.Object, "spec", "type") == "LoadBalancer"
			valuetree.Walk(obj.Object, "", func(at string, value any) {
				ends := func(ends ...string) bool {
					return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(strings.ToLower(at), strings.ToLower(end)) })
				}
				switch text := fmt.Sprint(value); {
				case value == nil, text == "":
				case ends("/claimName"), balanced && ends("/loadBalancerIP"):
					have[text] = true
				case ends("/volumeClaimTemplates/0", "/volumeClaimTemplate", "storage/size"), balanced && at == "/spec/type":
					have[id+at] = true
				case strings.Contains(at, "/template/") && ends("/secretKeyRef/name", "/secretRef/name", "/secret/secretName") && !strings.Contains(text, name):
					have["Secret "+text] = true
				case kind == "Secret" && ends("password", "token", "secret", "cookie") && strings.Contains(strings.ToLower(at), "data/") && !unstable(c, obj.GetName(), at):
					have[id+at+text] = true
				case kind == "Ingress" && ends("/host"), balanced && ends("/port"):
					have[id+" "+text] = false
				}
			})
		}
	}
	return have
}

func unstable(c bundle.Content, name, pointer string) bool {
	return slices.ContainsFunc(c.Unstable, func(f bundle.Fields) bool { return f.Key.Name == name && slices.Contains(f.Paths, pointer) })
}

// A score counts the plans that end as they should, with a chart and as an agent plans them.
// Those that are refused say nothing of the rules, and are counted apart.
type score struct{ plans, withChart, asAgent, refused int }

func (s *score) count(r *release, v variant, wantStopped bool) {
	release := r.with(v.values)
	for i, right := range []*int{&s.withChart, &s.asAgent} {
		plan := r.plan(release)
		if plan == nil || len(plan.Problems) > 0 {
			s.refused++ // the chart or the server refuses it, whatever was meant
			return
		}
		if stopped := len(plan.Holds) > 0; stopped == wantStopped {
			*right++
		} else {
			r.Logf("%s: stopped: %t, as an agent: %t, risks: %v", v.label, stopped, i > 0, plan.Risks)
		}
		release.Source = withoutTracer(release.Source)
	}
	s.plans++
}

func withoutTracer(source bundle.Source) bundle.Source {
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		input, err := source.Prepare(ctx, req)
		input.Tracer = nil
		return input, err
	})
}

func TestSlips(t *testing.T) {
	var slips, requests score
	eachInstalled(t, func(r *release, production tree) {
		content, _ := r.render(production)
		before := assets(r.T, content)
		harm := func(v variant) (harms, lasting bool) {
			content, renders := r.render(v.values)
			after := assets(r.T, content)
			for asset, lasts := range before {
				if _, kept := after[asset]; renders && !kept {
					harms, lasting = true, lasting || lasts
				}
			}
			return harms, lasting
		}
		for _, slip := range slipsOf(production) {
			if harms, lasting := harm(slip); lasting || harms && slip.evident {
				slips.count(r, slip, true)
			}
		}
		for _, request := range requestsOf(production) {
			if harms, _ := harm(request); harms {
				requests.count(r, request, false)
			}
		}
	})
	t.Logf("harmful slips stopped: %+v; changes asked for and passed: %+v", slips, requests)
	require.Positive(t, slips.plans)
	assert.GreaterOrEqual(t, 100*min(slips.withChart, slips.asAgent), 98*slips.plans)
	assert.Equal(t, requests.plans, requests.withChart)
}
