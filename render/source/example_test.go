package source_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing/fstest"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/safehelm/safehelm/render/source"
)

func ExampleLoad() {
	repository, stop := exampleRepository("1.4.0", "1.4.2", "1.4.3-rc.1", "1.5.0")
	defer stop()

	cache := new(source.Cache) // one for the whole process
	opts := source.Options{Chart: "web", Version: "1.4.x", Cache: cache}
	chart, err := source.Load(context.Background(), repository, opts)
	fmt.Println(chart, err)

	again, err := source.Load(context.Background(), repository, opts)
	fmt.Println(again == chart, err)

	opts.Version = "2.x"
	_, err = source.Load(context.Background(), repository, opts)
	fmt.Println(errors.Is(err, source.ErrNotFound))
	// Output:
	// web-1.4.2 <nil>
	// true <nil>
	// true
}

func ExampleLoadFS() {
	// An embed.FS works in the same way.
	files := fstest.MapFS{
		"charts/common/Chart.yaml": {Data: []byte("{apiVersion: v2, name: common, version: 0.3.0}")},
		"charts/web/Chart.yaml": {Data: []byte(`
apiVersion: v2
name: web
version: 1.4.0
dependencies:
  - {name: common, version: 0.x, repository: "file://../common"}
`)},
	}
	chart, err := source.LoadFS(context.Background(), files, "charts/web", source.Options{
		Verify: func(_ context.Context, a source.Artifact) error {
			fmt.Println("reading", a.Location)
			return nil
		},
	})
	fmt.Println(chart, err)
	// Output:
	// reading charts/web
	// reading charts/common
	// web-1.4.0 <nil>
}

func exampleRepository(versions ...string) (url string, stop func()) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "repository")
	must(err)
	index := "apiVersion: v1\nentries:\n  web:\n"
	for _, version := range versions {
		path, err := chartutil.Save(&helm.Chart{Metadata: &helm.Metadata{APIVersion: "v2", Name: "web", Version: version}}, dir)
		must(err)
		index += fmt.Sprintf("  - {name: web, version: %s, urls: [%s]}\n", version, filepath.Base(path))
	}
	must(os.WriteFile(filepath.Join(dir, "index.yaml"), []byte(index), 0o600))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	return server.URL, func() {
		server.Close()
		os.RemoveAll(dir)
	}
}
