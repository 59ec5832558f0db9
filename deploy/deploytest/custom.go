package deploytest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/schemaconv"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// A definition is a CRD's schemas, ready for use. It is the type converter of
// its kind.
type definition struct {
	versions map[string]customVersion
	parser   *typed.Parser
}

type customVersion struct {
	schema *spec.Schema
	status bool
}

type customKindResult struct {
	kind *kind
	err  error
}

var customKinds = memo[[sha256.Size]byte, customKindResult]{limit: 1 << 8}

// customKind returns the kind that a CRD's spec, as JSON data, defines.
func customKind(crdSpec any) (*kind, error) {
	data, err := json.Marshal(crdSpec)
	if err != nil {
		return nil, err
	}
	result := customKinds.get(sha256.Sum256(data), func() customKindResult {
		k, err := compile(data)
		return customKindResult{k, err}
	})
	return result.kind, result.err
}

func compile(data []byte) (*kind, error) {
	var crd struct {
		Group    string                                        `json:"group"`
		Names    apiextensionsv1.CustomResourceDefinitionNames `json:"names"`
		Scope    apiextensionsv1.ResourceScope                 `json:"scope"`
		Versions []struct {
			Name         string                                     `json:"name"`
			Served       bool                                       `json:"served"`
			Subresources apiextensionsv1.CustomResourceSubresources `json:"subresources"`
			Schema       struct {
				Root spec.Schema `json:"openAPIV3Schema"`
			} `json:"schema"`
		} `json:"versions"`
	}
	if err := json.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	k := &kind{
		GroupKind: schema.GroupKind{Group: crd.Group, Kind: crd.Names.Kind}, plural: crd.Names.Plural,
		traits: hasGeneration | needsVersion, custom: &definition{versions: map[string]customVersion{}},
	}
	if crd.Scope == apiextensionsv1.NamespaceScoped {
		k.traits |= namespaced
	}
	models := map[string]*spec.Schema{}
	for _, v := range crd.Versions {
		if v.Served {
			k.versions = append(k.versions, v.Name)
		}
		k.custom.versions[v.Name] = customVersion{schema: &v.Schema.Root, status: v.Subresources.Status != nil}
		models[v.Name] = withObjectFields(v.Schema.Root)
	}
	sortVersions(k.versions)
	types, err := schemaconv.ToSchemaFromOpenAPI(models, false)
	if err != nil {
		return nil, err
	}
	shared, err := metaTypes()
	k.custom.parser = &typed.Parser{Schema: smdschema.Schema{Types: append(types.Types, shared...)}}
	return k, err
}

func sortVersions(versions []string) {
	slices.SortFunc(versions, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
}

const metaPrefix = "io.k8s.apimachinery.pkg.apis.meta.v1."

// withObjectFields adds what every object has, whatever its schema says.
func withObjectFields(root spec.Schema) *spec.Schema {
	properties := map[string]spec.Schema{}
	maps.Copy(properties, root.Properties)
	properties["apiVersion"], properties["kind"] = *spec.StringProperty(), *spec.StringProperty()
	properties["metadata"] = *spec.RefSchema("#/components/schemas/" + metaPrefix + "ObjectMeta")
	root.Properties = properties
	return &root
}

// metaTypes borrows ObjectMeta, and what it refers to, from the built-in types.
func metaTypes() ([]smdschema.TypeDef, error) {
	sample, err := builtinTypes().ObjectToTyped(&corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(sample.Schema().Types), func(t smdschema.TypeDef) bool {
		return !strings.HasPrefix(t.Name, metaPrefix)
	}), nil
}

func (d *definition) ObjectToTyped(obj runtime.Object, opts ...typed.ValidationOptions) (*typed.TypedValue, error) {
	gvk := obj.GetObjectKind().GroupVersionKind()
	if _, ok := d.versions[gvk.Version]; !ok {
		return nil, runtime.NewNotRegisteredErrForKind("deploytest", gvk)
	}
	return d.parser.Type(gvk.Version).FromUnstructured(obj.(*unstructured.Unstructured).Object, opts...)
}

func (d *definition) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return managedfields.NewDeducedTypeConverter().TypedToObject(value)
}

// conform sets a schema's defaults in value and drops unknown fields. Nulls
// that the schema does not allow go too, unless they are to be refused.
func conform(value any, s *spec.Schema, resource, keepNulls bool) {
	switch value := value.(type) {
	case []any:
		if s.Items != nil && s.Items.Schema != nil {
			for _, item := range value {
				conform(item, s.Items.Schema, false, keepNulls)
			}
		}
	case map[string]any:
		embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource")
		open, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
		for name, property := range s.Properties {
			if item, set := value[name]; property.Default != nil && item == nil && (!set || !property.Nullable) {
				value[name], _ = copyJSON(property.Default)
			}
		}
		for name, item := range value {
			property := propertyOf(s, name)
			switch {
			case (resource || embedded) && (name == "apiVersion" || name == "kind" || name == "metadata"):
			case property == nil && !open, property != nil && item == nil && !property.Nullable && !keepNulls:
				delete(value, name)
			case property != nil:
				conform(item, property, false, keepNulls)
			}
		}
	}
}

func propertyOf(s *spec.Schema, name string) *spec.Schema {
	if property, ok := s.Properties[name]; ok {
		return &property
	}
	switch extra := s.AdditionalProperties; {
	case extra == nil:
		return nil
	case extra.Schema == nil:
		return &spec.Schema{}
	default:
		return extra.Schema
	}
}

// validateCustom checks obj against its schema.
func validateCustom(obj *unstructured.Unstructured, s *spec.Schema) (errs field.ErrorList) {
	for _, err := range validate.NewSchemaValidator(s, nil, "", strfmt.Default).Validate(obj.Object).Errors {
		var failure *openapierrors.Validation
		if !errors.As(err, &failure) {
			errs = append(errs, field.Invalid(nil, "", err.Error()))
			continue
		}
		path := field.NewPath(strings.TrimPrefix(failure.Name, "."))
		switch failure.Code() {
		case openapierrors.RequiredFailCode:
			errs = append(errs, field.Required(path, ""))
		case openapierrors.EnumFailCode:
			var allowed []string
			for _, value := range failure.Values {
				text, _ := json.Marshal(value)
				allowed = append(allowed, strings.Trim(string(text), `"`))
			}
			errs = append(errs, field.NotSupported(path, failure.Value, allowed))
		case openapierrors.InvalidTypeCode:
			errs = append(errs, field.TypeInvalid(path, failure.Value, failure.Error()))
		default:
			errs = append(errs, field.Invalid(path, failure.Value, failure.Error()))
		}
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return errs
}

// customChange enforces "self == oldSelf" outside lists. That is how a CRD
// makes a field immutable, and the one CEL rule that needs no evaluator.
func (p *problems) customChange(value, old any, s *spec.Schema, path *field.Path) {
	if s == nil || value == nil || old == nil || reflect.DeepEqual(value, old) {
		return
	}
	rules, _ := s.Extensions["x-kubernetes-validations"].([]any)
	for _, rule := range rules {
		if text, _ := at(rule, "rule").(string); strings.ReplaceAll(text, " ", "") == "self==oldSelf" {
			message, _ := at(rule, "message").(string)
			p.add(field.Invalid(path, field.OmitValueType{}, cmp.Or(message, "failed rule: "+text)))
		}
	}
	fields, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		p.customChange(fields[name], at(old, name), propertyOf(s, name), path.Child(name))
	}
}
