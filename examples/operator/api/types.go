// Package api defines the ChartRelease resource. Its schema is config/crd.yaml,
// which a test holds to these types.
package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/healthexpr"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/safety"
)

// Group is the API group.
const Group = "safehelm.example.com"

// What a ChartRelease's metadata can hold.
const (
	// ApproveAnnotation lets a held plan through, if it has [Status.Approval].
	ApproveAnnotation = Group + "/approve"
	// RetryAnnotation gives a failed release new attempts, once for each new value.
	RetryAnnotation = Group + "/retry"
	// RenderAnnotation makes a revision from unchanged input, once for each new value.
	RenderAnnotation = Group + "/render"
	// ShardLabel names the operator's shard that looks after the release.
	ShardLabel = Group + "/shard"
	// Finalizer keeps the resource until its release is uninstalled.
	Finalizer = Group + "/uninstall"
)

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: Group, Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &ChartRelease{}, &ChartReleaseList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// A ChartRelease asks for a Helm release with its own name and namespace.
type ChartRelease struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is the desired release.
type Spec struct {
	Chart Chart `json:"chart"`
	// ValuesFrom are merged in order, and Values are laid over them.
	ValuesFrom []ValuesRef           `json:"valuesFrom,omitempty"`
	Values     *runtime.RawExtension `json:"values,omitempty"`
	Exclusions []drift.Exclusion     `json:"exclusions,omitempty"`
	Policy     safety.Policy         `json:"policy,omitzero"`
	// DependsOn names ChartReleases of the same namespace. New input waits until they are ready and healthy.
	DependsOn []string `json:"dependsOn,omitempty"`
	// HealthCheckExprs replace the built-in check of their kinds.
	HealthCheckExprs []healthexpr.Check `json:"healthCheckExprs,omitempty"`
}

// Chart says where a chart is.
type Chart struct {
	// URL is a repository, which needs a Name, an archive, or "oci://host/chart".
	URL  string `json:"url"`
	Name string `json:"name,omitempty"`
	// Version is a version or a range. The default is the latest stable one.
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// SecretName names a Secret with credentials, in the resource's namespace.
	SecretName string `json:"secretName,omitempty"`
	// PlainHTTP reaches a registry without TLS.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
}

// A ValuesRef takes values from a ConfigMap or Secret in the resource's namespace.
type ValuesRef struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Key selects one key. By default all are merged, in sorted order.
	Key string `json:"key,omitempty"`
	// TargetPath is a JSON Pointer at which to place the content as a string.
	TargetPath string `json:"targetPath,omitempty"`
	// Optional lets the object be absent.
	Optional bool `json:"optional,omitempty"`
}

// Status is where the release stands.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	// Revision is the latest, and Phase is how far it has come.
	Revision int          `json:"revision,omitempty"`
	Phase    safety.Phase `json:"phase,omitempty"`
	// Chart is that revision's.
	Chart deploy.ChartInfo `json:"chart,omitzero"`
	// Approval is set while a plan is held, and Plan then says what it would do.
	Approval string `json:"approval,omitempty"`
	Plan     string `json:"plan,omitempty"`
	// Risks are those of the held plan, or else of the latest that went ahead, with their causes.
	Risks []string `json:"risks,omitempty"`
}

// A ChartReleaseList is a list of ChartReleases.
type ChartReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ChartRelease `json:"items"`
}

// DeepCopy returns a copy that shares nothing with r.
func (r *ChartRelease) DeepCopy() *ChartRelease {
	out := *r
	out.ObjectMeta = *r.ObjectMeta.DeepCopy()
	out.Spec.ValuesFrom = slices.Clone(r.Spec.ValuesFrom)
	out.Spec.Values = r.Spec.Values.DeepCopy()
	out.Spec.Exclusions = slices.Clone(r.Spec.Exclusions)
	for i := range r.Spec.Exclusions {
		r.Spec.Exclusions[i].DeepCopyInto(&out.Spec.Exclusions[i])
	}
	r.Spec.Policy.DeepCopyInto(&out.Spec.Policy)
	out.Spec.DependsOn = slices.Clone(r.Spec.DependsOn)
	out.Spec.HealthCheckExprs = slices.Clone(r.Spec.HealthCheckExprs)
	out.Status.Conditions, out.Status.Risks = slices.Clone(r.Status.Conditions), slices.Clone(r.Status.Risks)
	return &out
}

// DeepCopyObject implements [runtime.Object].
func (r *ChartRelease) DeepCopyObject() runtime.Object { return r.DeepCopy() }

// DeepCopyObject implements [runtime.Object].
func (l *ChartReleaseList) DeepCopyObject() runtime.Object {
	out := &ChartReleaseList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopy()
	}
	return out
}
