package deploytest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// Seed creates objects, typed or unstructured, in order, under the field
// manager "deploytest". It creates their namespaces too, and puts an object
// that has none in "default". Unlike a call, it keeps an object's uid, status
// and managedFields, so the output of kubectl get can be seeded as it is.
func (c *Cluster) Seed(objects ...runtime.Object) error {
	s := c.server
	s.lock()
	defer s.unlock()
	for _, obj := range objects {
		fields, err := encode(obj)
		if err != nil {
			return fmt.Errorf("seeding %T: %w", obj, err)
		}
		body, err := received(fields)
		if err != nil {
			return fmt.Errorf("seeding %T: %w", obj, err)
		}
		if kinds, _, err := scheme().ObjectKinds(obj); err == nil && body.GetKind() == "" {
			body.SetGroupVersionKind(kinds[0])
		}
		if err := s.seed(body); err != nil {
			return fmt.Errorf("seeding %s: %w", bundle.KeyOf(body), err)
		}
	}
	return nil
}

// SeedYAML seeds the objects of a manifest.
func (c *Cluster) SeedYAML(manifest string) error {
	objects, err := bundle.Document{Template: "manifest", YAML: manifest}.Objects()
	if err != nil {
		return fmt.Errorf("seeding %w", err)
	}
	for _, obj := range objects {
		if err := c.Seed(obj); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) seed(body *unstructured.Unstructured) error {
	ref := deploy.RefOf(body)
	ref.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	w, err := s.newWrite(ref, deploy.WriteOptions{})
	if err != nil {
		return err
	}
	if err := s.ensureNamespace(w.ref.Namespace); err != nil {
		return err
	}
	// A Go struct has a status even where its author wrote none.
	blank, _ := encode(w.kind.empty(ref.Version))
	w.seededStatus = body.Object["status"] != nil && !reflect.DeepEqual(body.Object["status"], blank["status"])
	obj, err := w.read(body)
	if err != nil {
		return err
	}
	if len(obj.GetManagedFields()) == 0 {
		obj = w.track(obj)
	}
	_, err = w.commit(obj)
	return err
}

func (s *server) ensureNamespace(name string) error {
	if name == "" || s.find(namespaceKey(name)) != nil {
		return nil
	}
	w, err := s.newWrite(Ref("v1", "Namespace", "", name), deploy.WriteOptions{})
	if err == nil {
		_, err = w.commit(&corev1.Namespace{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		})
	}
	return err
}

// Edit updates an object as the given field manager would, as in
// "kubectl-edit". The change may read the cluster, and must not write to it.
func (c *Cluster) Edit(ref deploy.Ref, manager string, change func(*unstructured.Unstructured)) error {
	return c.edit(ref, manager, "", change)
}

// Scale sets spec.replicas through the scale subresource, as an autoscaler does.
func (c *Cluster) Scale(ref deploy.Ref, replicas int) error {
	scalable := true
	err := c.edit(ref, "kube-controller-manager", "scale", func(obj *unstructured.Unstructured) {
		if scalable = at(obj.Object, "spec", "replicas") != nil; scalable {
			obj.Object["spec"].(map[string]any)["replicas"] = replicas
		}
	})
	if !scalable {
		return fmt.Errorf("%s has no spec.replicas to scale", ref.Key)
	}
	return err
}

func (c *Cluster) edit(ref deploy.Ref, manager, subresource string, change func(*unstructured.Unstructured)) error {
	return c.change(ref, func(w *write, old *stored) error {
		w.Manager, w.subresource = manager, subresource
		obj := inVersion(old.Unstructured, ref.GroupVersionKind()).DeepCopy()
		w.unlocked(func() { change(obj) })
		body, err := received(obj.Object)
		if err != nil {
			return err
		}
		if deploy.RefOf(body) != w.ref {
			return apierrors.NewBadRequest("an edit cannot change the object's type, namespace or name")
		}
		_, err = w.update(body)
		return err
	})
}

// Remove deletes an object, as someone else would.
func (c *Cluster) Remove(ref deploy.Ref) error {
	return c.change(ref, func(w *write, _ *stored) error { return w.delete(deploy.DeleteOptions{}) })
}

// SetStatus replaces an object's status, as its controller would. It is for
// custom kinds, and for states that no [Outcome] describes.
func (c *Cluster) SetStatus(ref deploy.Ref, status map[string]any) error {
	return c.change(ref, func(w *write, old *stored) error {
		next := old.edit()
		next.Object["status"] = status
		body, err := received(next.Object)
		if err != nil {
			return err
		}
		checked, err := w.kind.decode(body.Object, old.GroupVersionKind().Version)
		if err != nil {
			return err
		}
		fields, err := encode(checked)
		status, ok := fields["status"].(map[string]any)
		if !ok {
			return cmp.Or(err, fmt.Errorf("%s has no status", ref.Key))
		}
		w.follow(w.setStatus(old, status), Pending)
		return nil
	})
}

// change runs one of the test's own writes to an object that exists.
func (c *Cluster) change(ref deploy.Ref, run func(w *write, old *stored) error) error {
	c.server.lock()
	defer c.server.unlock()
	w, err := c.server.newWrite(ref, deploy.WriteOptions{})
	if err != nil {
		return err
	}
	old := w.find(w.ref.Key)
	if old == nil {
		return apierrors.NewNotFound(w.kind.resource(), ref.Name)
	}
	return run(w, old)
}

// An Outcome says whether an object becomes ready once it is written.
type Outcome int

// The outcomes.
const (
	// Ready makes workloads roll out, and Jobs and hook Pods succeed.
	Ready Outcome = iota
	// Pending keeps workloads rolling out, and Jobs and hook Pods running.
	Pending
	// Failed makes Jobs and Pods fail, and Deployments pass their progress deadline.
	// Kinds that cannot report failure stay as if pending.
	Failed
	// ImageMissing is like Pending, but the Pods wait in ImagePullBackOff.
	ImageMissing
)

// Always returns the rule that gives every workload the same outcome.
func Always(outcome Outcome) func(*unstructured.Unstructured) Outcome {
	return func(*unstructured.Unstructured) Outcome { return outcome }
}

// SetOutcomes replaces the rule that decides the outcome of each generation of
// each Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController, Job
// and Pod. Nil means Always(Ready). It clears the outcomes set by
// [Cluster.SetOutcome], and applies the rule to the existing objects too. The rule
// may read the cluster, and must not change it.
func (c *Cluster) SetOutcomes(rule func(workload *unstructured.Unstructured) Outcome) {
	s := c.server
	s.lock()
	defer s.unlock()
	s.policy = rule
	clear(s.outcomes)
	s.reconsider(slices.DeleteFunc(s.all(""), func(obj *stored) bool {
		_, ofJob := jobOf(obj)
		return ofJob
	})...)
}

// SetOutcome decides the outcome of one object from now on, whether or not it
// exists yet. A Job or Pod that has finished stays as it is, until it is created
// again. Besides workloads, this can delay a claim's binding, a load balancer's
// address, an APIService, or a CRD's establishment.
func (c *Cluster) SetOutcome(ref deploy.Ref, outcome Outcome) {
	s := c.server
	s.lock()
	defer s.unlock()
	key := s.scoped(ref.Key)
	s.outcomes[key] = outcome
	if obj := s.find(key); obj != nil {
		s.reconsider(obj)
	}
}

// SetLogs sets what the containers of a Pod, or of a workload's Pods, have
// written, whether or not it exists yet.
func (c *Cluster) SetLogs(ref deploy.Ref, text string) {
	c.server.lock()
	defer c.server.unlock()
	c.server.logs[ref.Key] = text
}

// SetServed stops or starts serving one version of a kind, as an upgrade of
// Kubernetes would. Its objects stay, and show through its other versions. The
// kind must be built in or have a CRD, whose next change undoes this.
func (c *Cluster) SetServed(gvk schema.GroupVersionKind, served bool) error {
	s := c.server
	s.lock()
	defer s.unlock()
	known := s.catalog.kinds[gvk.GroupKind()]
	if known == nil || !known.defines(gvk.Version) {
		return fmt.Errorf("the cluster has no definition of %s %s", gvk.GroupVersion(), gvk.Kind)
	}
	k := *known
	k.versions = slices.DeleteFunc(slices.Clone(k.versions), func(version string) bool { return version == gvk.Version })
	if served {
		k.versions = append(k.versions, gvk.Version)
		sortVersions(k.versions)
	}
	s.catalog = s.catalog.with(func(c *catalog) { c.kinds[k.GroupKind] = &k })
	return nil
}

// SetVersion changes [Options.Version], as an upgrade of Kubernetes does.
func (c *Cluster) SetVersion(version string) {
	s := c.server
	s.lock()
	defer s.unlock()
	s.catalog = s.catalog.with(func(c *catalog) { c.version = version })
}

// SetAvailable takes an API group down, or brings it back, like an aggregated
// API server. While it is down, discovery lists it as unavailable and calls to
// it fail with ServiceUnavailable. The group need not have any kind.
func (c *Cluster) SetAvailable(group string, available bool) {
	s := c.server
	s.lock()
	defer s.unlock()
	s.catalog = s.catalog.with(func(c *catalog) {
		c.unavailable = slices.DeleteFunc(c.unavailable, func(g string) bool { return g == group })
		if !available {
			c.unavailable = append(c.unavailable, group)
			slices.Sort(c.unavailable)
		}
	})
}
