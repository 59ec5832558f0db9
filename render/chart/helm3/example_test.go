package helm3_test

import (
	"fmt"
	"log"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/safehelm/safehelm/render/chart/helm3"
)

func ExampleConvert() {
	loaded, err := loader.LoadFiles([]*loader.BufferedFile{
		{Name: "Chart.yaml", Data: []byte("apiVersion: v2\nname: web\nversion: 1.4.0\n")},
	})
	if err != nil {
		log.Fatal(err)
	}
	web, err := helm3.Convert(loaded)
	if err != nil {
		log.Fatal(err)
	}
	loaded.Metadata.Version = "2.0.0" // web is a copy
	fmt.Println(web)
	// Output: web-1.4.0
}
