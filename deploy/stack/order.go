package stack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// maxReleases bounds a stack, all of which is planned in each call.
const maxReleases = 500

// A graph has the dependencies of some releases, which it knows by index.
type graph struct {
	ids []deploy.ID
	// order has each release after all that it needs, and otherwise as they were given.
	order []int
	// needs has all that each release needs, directly or not, in order.
	needs [][]int
}

// newGraph resolves the names that each release needs.
func newGraph(ids []deploy.ID, names [][]string) (graph, error) {
	if len(ids) == 0 || len(ids) > maxReleases {
		return graph{}, fmt.Errorf("it has %d releases, and must have from 1 to %d", len(ids), maxReleases)
	}
	var errs []error
	direct := make([][]int, len(ids))
	for i, id := range ids {
		errs = append(errs, bundle.ValidateName(id.Name, id.Namespace))
		if slices.ContainsFunc(ids[:i], func(other deploy.ID) bool { return other.String() == id.String() }) {
			errs = append(errs, fmt.Errorf("release %s is listed twice", id))
		}
		for _, name := range names[i] {
			need, err := find(ids, name)
			if err != nil {
				errs = append(errs, fmt.Errorf("release %s needs %.80q, %w", id, name, err))
			}
			direct[i] = append(direct[i], need)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return graph{}, err
	}
	g := graph{ids: ids, needs: make([][]int, len(ids))}
	for i := range ids {
		if err := g.visit(direct, nil, i); err != nil {
			return graph{}, err
		}
	}
	return g, nil
}

func find(ids []deploy.ID, name string) (int, error) {
	named := func(id deploy.ID) bool { return name == id.Name || name == id.String() }
	switch i := slices.IndexFunc(ids, named); {
	case i < 0:
		return 0, errors.New("which is not in the stack")
	case slices.ContainsFunc(ids[i+1:], named):
		return 0, fmt.Errorf("which names several; write it with its namespace, as %s", ids[i])
	default:
		return i, nil
	}
}

// visit adds a release to the order, after its needs. Path has those that led to it.
func (g *graph) visit(direct [][]int, path []int, i int) error {
	if start := slices.Index(path, i); start >= 0 {
		var cycle []string
		for _, each := range append(path[start:], i) {
			cycle = append(cycle, g.ids[each].String())
		}
		return fmt.Errorf("it has a cycle: %s", strings.Join(cycle, " needs "))
	} else if slices.Contains(g.order, i) {
		return nil
	}
	needed := make([]bool, len(g.ids))
	for _, need := range direct[i] {
		if err := g.visit(direct, append(path, i), need); err != nil {
			return err
		}
		needed[need] = true
		for _, indirect := range g.needs[need] {
			needed[indirect] = true
		}
	}
	g.needs[i] = slices.DeleteFunc(slices.Clone(g.order), func(earlier int) bool { return !needed[earlier] })
	g.order = append(g.order, i)
	return nil
}

// reversed returns the graph of an uninstall, in which each release waits for those that need it.
func (g graph) reversed() graph {
	r := graph{ids: g.ids, needs: make([][]int, len(g.ids))}
	for _, i := range slices.Backward(g.order) {
		r.order = append(r.order, i)
		for _, need := range g.needs[i] {
			r.needs[need] = append(r.needs[need], i)
		}
	}
	return r
}

func (g graph) idsOf(indexes []int) []deploy.ID {
	ids := make([]deploy.ID, len(indexes))
	for n, i := range indexes {
		ids[n] = g.ids[i]
	}
	return ids
}
