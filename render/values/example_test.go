package values_test

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/render/values"
)

func ExampleMerge() {
	v, err := values.Merge(context.Background(),
		values.YAML("base.yaml", []byte("replicas: 1\nimage:\n  tag: v1\n")),
		values.Set("replicas=3"),
	)
	if err != nil {
		panic(err)
	}
	fmt.Println(v.Map())
	fmt.Println(v.Origin("/image/tag"))
	fmt.Println(v.Origin("/replicas"))
	// Output:
	// map[image:map[tag:v1] replicas:3]
	// base.yaml:3 true
	// --set true
}

func ExampleMerge_invalid() {
	_, err := values.Merge(context.Background(), values.YAML("prod.yaml", []byte("image: {tag: v1}\nreplicas: 2\nimage: {}\n")))
	fmt.Println(err)
	fmt.Println(errors.Is(err, values.ErrInvalid))
	// Output:
	// prod.yaml:3: /image: appears twice, at line 1 and line 3
	// true
}

func ExampleSecret() {
	reader := values.ReaderFunc(func(context.Context, values.Ref) (runtime.Object, error) {
		return &corev1.Secret{Data: map[string][]byte{"password": []byte("0123")}}, nil
	})
	v, err := values.Merge(context.Background(),
		values.Secret(reader, "shop", "db", values.ObjectOptions{Key: "password", TargetPath: "/auth/password"}))
	if err != nil {
		panic(err)
	}
	fmt.Println(v)
	fmt.Println(v.Map())
	// Output:
	// values from Secret shop/db[password]
	// map[auth:map[password:0123]]
}

// Helm reads YAML 1.1, in which some text is not what it seems.
func ExampleValues_Warnings() {
	v, err := values.Merge(context.Background(), values.YAML("prod.yaml", []byte("image:\n  tag: 1.10\n")))
	if err != nil {
		panic(err)
	}
	for _, w := range v.Warnings() {
		fmt.Println(w.Origin, w.Path, w.Message)
	}
	// Output:
	// prod.yaml:2 /image/tag Helm reads this version as a number, which loses its trailing zero; quote it
}
