package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	helmTimeout = 5 * time.Minute
	// takeOverAfter is the default of [deploy.Options.TakeOverAfter].
	takeOverAfter = 10 * time.Minute
)

var asHelm = deploy.WriteOptions{Manager: "helm"}

// A helmCommand is the writes that one run of Helm 3 has yet to make, in the
// order of its pkg/action, with --wait and --no-hooks. Helm ignores the lock.
// A command that Helm would refuse has no writes.
type helmCommand []func()

// helm builds Helm's commands, and tells the model what they do.
type helm struct{ *world }

// run makes some of a command's writes, and returns the rest.
func (h helm) run(command helmCommand, writes int) helmCommand {
	writes = min(writes, len(command))
	for _, write := range command[:writes] {
		h.outside(write)
	}
	return command[writes:]
}

func (h helm) finish(command helmCommand) { h.run(command, len(command)) }

// installAndLeave installs the release, and leaves its record with a status.
func (h helm) installAndLeave(in input, status deploy.RecordStatus) {
	command := h.upgrade(in)
	h.run(command, len(command)-1)
	h.outside(func() { h.setStatus(1, status) })
	h.sleep(time.Minute)
}

// upgrade is `helm upgrade --install`.
func (h helm) upgrade(in input) helmCommand {
	h.logf("helm upgrade --install %s", in)
	content := must(must(render.Offline(h.ctx, h.source(in), bundle.Request{Name: id.Name, Namespace: namespace, KubeVersion: h.kubernetes})).Content())
	next := &deploy.Record{Chart: content.Chart, Values: content.Values, Manifest: content.Manifest.Text()}
	for _, hook := range content.Hooks {
		next.Hooks = append(next.Hooks, deploy.RecordHook{Hook: hook})
	}
	last := h.latest()
	if last.number == 0 || last.status == deploy.StatusUninstalled {
		return h.install(next, content.CRDs)
	}
	base := h.newest(deploy.StatusDeployed)
	if base == 0 && (last.status == deploy.StatusFailed || last.status == deploy.StatusSuperseded) {
		base = last.number
	}
	if base == 0 || isPending(last.status) || h.conflicts(in.without(h.revision(base).Parts...)) {
		return nil
	}
	return h.deploy(h.record(base), next, deploy.StatusPendingUpgrade, func() { h.setStatus(base, deploy.StatusSuperseded) })
}

func (h helm) install(next *deploy.Record, crds bundle.Manifest) helmCommand {
	if h.conflicts(inputIn(next)) {
		return nil
	}
	replaced := h.latest().number
	prepare := func() {
		for _, crd := range objectsIn(crds) {
			if _, err := h.cluster.Create(h.ctx, crd, asHelm); !apierrors.IsAlreadyExists(err) {
				check(err)
			}
		}
		if replaced > 0 {
			h.setStatus(replaced, deploy.StatusSuperseded)
		}
	}
	command := h.deploy(&deploy.Record{FirstDeployed: h.cluster.Now()}, next, deploy.StatusPendingInstall, func() {})
	create := command[0]
	command[0] = func() { prepare(); create() }
	return command
}

// rollback does not wait for a pending revision.
func (h helm) rollback(number int) helmCommand {
	h.logf("helm rollback %d", number)
	if h.live[recordKey(number)] == nil {
		return nil
	}
	return h.deploy(h.record(h.latest().number), h.record(number), deploy.StatusPendingRollback, func() {
		for number := h.newest(deploy.StatusDeployed); number > 0; number = h.newest(deploy.StatusDeployed) {
			h.setStatus(number, deploy.StatusSuperseded)
		}
	})
}

// deploy creates a pending record, goes from the objects of base to those of
// next, and marks the record. Supersede comes just before it is marked deployed.
func (h helm) deploy(base, next *deploy.Record, pending deploy.RecordStatus, supersede func()) helmCommand {
	in, number, ok := inputIn(next), h.latest().number+1, true
	command := helmCommand{func() {
		next.Revision, next.Namespace = deploy.Revision{Location: location, Number: number, Status: pending}, namespace
		next.FirstDeployed, next.LastDeployed, next.Deleted = base.FirstDeployed, h.cluster.Now(), time.Time{}
		must(helmstore.New(h.cluster).PutRecord(h.ctx, next, deploy.PutOptions{}))
		h.logf("Helm creates revision %d as %s", number, pending)
		h.helmBegan(number, in, pending)
	}}
	previous := map[bundle.Key]*unstructured.Unstructured{}
	for _, obj := range ownedObjects(base) {
		previous[bundle.KeyOf(obj)] = obj
	}
	for _, obj := range ownedObjects(next) {
		command = append(command, func() { ok = h.write(previous[bundle.KeyOf(obj)], obj) && ok })
	}
	return append(command, func() {
		for _, part := range inputIn(base).without(in.Parts...).Parts {
			if ref, isObject := objects[part]; ok && isObject && annotation(h.live[ref.Key], keepAnnotation) != "keep" {
				h.delete(ref)
			}
		}
	}, func() {
		if ok = ok && !in.doomed("web"); ok {
			supersede()
		}
	}, func() {
		if ok {
			h.setStatus(number, deploy.StatusDeployed)
		} else {
			h.setStatus(number, deploy.StatusFailed)
		}
	})
}

// uninstall goes by the latest manifest alone, for the keep policy too.
func (h helm) uninstall(keepHistory bool) (command helmCommand) {
	h.logf("helm uninstall --keep-history=%t", keepHistory)
	last := *h.latest()
	if last.number == 0 {
		return nil
	}
	if last.status != deploy.StatusUninstalled {
		command = append(command, func() { h.setStatus(last.number, deploy.StatusUninstalling) })
		for _, obj := range slices.Backward(ownedObjects(h.record(last.number))) {
			if !helmmeta.Keep(obj) {
				command = append(command, func() { h.delete(deploy.RefOf(obj)) })
			}
		}
	}
	if keepHistory {
		return append(command, func() { h.setStatus(last.number, deploy.StatusUninstalled) })
	}
	return append(command, func() {
		for _, revision := range h.history() {
			check(helmstore.New(h.cluster).DeleteRecord(h.ctx, revision))
		}
		h.logf("Helm deletes the records")
		h.helmPurged()
	})
}

// conflicts reports whether one of an input's objects exists outside the release.
func (h helm) conflicts(in input) bool {
	return slices.ContainsFunc(objectParts, func(part string) bool {
		obj := h.live[objects[part].Key]
		return in.has(part) && obj != nil && !ours(obj)
	})
}

// write creates an object or sends a three-way patch, and reports whether the server took it.
func (h helm) write(previous, obj *unstructured.Unstructured) bool {
	var err error
	if live := h.cluster.Object(deploy.RefOf(obj)); live == nil {
		_, err = h.cluster.Create(h.ctx, obj, asHelm)
	} else {
		_, err = h.cluster.Merge(h.ctx, cmp.Or(previous, obj), obj, live, asHelm)
	}
	h.logf("Helm writes %s (accepted: %t)", bundle.KeyOf(obj), err == nil)
	return err == nil
}

func (h helm) delete(ref deploy.Ref) {
	h.logf("Helm deletes %s (accepted: %t)", ref.Key, h.cluster.Delete(h.ctx, ref, deploy.DeleteOptions{}) == nil)
}

func (h helm) setStatus(number int, status deploy.RecordStatus) {
	h.logf("Helm marks revision %d as %s", number, status)
	record := h.record(number)
	if record.Status = status; status == deploy.StatusUninstalling {
		record.Deleted = h.cluster.Now()
	}
	must(helmstore.New(h.cluster).PutRecord(h.ctx, record, deploy.PutOptions{}))
	h.helmMarked(number, status)
}

func (h helm) history() []deploy.Revision {
	return must(helmstore.New(h.cluster).Revisions(h.ctx, location))
}

// newest returns the number of the latest stored revision with a status, or 0.
func (h helm) newest(status deploy.RecordStatus) int {
	for _, revision := range slices.Backward(h.history()) {
		if revision.Status == status {
			return revision.Number
		}
	}
	return 0
}

func (w *world) record(number int) *deploy.Record {
	return must(helmstore.New(w.cluster).Record(w.ctx, location, number))
}

func recordKey(number int) bundle.Key {
	return bundle.Key{Kind: "Secret", Namespace: namespace, Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", id.Name, number)}
}

func isPending(status deploy.RecordStatus) bool { return strings.HasPrefix(string(status), "pending-") }

func inputIn(record *deploy.Record) (in input) {
	check(json.Unmarshal(must(json.Marshal(record.Values)), &in))
	return in
}

func objectsIn(docs bundle.Manifest) (all []*unstructured.Unstructured) {
	for _, doc := range docs {
		all = append(all, must(doc.Objects())...)
	}
	return all
}

// ownedObjects returns a record's objects as Helm sends them.
func ownedObjects(record *deploy.Record) []*unstructured.Unstructured {
	all := objectsIn(bundle.ParseManifest(record.Manifest))
	for _, obj := range all {
		check(helmmeta.Own(obj, id.Name, namespace))
		part, _, _ := strings.Cut(obj.GetName(), ".")
		obj.SetNamespace(objects[part].Namespace)
	}
	return all
}
