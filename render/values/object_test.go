package values_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/render/values"
)

var errDown = errors.New("connection refused")

func cluster(_ context.Context, ref values.Ref) (runtime.Object, error) {
	switch ref.Kind + " " + ref.Namespace + "/" + ref.Name {
	case "ConfigMap shop/web":
		return &corev1.ConfigMap{
			Data:       map[string]string{"2-prod.yaml": "# prod\na: 2", "1-base.yaml": "a: 1\nb: 1"},
			BinaryData: map[string][]byte{"3-extra.yaml": []byte("c: 3")},
		}, nil
	case "Secret shop/db":
		return &corev1.Secret{Data: map[string][]byte{"password": []byte("0123,a: b\n"), "user": nil}}, nil
	case "Secret shop/raw":
		return &unstructured.Unstructured{Object: object{"kind": "Secret", "data": object{"v": "YTogMQ==", "binary": "/w=="}}}, nil
	case "ConfigMap shop/empty":
		return &corev1.ConfigMap{}, nil
	case "ConfigMap shop/nil":
		return (*corev1.ConfigMap)(nil), nil
	case "ConfigMap shop/down":
		return nil, errDown
	}
	return nil, apierrors.NewNotFound(corev1.Resource(ref.Kind), ref.Name)
}

type options = values.ObjectOptions

func configMapLayer(name string, opts options) values.Layer {
	return values.ConfigMap(values.ReaderFunc(cluster), "shop", name, opts)
}

func secretLayer(name string, opts options) values.Layer {
	return values.Secret(values.ReaderFunc(cluster), "shop", name, opts)
}

func TestObjectLayers(t *testing.T) {
	for name, tc := range map[string]struct {
		layer           values.Layer
		want            object
		pointer, origin string
	}{
		"all keys in order": {configMapLayer("web", options{}), object{"a": 2.0, "b": 1.0, "c": 3.0}, "/a", "ConfigMap shop/web[2-prod.yaml]:2"},
		"one key":           {configMapLayer("web", options{Key: "1-base.yaml"}), object{"a": 1.0, "b": 1.0}, "/b", "ConfigMap shop/web[1-base.yaml]:2"},
		"unstructured":      {secretLayer("raw", options{Key: "v"}), object{"a": 1.0}, "/a", "Secret shop/raw[v]:1"},
		"text at a target": {secretLayer("db", options{Key: "password", TargetPath: "/auth/a~1b"}),
			object{"auth": object{"a/b": "0123,a: b\n"}}, "/auth/a~1b", "Secret shop/db[password]"},
		"all keys at a target": {secretLayer("db", options{TargetPath: "/auth"}),
			object{"auth": object{"password": "0123,a: b\n", "user": ""}}, "/auth/user", "Secret shop/db[user]"},
		"YAML at a target": {configMapLayer("web", options{Key: "2-prod.yaml", TargetPath: "/sub", TargetYAML: true}),
			object{"sub": object{"a": 2.0}}, "/sub/a", "ConfigMap shop/web[2-prod.yaml]:2"},
	} {
		t.Run(name, func(t *testing.T) {
			v := merge(t, tc.layer)
			assert.Equal(t, tc.want, v.Map())
			assert.Equal(t, tc.origin, origin(t, v, tc.pointer))
		})
	}
	assert.Empty(t, merge(t, configMapLayer("absent", options{Optional: true}), configMapLayer("empty", options{Optional: true})).Map())
}

func TestAbsentUnreadableAndInvalidDiffer(t *testing.T) {
	for _, tc := range []struct {
		layer   values.Layer
		class   error
		message string
	}{
		{configMapLayer("absent", options{}), values.ErrMissing, "ConfigMap shop/absent"},
		{configMapLayer("empty", options{}), values.ErrMissing, "it has no keys"},
		{secretLayer("db", options{Key: "pasword", Optional: true}), values.ErrMissing, `no key "pasword", only ["password" "user"]`},
		{configMapLayer("down", options{Optional: true}), errDown, "connection refused"},
		{configMapLayer("nil", options{Optional: true}), nil, "neither an object nor an error"},
		{secretLayer("db", options{Key: "password", TargetPath: "auth.password"}), values.ErrInvalid, "not a JSON Pointer"},
		{secretLayer("raw", options{Key: "binary", TargetPath: "/a"}), values.ErrInvalid, "not UTF-8"},
		{values.Secret(nil, "shop", "db", options{}), values.ErrInvalid, "no Reader"},
		{secretLayer("", options{Optional: true}), values.ErrInvalid, "needs a namespace and a name"},
	} {
		t.Run(tc.message, func(t *testing.T) {
			v, err := values.Merge(t.Context(), tc.layer)
			assert.Nil(t, v)
			require.ErrorContains(t, err, tc.message)
			for _, class := range []error{values.ErrMissing, values.ErrInvalid, errDown} {
				assert.Equal(t, errors.Is(tc.class, class), errors.Is(err, class), class)
			}
		})
	}

	_, err := values.Merge(t.Context(), text("- bad"), configMapLayer("down", options{}))
	assert.ErrorIs(t, err, errDown)
	assert.NotErrorIs(t, err, values.ErrInvalid, "a retry is still called for")
}
