package chart_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/safehelm/safehelm/render/chart"
)

func ExampleFromFS() {
	c, err := chart.FromFS(fstest.MapFS{
		"Chart.yaml": {Data: []byte("apiVersion: v2\nname: web\nversion: 1.4.0\nappVersion: '2.0'\n")},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c, c.AppVersion())
	// Output: web-1.4.0 2.0
}
