package source_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"

	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/source"
)

func TestDependenciesAsHelmBuildsThem(t *testing.T) {
	charts := newRepository(t, plain, newChart("db", "1.0.0"), newChart("db", "1.1.0"), newChart("db", "2.0.0"))
	oci := newRegistry(t, plain, false)
	oci.push(t, newChart("queue", "3.0.0+b.1"))
	root, home := t.TempDir(), t.TempDir()
	unpacked(t, newChart("common", "0.1.0"), root)
	dir := unpacked(t, newChart("web", "1.0.0",
		&helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL, Alias: "old"},
		&helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL + "/", Alias: "standby"},
		&helm.Dependency{Name: "db", Version: "^2", Repository: "@stable", Alias: "new"},
		&helm.Dependency{Name: "queue", Version: "3.x", Repository: oci.ref(""), Condition: "queue.enabled"},
		&helm.Dependency{Name: "common", Version: "0.x", Repository: "file://../common"},
	), root)

	opts := source.Options{PlainHTTP: true, Repositories: map[string]string{"stable": charts.URL}}
	unlocked := load(t, dir, opts)
	assert.Equal(t, []string{"common-0.1.0", "db-1.1.0", "db-2.0.0", "queue-3.0.0+b.1"}, subcharts(unlocked))
	assert.Equal(t, []string{"GET /index.yaml", "GET /db-1.1.0.tgz", "GET /db-2.0.0.tgz"}, charts.takeLines())
	assert.NoDirExists(t, filepath.Join(dir, "charts", "db"))

	write(t, filepath.Join(home, "repositories.yaml"), "repositories: [{name: stable, url: "+charts.URL+"}]")
	manager := downloader.Manager{
		Out: io.Discard, ChartPath: dir, RegistryClient: oci.helm,
		RepositoryConfig: filepath.Join(home, "repositories.yaml"), RepositoryCache: filepath.Join(os.Getenv("HELM_CACHE_HOME"), "repository"),
		Getters: getter.Providers{{Schemes: []string{"http"}, New: getter.NewHTTPGetter}, {Schemes: []string{"oci"}, New: getter.NewOCIGetter}},
	}
	require.NoError(t, manager.Update())
	built, err := chart.FromDir(dir)
	require.NoError(t, err)
	assert.Equal(t, built.Digest(), unlocked.Digest())

	charts.take()
	assert.Equal(t, built.Digest(), load(t, dir, source.Options{}).Digest())
	assert.Empty(t, charts.take(), "charts/ is complete")

	// From here on, Helm's Chart.lock holds newer versions off.
	charts.publish(t, newChart("db", "1.2.0"), newChart("db", "2.1.0"))
	oci.push(t, newChart("queue", "3.1.0"))
	opts = source.Options{PlainHTTP: true, Cache: new(source.Cache)}
	require.NoError(t, os.Remove(filepath.Join(dir, "charts", "db-2.0.0.tgz")))
	assert.Equal(t, built.Digest(), load(t, dir, opts).Digest(), "one alias is missing")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "charts")))
	locked := load(t, dir, opts)
	assert.Equal(t, built.Digest(), locked.Digest())
	embedded, err := source.LoadFS(t.Context(), os.DirFS(root), "web", opts)
	require.NoError(t, err)
	assert.Same(t, locked, embedded)

	require.NoError(t, os.Remove(filepath.Join(dir, "Chart.lock")))
	refused(t, dir, opts, bundle.ErrInvalid, "Options.Repositories")
	opts.Repositories = map[string]string{"stable": charts.URL}
	assert.Equal(t, []string{"common-0.1.0", "db-1.2.0", "db-2.1.0", "queue-3.1.0"}, subcharts(load(t, dir, opts)))
}

func TestVendoredSubchartStandsAsInHelm(t *testing.T) {
	web := newChart("web", "1.0.0", &helm.Dependency{Name: "db", Version: "2.x", Repository: "@unused"})
	web.AddDependency(newChart("db", "1.0.0", &helm.Dependency{Name: "absent", Version: "1.x", Repository: "@unused"}))
	assert.Equal(t, []string{"db-1.0.0"}, subcharts(load(t, pack(t, web, t.TempDir()), source.Options{})))
}

func TestLocalDependenciesAreCompletedInTurn(t *testing.T) {
	charts, root := newRepository(t, plain, newChart("db", "1.0.0")), t.TempDir()
	api := unpacked(t, newChart("api", "1.0.0", &helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL}), root)
	c := load(t, unpacked(t, newChart("web", "1.0.0", &helm.Dependency{Name: "api", Version: "1.x", Repository: "file://" + api}), root), source.Options{})
	require.Equal(t, []string{"api-1.0.0"}, subcharts(c))
	assert.Len(t, (*helmchart.Chart)(c).Shared().Dependencies()[0].Dependencies(), 1)
}

func TestDependencyFaults(t *testing.T) {
	charts, twin := newRepository(t, plain, newChart("db", "1.0.0")), newRepository(t, plain, edited(newChart("db", "1.0.0")))
	root := t.TempDir()
	common := unpacked(t, newChart("common", "1.0.0"), root)
	dep := func(name, version, repository string) *helm.Dependency {
		return &helm.Dependency{Name: name, Version: version, Repository: repository}
	}
	web := func(deps ...*helm.Dependency) string { return unpacked(t, newChart("web", "1.0.0", deps...), root) }
	var none source.Options

	refused(t, web(dep("db", "1.x", "")), none, source.ErrNotFound, "declares no repository")
	refused(t, web(dep("db", "2.x", charts.URL)), none, source.ErrNotFound, "dependency db")
	refused(t, web(dep("db", "1.x", "s3://"+user+":"+password+"@bucket")), none, bundle.ErrInvalid, `scheme is "s3"`)
	refused(t, web(dep("db", "1.x", "file://../common")), none, bundle.ErrInvalid, `is called "common"`)
	refused(t, web(dep("common", "2.x", "file://../common")), none, source.ErrNotFound, "no version matches")
	refused(t, web(dep("web", "1.x", "file://.")), none, bundle.ErrInvalid, "depends on itself")
	refused(t, web(dep("db", "1.x", charts.URL), &helm.Dependency{Name: "db", Version: "1.x", Repository: twin.URL, Alias: "b"}), none, bundle.ErrInvalid, "two different charts")

	var many []*helm.Dependency
	for i := range 257 {
		many = append(many, &helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL, Alias: fmt.Sprint("db", i)})
	}
	refused(t, web(many...), none, source.ErrTooLarge, "more than 256")

	for _, target := range []string{common, "../common"} {
		_, err := source.LoadFS(t.Context(), os.DirFS(web(dep("common", "1.x", "file://"+target))), ".", none)
		require.ErrorContains(t, err, "outside the file system")
	}
	charts.publish(t, newChart("web", "1.0.0", dep("common", "1.x", "file://"+common)))
	refused(t, charts.URL, source.Options{Chart: "web"}, bundle.ErrInvalid, "only a directory")
	refused(t, charts.path("web-1.0.0.tgz"), none, bundle.ErrInvalid, "only a directory")

	dir := web(dep("db", "1.x", charts.URL))
	for _, entry := range []string{"null", "{name: db, version: 2.0.0, repository: " + charts.URL + "}", "{name: db, version: 1.0.0, repository: " + twin.URL + "}"} {
		write(t, filepath.Join(dir, "Chart.lock"), "dependencies: ["+entry+"]")
		refused(t, dir, none, bundle.ErrInvalid, "out of step")
	}
}
