package helmstore

import (
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// A driver is the kind of object that holds records, as in Helm's HELM_DRIVER.
type driver string

const (
	secrets    driver = "Secret"
	configMaps driver = "ConfigMap"
)

func (d driver) other() driver {
	if d == secrets {
		return configMaps
	}
	return secrets
}

// usage tells a caller how to choose d.
func (d driver) usage() string {
	if d == secrets {
		return "helmstore.New, as for HELM_DRIVER=secret"
	}
	return "helmstore.NewConfigMaps, as for HELM_DRIVER=configmap"
}

// ref addresses one of the objects of the release at a location.
func (d driver) ref(at deploy.Location, name string) (deploy.Ref, error) {
	key := bundle.Key{Kind: string(d), Namespace: at.Namespace, Name: name}
	return deploy.Ref{Key: key, Version: "v1"}, bundle.ValidateName(at.Name, at.Namespace)
}

// newObject returns an empty object. Only a Secret has a type.
func newObject(ref deploy.Ref, secretType string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       ref.Kind,
		"metadata":   map[string]any{"namespace": ref.Namespace, "name": ref.Name},
	}}
	if driver(ref.Kind) == secrets {
		obj.Object["type"] = secretType
	}
	return obj
}

// field returns the field that holds a key, and whether the API has its value in
// base64. In a ConfigMap, a record is text, as Helm writes it, and the state is bytes.
func (d driver) field(key string) (name string, encoded bool) {
	switch {
	case d == secrets:
		return "data", true
	case key == recordKey:
		return "data", false
	}
	return "binaryData", true
}

func (d driver) setData(obj *unstructured.Unstructured, key string, value []byte) {
	field, encoded := d.field(key)
	data, ok := obj.Object[field].(map[string]any)
	if !ok {
		data = map[string]any{}
		obj.Object[field] = data
	}
	if encoded {
		data[key] = base64.StdEncoding.EncodeToString(value)
	} else {
		data[key] = string(value)
	}
}

func (d driver) data(obj *unstructured.Unstructured, key string) ([]byte, error) {
	field, encoded := d.field(key)
	data, _ := obj.Object[field].(map[string]any)
	value, ok := data[key]
	if !ok {
		return nil, fmt.Errorf("it has no key %q", key)
	}
	text, _ := value.(string) // an empty value may arrive as null
	if !encoded {
		return []byte(text), nil
	}
	return base64.StdEncoding.DecodeString(text)
}
