package deploytest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// problems collects what is wrong with an object.
type problems field.ErrorList

func (p *problems) add(errs ...*field.Error) { *p = append(*p, errs...) }

func (p *problems) require(present bool, path *field.Path) {
	if !present {
		p.add(field.Required(path, ""))
	}
}

func (p *problems) invalid(path *field.Path, value any, messages []string) {
	for _, message := range messages {
		p.add(field.Invalid(path, value, message))
	}
}

func oneOf[T ~string](p *problems, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		p.add(field.NotSupported(path, value, allowed))
	}
}

// validate makes the checks that charts most often fail, in the server's words.
func (w *write) validate(obj object) field.ErrorList {
	metadata, spec := field.NewPath("metadata"), field.NewPath("spec")
	p := problems(apivalidation.ValidateObjectMetaAccessor(obj, w.kind.is(namespaced), w.kind.nameRule(), metadata))
	switch o := obj.(type) {
	case *unstructured.Unstructured:
		if w.kind.custom != nil {
			p.add(validateCustom(o, w.kind.custom.versions[w.ref.Version].schema)...)
			if old, ok := w.live.(*unstructured.Unstructured); ok {
				p.customChange(o.Object, old.Object, w.kind.custom.versions[w.ref.Version].schema, nil)
			}
		}
	case *corev1.ConfigMap:
		checkData(&p, o.Data, field.NewPath("data"), field.NewPath(""))
	case *corev1.Secret:
		checkData(&p, o.Data, field.NewPath("data"), field.NewPath("data"))
		for _, key := range []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey} {
			_, present := o.Data[key]
			p.require(present || o.Type != corev1.SecretTypeTLS, field.NewPath("data").Key(key))
		}
	case *corev1.Service:
		p.service(&o.Spec, spec)
	case *corev1.PersistentVolumeClaim:
		if len(o.Spec.AccessModes) == 0 {
			p.add(field.Required(spec.Child("accessModes"), "at least 1 access mode is required"))
		}
		p.require(!o.Spec.Resources.Requests.Storage().IsZero(), spec.Child("resources").Key("storage"))
	case *corev1.Pod:
		p.pod(&o.Spec, spec)
	case *rbacv1.RoleBinding:
		oneOf(&p, field.NewPath("roleRef", "kind"), o.RoleRef.Kind, "Role", "ClusterRole")
		p.require(o.RoleRef.Name != "", field.NewPath("roleRef", "name"))
	case *rbacv1.ClusterRoleBinding:
		oneOf(&p, field.NewPath("roleRef", "kind"), o.RoleRef.Kind, "ClusterRole")
		p.require(o.RoleRef.Name != "", field.NewPath("roleRef", "name"))
	case *apiextensionsv1.CustomResourceDefinition:
		p.crd(o, spec)
	default:
		p.workload(obj, spec)
	}
	if w.old != nil {
		p.add(apivalidation.ValidateImmutableField(obj.GetUID(), w.live.GetUID(), metadata.Child("uid"))...)
		p.add(apivalidation.ValidateImmutableField(obj.GetDeletionTimestamp(), w.live.GetDeletionTimestamp(), metadata.Child("deletionTimestamp"))...)
		if w.old.terminating() {
			p.add(apivalidation.ValidateNoNewFinalizers(obj.GetFinalizers(), w.live.GetFinalizers(), metadata.Child("finalizers"))...)
		}
		p.change(obj, w.live)
	}
	return field.ErrorList(p)
}

func (k *kind) nameRule() apivalidation.ValidateNameFunc {
	switch {
	case k.GroupKind == namespaceKind, k.Group == appsv1.GroupName && k.Kind == "StatefulSet":
		return apivalidation.NameIsDNSLabel
	case k.GroupKind == serviceKind:
		return apivalidation.NameIsDNS1035Label
	case k.Group == rbacv1.GroupName, k.Group == "apiregistration.k8s.io":
		return func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	return apivalidation.NameIsDNSSubdomain
}

func checkData[V string | []byte](p *problems, data map[string]V, path, whole *field.Path) {
	size := 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		p.invalid(path.Key(key), key, validation.IsConfigMapKey(key))
		size += len(data[key])
	}
	if size > corev1.MaxSecretSize {
		p.add(field.TooLong(whole, "", corev1.MaxSecretSize))
	}
}

func (p *problems) workload(obj object, spec *field.Path) {
	template, selector := templateOf(obj)
	if template == nil {
		return
	}
	path, batch := spec.Child("template"), false
	var replicas *int32
	var claims []string
	switch o := obj.(type) {
	case *batchv1.CronJob:
		p.require(o.Spec.Schedule != "", spec.Child("schedule"))
		if len(o.Name) > 52 {
			p.add(field.Invalid(field.NewPath("metadata", "name"), o.Name, "must be no more than 52 characters"))
		}
		path, batch = spec.Child("jobTemplate", "spec", "template"), true
	case *batchv1.Job:
		batch = true
	case *appsv1.StatefulSet:
		replicas = o.Spec.Replicas
		for _, claim := range o.Spec.VolumeClaimTemplates {
			claims = append(claims, claim.Name)
		}
	case *appsv1.Deployment:
		replicas = o.Spec.Replicas
		if o.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && o.Spec.Strategy.RollingUpdate != nil {
			p.add(field.Forbidden(spec.Child("strategy", "rollingUpdate"), "may not be specified when strategy `type` is 'Recreate'"))
		}
	}
	if replicas != nil {
		p.add(apivalidation.ValidateNonnegativeField(int64(*replicas), spec.Child("replicas"))...)
	}
	switch restart := template.Spec.RestartPolicy; {
	case !batch:
		p.require(selector != nil, spec.Child("selector"))
		p.selector(selector, template, spec)
		oneOf(p, path.Child("spec", "restartPolicy"), restart, corev1.RestartPolicyAlways)
	case restart == corev1.RestartPolicyAlways:
		p.add(field.Required(path.Child("spec", "restartPolicy"), `valid values: "OnFailure", "Never"`))
	}
	p.add(metavalidation.ValidateLabels(template.Labels, path.Child("labels"))...)
	p.add(apivalidation.ValidateAnnotations(template.Annotations, path.Child("annotations"))...)
	p.pod(&template.Spec, path.Child("spec"), claims...)
}

func (p *problems) selector(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec, spec *field.Path) {
	switch parsed, err := metav1.LabelSelectorAsSelector(selector); {
	case err != nil:
		p.add(field.Invalid(spec.Child("selector"), selector, "invalid label selector"))
	case selector != nil && parsed.Empty():
		p.add(field.Invalid(spec.Child("selector"), selector, "empty selector is invalid"))
	case !parsed.Matches(labels.Set(template.Labels)):
		p.add(field.Invalid(spec.Child("template", "metadata", "labels"), template.Labels, "`selector` does not match template `labels`"))
	}
}

// pod checks a Pod that has, beside its own volumes, the named claims of a StatefulSet.
func (p *problems) pod(spec *corev1.PodSpec, path *field.Path, claims ...string) {
	p.require(len(spec.Containers) > 0, path.Child("containers"))
	names := map[string]bool{}
	check := func(containers []corev1.Container, path *field.Path) {
		for i := range containers {
			c := &containers[i]
			if names[c.Name] {
				p.add(field.Duplicate(path.Index(i).Child("name"), c.Name))
			}
			names[c.Name] = true
			p.container(c, path.Index(i))
			for j, mount := range c.VolumeMounts {
				named := func(v corev1.Volume) bool { return v.Name == mount.Name }
				if !slices.ContainsFunc(spec.Volumes, named) && !slices.Contains(claims, mount.Name) {
					p.add(field.NotFound(path.Index(i).Child("volumeMounts").Index(j).Child("name"), mount.Name))
				}
			}
		}
	}
	check(spec.Containers, path.Child("containers"))
	check(spec.InitContainers, path.Child("initContainers"))
}

func (p *problems) container(c *corev1.Container, path *field.Path) {
	if p.require(c.Name != "", path.Child("name")); c.Name != "" {
		p.invalid(path.Child("name"), c.Name, validation.IsDNS1123Label(c.Name))
	}
	p.require(c.Image != "", path.Child("image"))
	oneOf(p, path.Child("imagePullPolicy"), c.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	for i, port := range c.Ports {
		p.invalid(path.Child("ports").Index(i).Child("containerPort"), port.ContainerPort, validation.IsValidPortNum(int(port.ContainerPort)))
		if port.Name != "" {
			p.invalid(path.Child("ports").Index(i).Child("name"), port.Name, validation.IsValidPortName(port.Name))
		}
	}
	for i, env := range c.Env {
		if env.Value != "" && env.ValueFrom != nil {
			p.add(field.Invalid(path.Child("env").Index(i).Child("valueFrom"), "", "may not be specified when `value` is not empty"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
		if request, limit := c.Resources.Requests[name], c.Resources.Limits[name]; request.Cmp(limit) > 0 {
			p.add(field.Invalid(path.Child("resources", "requests"), request.String(),
				fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String())))
		}
	}
	p.probe(c.LivenessProbe, path.Child("livenessProbe"))
	p.probe(c.ReadinessProbe, path.Child("readinessProbe"))
	p.probe(c.StartupProbe, path.Child("startupProbe"))
}

func (p *problems) probe(probe *corev1.Probe, path *field.Path) {
	if probe == nil {
		return
	}
	names, found := []string{"exec", "httpGet", "tcpSocket", "grpc"}, false
	for i, set := range []bool{probe.Exec != nil, probe.HTTPGet != nil, probe.TCPSocket != nil, probe.GRPC != nil} {
		if set && found {
			p.add(field.Forbidden(path.Child(names[i]), "may not specify more than 1 handler type"))
		}
		found = found || set
	}
	if !found {
		p.add(field.Required(path, "must specify a handler type"))
	}
}

func (p *problems) service(spec *corev1.ServiceSpec, path *field.Path) {
	oneOf(p, path.Child("type"), spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	p.require(len(spec.Ports) > 0 || spec.ClusterIP == corev1.ClusterIPNone || spec.Type == corev1.ServiceTypeExternalName, path.Child("ports"))
	for i, port := range spec.Ports {
		path := path.Child("ports").Index(i)
		p.require(port.Name != "" || len(spec.Ports) == 1, path.Child("name"))
		p.invalid(path.Child("port"), port.Port, validation.IsValidPortNum(int(port.Port)))
		if port.Name != "" && slices.ContainsFunc(spec.Ports[:i], func(other corev1.ServicePort) bool { return other.Name == port.Name }) {
			p.add(field.Duplicate(path.Child("name"), port.Name))
		}
	}
}

func (p *problems) crd(crd *apiextensionsv1.CustomResourceDefinition, spec *field.Path) {
	if crd.Name != crd.Spec.Names.Plural+"."+crd.Spec.Group {
		p.add(field.Invalid(field.NewPath("metadata", "name"), crd.Name, `must be spec.names.plural+"."+spec.group`))
	}
	if !strings.Contains(crd.Spec.Group, ".") {
		p.add(field.Invalid(spec.Child("group"), crd.Spec.Group, "should be a domain with at least one dot"))
	}
	p.require(crd.Spec.Names.Kind != "", spec.Child("names", "kind"))
	if p.require(crd.Spec.Scope != "", spec.Child("scope")); crd.Spec.Scope != "" {
		oneOf(p, spec.Child("scope"), crd.Spec.Scope, apiextensionsv1.ClusterScoped, apiextensionsv1.NamespaceScoped)
	}
	var names []string
	storage := 0
	for i, version := range crd.Spec.Versions {
		names = append(names, version.Name)
		if version.Storage {
			storage++
		}
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			p.add(field.Required(spec.Child("versions").Index(i).Child("schema", "openAPIV3Schema"), ""))
		}
	}
	if storage != 1 {
		p.add(field.Invalid(spec.Child("versions"), names, "must have exactly one version marked as storage version"))
	}
	for i, version := range crd.Status.StoredVersions {
		if !slices.Contains(names, version) {
			p.add(field.Invalid(field.NewPath("status", "storedVersions").Index(i), version, "must appear in spec.versions"))
		}
	}
}
