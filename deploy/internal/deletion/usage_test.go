package deletion_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/fixture"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func TestRunGateDeletesNoMoreThanThePlanAndThePolicy(t *testing.T) {
	a, b, c := bundle.Key{Kind: "K", Name: "a"}, bundle.Key{Kind: "K", Name: "b"}, bundle.Key{Kind: "K", Name: "c"}
	for action, want := range map[safety.Action][]bundle.Key{safety.Upgrade: {b}, safety.Uninstall: {a, b}} {
		s := &state.State{Settings: state.Settings{Policy: safety.Policy{Retain: []string{"Now"}, Delete: []bundle.Key{b, c}}}}
		s.Op.Action, s.Op.Protection = action, state.Protection{Retain: []string{"Then"}, Delete: []bundle.Key{a, b}}
		policy := deletion.RunGate(fixture.Release, s).Policy
		require.Equal(t, want, policy.Delete)
		require.Equal(t, []string{"Now", "Then"}, policy.Retain)
	}
}

func TestRuns(t *testing.T) {
	for text, want := range map[string]bool{
		fixture.Doc("apps/v1", "Deployment", "a", ""):                                                    true,
		fixture.Doc("apps/v1", "Deployment", "a", ", deletionTimestamp: '2026-01-01T00:00:00Z'}"):        false,
		fixture.Doc("batch/v1", "Job", "a", ""):                                                          true,
		fixture.Doc("batch/v1", "Job", "a", "}, status: {conditions: [{type: Failed, status: 'True'}]}"): false,
		fixture.Doc("v1", "Pod", "a", ""):                                                                true,
		fixture.Doc("v1", "Pod", "a", "}, status: {phase: Succeeded}"):                                   false,
	} {
		require.Equal(t, want, deletion.Runs(fixture.Object(t, text)), text)
	}
}

func TestWhichPodsCountAsUsers(t *testing.T) {
	const ofSet, ofDeployment = "apps/v1, kind: StatefulSet, name: db", "apps/v1, kind: ReplicaSet, name: db-abc"
	for name, tc := range map[string]struct {
		controller, kind, spec string
		counts                 bool
	}{
		"being replaced":           {ofSet, "StatefulSet", "updateStrategy: {rollingUpdate: {partition: 0}}", false},
		"replaced only if deleted": {ofSet, "StatefulSet", "updateStrategy: {type: OnDelete}", true},
		"below a partition":        {ofSet, "StatefulSet", "updateStrategy: {rollingUpdate: {partition: 2}}", true},
		"a Deployment's":           {ofDeployment, "Deployment", "", false},
		"a paused Deployment's":    {ofDeployment, "Deployment", "paused: true", true},
		"an orphaned ReplicaSet's": {ofDeployment, "StatefulSet", "", true},
		"some other controller's":  {"db.example/v1, kind: Cluster, name: db", "StatefulSet", "", true},
	} {
		pod := fixture.Object(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod,
  metadata: {name: p, namespace: ns, labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: %s, controller: true}]},
  spec: {containers: [{envFrom: [{secretRef: {name: old}}]}]}}`, tc.controller))
		owner := fixture.Object(t, fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: db, namespace: ns}, spec: {%s}}", tc.kind, tc.spec))
		users := deletion.Users("ns", []*unstructured.Unstructured{pod, owner})
		require.Equal(t, tc.counts, len(users[bundle.Key{Kind: "Secret", Namespace: "ns", Name: "old"}]) > 0, name)
	}
}

func TestOwnership(t *testing.T) {
	for name, tc := range map[string]struct {
		// owners has the owners of each object that exists. "it" is asked about, and "db" is deleted.
		owners           map[string]string
		going            types.UID
		stays, collected bool
	}{
		"no owner":               {map[string]string{"it": ""}, "", true, false},
		"its owner":              {map[string]string{"it": "db", "db": ""}, "", true, true},
		"its owner's owner":      {map[string]string{"it": "set", "set": "db", "db": ""}, "", true, true},
		"another owner stays":    {map[string]string{"it": "db other", "db": "", "other": ""}, "", true, false},
		"another owner is going": {map[string]string{"it": "db other", "db": "", "other": ""}, "other", true, true},
		"another owner is gone":  {map[string]string{"it": "db other", "db": ""}, "", true, true},
		"its only owner is gone": {map[string]string{"it": "other"}, "", false, false},
		"it is going":            {map[string]string{"it": "db", "db": ""}, "it", false, false},
		"a cycle":                {map[string]string{"it": "set", "set": "it"}, "", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			find := func(_ string, ref metav1.OwnerReference) (*unstructured.Unstructured, error) {
				owners, exists := tc.owners[string(ref.UID)]
				if !exists {
					return nil, nil
				}
				obj := new(unstructured.Unstructured)
				obj.SetUID(ref.UID)
				for owner := range strings.FieldsSeq(owners) {
					obj.SetOwnerReferences(append(obj.GetOwnerReferences(), metav1.OwnerReference{UID: types.UID(owner)}))
				}
				return obj, nil
			}
			it, _ := find("", metav1.OwnerReference{UID: "it"})
			ownership := deletion.Ownership{Going: map[types.UID]bool{tc.going: true}, Owner: find}
			stays, err := ownership.Stays(it)
			require.NoError(t, err)
			collected, err := ownership.CollectedWith(it, "db")
			require.NoError(t, err)
			require.Equal(t, []bool{tc.stays, tc.collected}, []bool{stays, collected})
		})
	}
}

func TestADeploymentsPodStaysOnlyIfItsReplicaSetIsSeenTo(t *testing.T) {
	pod := fixture.Object(t, `{apiVersion: v1, kind: Pod,
  metadata: {name: p, labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: u, controller: true}]}}`)
	for uid, want := range map[types.UID]bool{"u": true, "": false} {
		stays, err := deletion.Ownership{Owner: func(string, metav1.OwnerReference) (*unstructured.Unstructured, error) {
			set := new(unstructured.Unstructured)
			set.SetUID(uid)
			return set, nil
		}}.Stays(pod)
		require.NoError(t, err)
		require.Equal(t, want, stays)
	}
}

func TestUses(t *testing.T) {
	const gateway = "gateway.networking.k8s.io/v1"
	for _, c := range []struct{ apiVersion, kind, spec, want string }{
		{"v1", "Pod", "containers: [{envFrom: [{secretRef: {name: a}}]}]", "[Secret shop/a]"},
		{"networking.k8s.io/v1", "Ingress", "tls: [{secretName: a}]", "[Secret shop/a]"},
		{"example.com/v1", "Ingress", "tls: [{secretName: a}]", "[]"},
		{gateway, "Gateway", "listeners: [{}, {tls: {certificateRefs: [{name: a}, {name: b, namespace: far}]}}]", "[Secret shop/a Secret far/b]"},
	} {
		obj := fixture.Object(t, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x, namespace: shop}, spec: {%s}}", c.apiVersion, c.kind, c.spec))
		require.Equal(t, c.want, fmt.Sprint(deletion.Uses(obj)), c.spec)
	}
}
