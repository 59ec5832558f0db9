package preflight_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/fixture"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/safety"
)

var doc = fixture.Doc

// snapshot is that of a deployed release whose objects are the given ones.
func snapshot(t *testing.T, live ...string) preflight.Snapshot {
	rev := fixture.Revision(t, live...)
	snap := preflight.Snapshot{Release: fixture.Release, State: new(state.State), Live: observed.Objects{}, Gate: deletion.PlanGate(fixture.Release, safety.Policy{})}
	snap.State.SetCurrent(rev.Objects)
	snap.State.Confirm()
	for _, o := range rev.Objects {
		snap.Live[o.Key] = observed.ReadResult{Object: o.Body}
		snap.State.Entry(o.Key).Verdict.Desired = o.Digest
	}
	return snap
}

func TestWhatCannotBeCheckedYet(t *testing.T) {
	var (
		crd = doc("apiextensions.k8s.io/v1", "CustomResourceDefinition", "c",
			"}, spec: {group: a.example, names: {kind: Widget}, versions: [{name: v1, served: true}]}")
		widget    = doc("a.example/v1", "Widget", "it", "")
		configMap = doc("v1", "ConfigMap", "it", "")
		binding   = doc("rbac.authorization.k8s.io/v1", "RoleBinding", "it", "}, roleRef: {kind: Role, name: r}")
		role      = doc("rbac.authorization.k8s.io/v1", "Role", "r", "")
		webhook   = doc("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "w", "}, webhooks: [{name: own.example}]")
		service   = func(name string) string { return doc("v1", "Service", name, "}, spec: {ports: [{nodePort: 30080}]}") }
		quota     = func(n string) string {
			return doc("v1", "ResourceQuota", "q", "}, spec: {hard: {configmaps: '"+n+"'}}")
		}

		forbidden = func(why string) error { return apierrors.NewForbidden(schema.GroupResource{}, "it", errors.New(why)) }
		silent    = func(name string) error {
			return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q", name))
		}
		allocated = apierrors.NewInvalid(schema.GroupKind{}, "it", field.ErrorList{field.Invalid(field.NewPath("port"), 30080, "provided port is already allocated")})
	)
	for name, tc := range map[string]struct {
		live, desired []string
		err           error
		want          string
	}{
		"a new namespace":           {nil, []string{doc("v1", "Namespace", "shop", ""), configMap}, nil, "its namespace comes from this plan"},
		"a new CRD":                 {nil, []string{crd, widget}, nil, "its CRD comes from this plan"},
		"an unchanged CRD":          {[]string{crd}, []string{crd, widget}, nil, ""},
		"one that is not served":    {[]string{crd}, []string{crd, widget}, &meta.NoKindMatchError{}, "its CRD is not yet served"},
		"someone else's kind":       {nil, []string{widget}, &meta.NoKindMatchError{}, ""},
		"an aggregated API":         {nil, []string{doc("apiregistration.k8s.io/v1", "APIService", "v1.a.example", ""), widget}, nil, "its API comes from this release"},
		"a new role":                {nil, []string{role, binding}, forbidden("escalation"), "it needs Role shop/r, which comes from this plan"},
		"an unchanged role":         {[]string{role}, []string{role, binding}, forbidden("escalation"), ""},
		"the release's own webhook": {[]string{webhook}, []string{configMap}, silent("own.example"), "the release's own webhook does not answer"},
		"another webhook":           {[]string{webhook}, []string{configMap}, silent("other.example"), ""},
		"a port that is freed":      {[]string{service("old")}, []string{service("it")}, allocated, "this plan frees its node port"},
		"a port that is kept":       {[]string{service("old")}, []string{service("old"), service("it")}, allocated, ""},
		"a quota that changes":      {[]string{quota("1")}, []string{quota("2"), configMap}, forbidden("exceeded quota"), "this plan changes the quota"},
		"a quota that stays":        {[]string{quota("1")}, []string{quota("1"), configMap}, forbidden("exceeded quota"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			rev := fixture.Revision(t, tc.desired...)
			it := rev.Objects[slices.IndexFunc(rev.Objects, func(o *desired.Object) bool { return o.Name == "it" })]
			work := snapshot(t, tc.live...).PendingWork(rev, nil)
			if tc.err == nil {
				require.Equal(t, tc.want, work.TooEarly(it, fixture.APIs()))
			} else {
				require.Equal(t, tc.want, work.DeferralReason(it, tc.err))
			}
		})
	}
}

func TestClassify(t *testing.T) {
	ours := func(value string) *unstructured.Unstructured {
		return fixture.Revision(t, doc("v1", "ConfigMap", "it", "}, data: {key: "+value+"}")).Objects[0].Body
	}
	theirs := fixture.Object(t, doc("v1", "ConfigMap", "it", ", uid: u}"))
	going := ours("a")
	going.SetDeletionTimestamp(&metav1.Time{Time: time.Unix(1, 0)})
	for name, tc := range map[string]struct {
		live               *unstructured.Unstructured
		takeOwnership      bool
		op                 safety.Op
		refused, unchecked bool
	}{
		"absent":         {op: safety.OpCreate},
		"changed":        {live: ours("b"), op: safety.OpUpdate},
		"being deleted":  {live: going, op: safety.OpCreate, unchecked: true},
		"someone else's": {live: theirs, op: safety.OpAdopt, refused: true},
		"taken over":     {live: theirs, takeOwnership: true, op: safety.OpAdopt},
	} {
		snap := snapshot(t)
		snap.Gate.Policy.TakeOwnership = tc.takeOwnership
		r := snap.Classify(&apply.Request{Object: desired.Object{Ref: object.RefOf(theirs), Body: ours("a")}, Live: tc.live}, true, "")
		require.Equal(t, []any{tc.op, tc.refused, tc.unchecked}, []any{r.Op, r.Refusal != "", r.Unchecked != ""}, name)
	}
}
