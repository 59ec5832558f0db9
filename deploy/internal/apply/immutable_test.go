package apply_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/fixture"
	"github.com/safehelm/safehelm/internal/object"
)

func TestImmutableFields(t *testing.T) {
	invalid := func(path, why string) error {
		return apierrors.NewInvalid(schema.GroupKind{}, "a", field.ErrorList{field.Invalid(field.NewPath(path), "", why)})
	}
	forbidden := func(why string) error { return apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New(why)) }
	set := func(spec string) *unstructured.Unstructured {
		return fixture.Object(t, fixture.Doc("apps/v1", "StatefulSet", "a", "}, spec: "+spec))
	}
	req := &apply.Request{Live: set("{replicas: 1, serviceName: old}")}
	req.Ref, req.Body = object.RefOf(req.Live), set("{replicas: 2, serviceName: new}")
	for name, tc := range map[string]struct {
		createErr error
		want      []string
		noVerdict bool
	}{
		"only its name is taken":     {createErr: apierrors.NewAlreadyExists(schema.GroupResource{}, "a"), want: []string{"spec.serviceName"}},
		"only its address is taken":  {createErr: invalid("ip", "provided IP is already allocated"), want: []string{"spec.serviceName"}},
		"it fills the quota itself":  {createErr: forbidden("exceeded quota: q"), want: []string{"spec.serviceName"}},
		"it is invalid as a new one": {createErr: invalid("spec", "is malformed")},
		"it may not be created":      {createErr: forbidden("no")},
		"the server does not answer": {createErr: errors.New("timeout"), noVerdict: true},
	} {
		fields, err := req.ImmutableFields(invalid("spec", "is forbidden"), tc.createErr)
		require.Equal(t, tc.want, fields, name)
		require.Equal(t, tc.noVerdict, err != nil, name)
	}
}
