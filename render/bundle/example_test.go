package bundle_test

import (
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
)

// A bundle crosses a network whole or not at all.
func Example() {
	sealed, err := bundle.FromObjects("web", "shop", &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "web"},
	}})
	if err != nil {
		log.Fatal(err)
	}
	data, err := sealed.MarshalBinary()
	if err != nil {
		log.Fatal(err)
	}

	received, err := bundle.Unmarshal(data)
	fmt.Println(received.Digest() == sealed.Digest(), err)
	_, err = bundle.Unmarshal(data[:len(data)/2])
	fmt.Println(err)
	_, err = bundle.Unmarshal(nil)
	fmt.Println(err)
	// Output:
	// true <nil>
	// invalid bundle: it is cut short
	// invalid bundle: it is empty
}
