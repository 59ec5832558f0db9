package deploytest

import (
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
)

// A kind is what the server knows of a resource. It never changes once made,
// so clusters share it.
type kind struct {
	schema.GroupKind
	plural   string
	versions []string // served, the preferred one first
	traits   trait
	custom   *definition // nil for a built-in kind
}

type trait uint8

const (
	namespaced     trait = 1 << iota
	hasStatus            // status is a subresource
	hasGeneration        // metadata.generation counts changes
	needsVersion         // an update must carry a resourceVersion
	createOnUpdate       // an update of an absent object creates it
)

func (k *kind) is(t trait) bool { return k.traits&t != 0 }

func (k *kind) resource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.plural}
}

func (k *kind) separatesStatus(version string) bool {
	if k.custom != nil {
		return k.custom.versions[version].status
	}
	return k.is(hasStatus)
}

// defines reports whether the kind has a version, served or not, of its own.
func (k *kind) defines(version string) bool {
	if k.custom != nil {
		return k.custom.versions[version].schema != nil
	}
	return slices.Contains(builtinKinds()[k.GroupKind].versions, version) || k.typed(version)
}

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	podKind       = schema.GroupKind{Kind: "Pod"}
	serviceKind   = schema.GroupKind{Kind: "Service"}
	jobKind       = schema.GroupKind{Group: "batch", Kind: "Job"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// builtinKinds are the stored kinds that a chart may hold.
var builtinKinds = sync.OnceValue(func() map[schema.GroupKind]*kind {
	const workload = namespaced | hasStatus | hasGeneration
	kinds := map[schema.GroupKind]*kind{}
	add := func(group, versions string, traits trait, names string) {
		for name := range strings.FieldsSeq(names) {
			gk := schema.GroupKind{Group: group, Kind: name}
			plural, _ := meta.UnsafeGuessKindToResource(gk.WithVersion(""))
			kinds[gk] = &kind{GroupKind: gk, plural: plural.Resource, versions: strings.Fields(versions), traits: traits}
		}
	}
	add("", "v1", namespaced, "ConfigMap Secret ServiceAccount")
	add("", "v1", namespaced|createOnUpdate, "Endpoints Event LimitRange")
	add("", "v1", namespaced|hasStatus, "PersistentVolumeClaim ResourceQuota")
	add("", "v1", namespaced|hasStatus|createOnUpdate, "Service")
	add("", "v1", namespaced|hasGeneration, "PodTemplate")
	add("", "v1", workload, "Pod ReplicationController")
	add("", "v1", hasStatus, "Namespace Node PersistentVolume")
	add("admissionregistration.k8s.io", "v1", hasGeneration|needsVersion,
		"MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicyBinding")
	add("admissionregistration.k8s.io", "v1", hasStatus|hasGeneration|needsVersion, "ValidatingAdmissionPolicy")
	add("apiextensions.k8s.io", "v1", hasStatus|hasGeneration|needsVersion, "CustomResourceDefinition")
	add("apiregistration.k8s.io", "v1", hasStatus|needsVersion, "APIService")
	add("apps", "v1", workload, "DaemonSet Deployment ReplicaSet StatefulSet")
	add("apps", "v1", namespaced, "ControllerRevision")
	add("autoscaling", "v2 v1", namespaced|hasStatus, "HorizontalPodAutoscaler")
	add("batch", "v1", workload, "CronJob Job")
	add("certificates.k8s.io", "v1", hasStatus, "CertificateSigningRequest")
	add("coordination.k8s.io", "v1", namespaced|needsVersion|createOnUpdate, "Lease")
	add("discovery.k8s.io", "v1", namespaced|hasGeneration, "EndpointSlice")
	add("flowcontrol.apiserver.k8s.io", "v1", hasStatus|hasGeneration, "FlowSchema PriorityLevelConfiguration")
	add("networking.k8s.io", "v1", workload, "Ingress")
	add("networking.k8s.io", "v1", namespaced|hasGeneration, "NetworkPolicy")
	add("networking.k8s.io", "v1", hasGeneration, "IngressClass")
	add("node.k8s.io", "v1", needsVersion|createOnUpdate, "RuntimeClass")
	add("policy", "v1", workload|needsVersion, "PodDisruptionBudget")
	add("rbac.authorization.k8s.io", "v1", namespaced|createOnUpdate, "Role RoleBinding")
	add("rbac.authorization.k8s.io", "v1", createOnUpdate, "ClusterRole ClusterRoleBinding")
	add("resource.k8s.io", "v1", hasGeneration, "DeviceClass")
	add("resource.k8s.io", "v1", namespaced, "ResourceClaimTemplate")
	add("resource.k8s.io", "v1", namespaced|hasStatus, "ResourceClaim")
	add("scheduling.k8s.io", "v1", hasGeneration, "PriorityClass")
	add("storage.k8s.io", "v1", 0, "StorageClass VolumeAttributesClass")
	add("storage.k8s.io", "v1", needsVersion, "CSIDriver")
	return kinds
})

// A catalog is what a cluster serves. A change makes a new one.
type catalog struct {
	version     string
	kinds       map[schema.GroupKind]*kind
	unavailable []string // sorted
	discovery   func() *deploy.Discovery
}

var defaultCatalog = sync.OnceValue(func() *catalog {
	return (&catalog{version: "v1.34.3", kinds: builtinKinds()}).with(func(*catalog) {})
})

func (c *catalog) with(change func(*catalog)) *catalog {
	next := &catalog{version: c.version, kinds: maps.Clone(c.kinds), unavailable: slices.Clone(c.unavailable)}
	change(next)
	next.discovery = sync.OnceValue(next.discover)
	return next
}

// resolve finds the kind that serves gvk.
func (c *catalog) resolve(gvk schema.GroupVersionKind) (*kind, error) {
	if slices.Contains(c.unavailable, gvk.Group) {
		return nil, apierrors.NewServiceUnavailable("the server is currently unable to handle the request")
	}
	k := c.kinds[gvk.GroupKind()]
	if k == nil || !slices.Contains(k.versions, gvk.Version) {
		return nil, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
	}
	return k, nil
}

func (c *catalog) discover() *deploy.Discovery {
	d := &deploy.Discovery{Version: c.version, Kinds: map[schema.GroupKind]deploy.KindInfo{}, Unavailable: c.unavailable}
	for gk, k := range c.kinds {
		if len(k.versions) == 0 || slices.Contains(c.unavailable, gk.Group) {
			continue
		}
		d.Kinds[gk] = deploy.KindInfo{Versions: slices.Clone(k.versions), Namespaced: k.is(namespaced)}
		for _, version := range k.versions {
			gv := gk.WithVersion(version).GroupVersion().String()
			d.APIVersions = append(d.APIVersions, gv, gv+"/"+gk.Kind)
		}
	}
	slices.Sort(d.APIVersions)
	d.APIVersions = slices.Compact(d.APIVersions)
	return d
}
