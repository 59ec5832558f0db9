package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/invalid"
)

// maxDependencies bounds what one load adds, at every depth together.
const maxDependencies = 256

// complete adds the dependencies that c lacks, as `helm dependency build` would.
// dir is where c lies, if it is a directory.
func (l *loader) complete(ctx context.Context, c loaded, dir *place) (loaded, error) {
	wanted := missing(c.chart.Shared())
	if len(wanted) == 0 {
		return c, nil
	}
	meta := c.chart.Shared().Metadata
	if dir != nil {
		if slices.Contains(l.within, c.id) {
			return loaded{}, invalid.Errorf("%s depends on itself", meta.Name)
		}
		l.within = append(l.within, c.id)
		defer func() { l.within = l.within[:len(l.within)-1] }()
	}
	ids := []string{c.id}
	var subs []*helmchart.Chart
	for _, i := range wanted {
		sub, err := l.dependency(ctx, c.chart.Shared(), i, dir)
		if err == nil {
			err = l.admit(sub, meta.Dependencies[i].Name, subs)
		}
		if err != nil {
			return loaded{}, fmt.Errorf("dependency %s: %w", meta.Dependencies[i].Name, err)
		}
		ids, subs = append(ids, sub.id), append(subs, sub.chart)
	}
	id := hashOf(ids...)
	return cached(ctx, l.Cache, key{kind: "completed", name: id}, forever, func(loaded) (loaded, error) {
		whole, err := c.chart.WithSubcharts(subs...)
		if err != nil {
			return loaded{}, err
		}
		return loaded{chart: whole, id: id, weight: weigh(whole.Shared())}, nil
	})
}

// missing returns the indexes of the declared dependencies that charts/ lacks. A
// subchart whose version matches no declaration satisfies every declaration of its
// name, because Helm renders it. One that matches an alias satisfies only that
// alias.
func missing(c *charttree.Chart) []int {
	declared := c.Metadata.Dependencies
	met := make([]bool, len(declared))
	for _, sub := range c.Dependencies() {
		var named, suited []int
		for i, dep := range declared {
			if dep.Name != sub.Name() {
				continue
			}
			if named = append(named, i); satisfies(sub.Metadata.Version, dep.Version) {
				suited = append(suited, i)
			}
		}
		if suited == nil {
			suited = named
		}
		for _, i := range suited {
			met[i] = true
		}
	}
	var lacking []int
	for i := range declared {
		if !met[i] {
			lacking = append(lacking, i)
		}
	}
	return lacking
}

func (l *loader) dependency(ctx context.Context, parent *charttree.Chart, i int, dir *place) (loaded, error) {
	if l.added++; l.added > maxDependencies {
		return loaded{}, fmt.Errorf("%w: more than %d dependencies are missing", ErrTooLarge, maxDependencies)
	}
	if err := ctx.Err(); err != nil {
		return loaded{}, err
	}
	dep := parent.Metadata.Dependencies[i]
	if dep.Repository == "" {
		return loaded{}, fmt.Errorf("%w: it is not in charts/, and declares no repository", ErrNotFound)
	}
	repository, version := dep.Repository, dep.Version
	if parent.Lock != nil {
		entry := locked(parent.Lock, dep, i)
		if entry == nil {
			return loaded{}, invalid.Errorf("the lock file is out of step with the declared dependencies; run helm dependency update")
		}
		repository, version = entry.Repository, entry.Version
	}
	if name, ok := repositoryName(dep.Repository); ok {
		// Options.Repositories overrides the URL that Helm wrote into the lock file.
		if repository = cmp.Or(l.Repositories[name], repository); !strings.Contains(repository, "://") {
			return loaded{}, invalid.Errorf("its repository is named %q; give the URL in Options.Repositories", name)
		}
	}
	req := request{name: dep.Name, version: version, dependency: true}
	if target, ok := strings.CutPrefix(repository, "file://"); ok {
		if dir == nil { // or a published chart could read this host's files
			return loaded{}, invalid.Errorf("it is not in charts/, and only a directory may have a file:// dependency")
		}
		p, err := dir.join(target)
		if err != nil {
			return loaded{}, err
		}
		return l.local(ctx, p, req)
	}
	u, err := parseURL(repository)
	if err != nil {
		return loaded{}, fmt.Errorf("its repository: %w", err)
	}
	return l.remote(ctx, u, req)
}

// locked returns the lock's entry for dep, the i-th declared. Entries have no
// alias, so two entries for one chart are matched by their order.
func locked(lock *charttree.Lock, dep *charttree.Dependency, i int) *charttree.Dependency {
	_, named := repositoryName(dep.Repository)
	fits := func(e *charttree.Dependency) bool {
		return e != nil && e.Name == dep.Name &&
			(named || strings.TrimSuffix(e.Repository, "/") == strings.TrimSuffix(dep.Repository, "/")) &&
			(e.Version == dep.Version || satisfies(e.Version, dep.Version))
	}
	if i < len(lock.Dependencies) && fits(lock.Dependencies[i]) {
		return lock.Dependencies[i]
	}
	if i = slices.IndexFunc(lock.Dependencies, fits); i >= 0 {
		return lock.Dependencies[i]
	}
	return nil
}

func repositoryName(repository string) (string, bool) {
	if name, ok := strings.CutPrefix(repository, "@"); ok {
		return name, true
	}
	return strings.CutPrefix(repository, "alias:")
}

// admit checks sub against the subcharts already added. Helm finds a subchart by
// name and version, and would silently skip a misnamed one or confuse two with the
// same name and version.
func (l *loader) admit(sub loaded, name string, others []*helmchart.Chart) error {
	meta := sub.chart.Shared().Metadata
	if meta.Name != name {
		return invalid.Errorf("the chart found there is called %q", meta.Name)
	}
	for _, other := range others {
		if other.Digest() == sub.chart.Digest() {
			return nil
		}
		if m := other.Shared().Metadata; m.Name == meta.Name && m.Version == meta.Version {
			return invalid.Errorf("two different charts are both %s %s", m.Name, m.Version)
		}
	}
	// Weights are overestimates, so this limit is loose. The exact one is applied at the end.
	if l.addedBytes += sub.weight; l.addedBytes > 4*helmchart.MaxSize {
		return fmt.Errorf("%w: the dependencies hold more than %d MiB unpacked", ErrTooLarge, helmchart.MaxSize>>20)
	}
	return nil
}
