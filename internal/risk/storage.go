package risk

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A volume is lasting storage that a workload's pods have.
type volume struct {
	// name is a claim's, the pattern of a StatefulSet's claims, an NFS export, a disk or a folder of the node.
	name string
	noun string
	// folders are the sub-paths that containers mount, with "" for the whole volume.
	folders []string
}

const hostFolder = "host folder"

// holdsData reports whether a hostPath volume is a folder that a workload may
// keep its data in. A DaemonSet's are the node's own, as are the system's.
func holdsData(obj *unstructured.Unstructured, v map[string]any) bool {
	path := object.Text(v, "hostPath", "path")
	ofSystem := slices.ContainsFunc(strings.Fields("/dev /etc /lib /proc /run /sys /tmp /usr /var/log /var/run"), func(root string) bool {
		return strings.HasPrefix(path+"/", root+"/")
	})
	written := slices.ContainsFunc(object.Items(workload.PodSpec(obj), "containers"), func(container map[string]any) bool {
		return slices.ContainsFunc(object.Items(container, "volumeMounts"), func(mount map[string]any) bool {
			return object.Text(mount, "name") == object.Text(v, "name") && mount["readOnly"] != true
		})
	})
	return path != "" && written && !ofSystem && obj.GetKind() != "DaemonSet" &&
		slices.Contains([]string{"", "Directory", "DirectoryOrCreate"}, object.Text(v, "hostPath", "type"))
}

// diskOf returns the name of a network disk or share that a volume mounts with no claim, or "".
func diskOf(v map[string]any) string {
	for source, field := range map[string]string{
		"awsElasticBlockStore": "volumeID", "azureDisk": "diskName", "azureFile": "shareName", "cinder": "volumeID", "gcePersistentDisk": "pdName",
		"glusterfs": "path", "iscsi": "iqn", "portworxVolume": "volumeID", "rbd": "image", "vsphereVolume": "volumePath",
	} {
		if name := object.Text(v, source, field); name != "" {
			return name
		}
	}
	return ""
}

func volumesOf(obj *unstructured.Unstructured) (volumes []volume) {
	spec := workload.PodSpec(obj)
	folders := map[string][]string{}
	for _, container := range object.Items(spec, "containers") {
		for _, mount := range object.Items(container, "volumeMounts") {
			name := object.Text(mount, "name")
			folders[name] = append(folders[name], strings.Trim(object.Text(mount, "subPath"), "/"))
		}
	}
	for _, v := range object.Items(spec, "volumes") {
		mounted := folders[object.Text(v, "name")]
		if claim := object.Text(v, "persistentVolumeClaim", "claimName"); claim != "" {
			volumes = append(volumes, volume{claim, "claim", mounted})
		} else if server := object.Text(v, "nfs", "server"); server != "" {
			volumes = append(volumes, volume{server + ":" + object.Text(v, "nfs", "path"), "NFS export", mounted})
		} else if disk := diskOf(v); disk != "" {
			volumes = append(volumes, volume{disk, "disk", mounted})
		} else if holdsData(obj, v) {
			volumes = append(volumes, volume{object.Text(v, "hostPath", "path"), hostFolder, mounted})
		}
	}
	if spec != nil {
		for _, template := range object.Items(obj.Object, "spec", "volumeClaimTemplates") {
			name := object.Text(template, "metadata", "name")
			volumes = append(volumes, volume{name + "-" + obj.GetName() + "-*", "claims", folders[name]})
		}
	}
	return volumes
}

// same also matches a StatefulSet's claims with the first of them.
func (v volume) same(other volume) bool {
	first := func(name string) string { return strings.Replace(name, "-*", "-0", 1) }
	return first(v.name) == first(other.name)
}

// unmountedStorage finds the volumes whose data a workload no longer sees.
func unmountedStorage(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if runsOnce(key) || live == c.Planned[key] {
			continue
		}
		for _, v := range volumesOf(live) {
			if loss, lost := c.unmounted(key, v); lost {
				// A CronJob, such as a backup, keeps no state that the release runs on.
				// A host folder that the chart itself chose is seldom the user's data.
				loss.Routine = key.Kind == "CronJob" || v.noun == hostFolder
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

func (c Change) unmounted(key bundle.Key, v volume) (loss Loss, lost bool) {
	if c.Planned[key] == nil {
		return lossf(safety.RiskStorage, key, v.name, "is dropped, and nothing takes over its %s %s", v.noun, v.name), !c.takenOver(key, v)
	}
	planned := volumesOf(c.Planned[key])
	planned = slices.DeleteFunc(planned, func(other volume) bool { return !v.same(other) })
	var folders []string
	for _, other := range planned {
		folders = append(folders, other.folders...)
	}
	switch {
	case len(planned) == 0, len(folders) == 0 && len(v.folders) > 0:
		return lossf(safety.RiskStorage, key, v.name, "stops mounting %s %s", v.noun, v.name), !c.takenOver(key, v)
	case len(v.folders) > 0 && !slices.ContainsFunc(folders, func(folder string) bool { return slices.Contains(v.folders, folder) }):
		return lossf(safety.RiskStorage, key, v.name, "mounts another folder of %s %s", v.noun, v.name), true
	}
	return Loss{}, false
}

// takenOver reports whether a volume that one workload gives up stays in use:
// another begins to mount it, or the first is dropped and another still does.
func (c Change) takenOver(from bundle.Key, v volume) bool {
	for key, planned := range c.Planned {
		if key == from || key.Namespace != from.Namespace || runsOnce(key) || key.Kind == "CronJob" && from.Kind != "CronJob" {
			continue
		}
		had := c.Live[key] != nil && slices.ContainsFunc(volumesOf(c.Live[key]), v.same)
		if slices.ContainsFunc(volumesOf(planned), v.same) && (!had || c.Planned[from] == nil) {
			return true
		}
	}
	return false
}

// deletedClaims finds the StatefulSets that shrink, and delete the claims of the pods that go.
func deletedClaims(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		planned := c.Planned[key]
		if planned == nil || len(object.Items(live.Object, "spec", "volumeClaimTemplates")) == 0 ||
			object.Text(planned.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") != "Delete" {
			continue
		}
		from, _ := replicas(live)
		if to, set := replicas(planned); set && to < from {
			losses = append(losses, lossf(safety.RiskStorage, key, Replicas, "shrinks from %d to %d replicas, which deletes the claims of the pods that go", from, to))
		}
	}
	return losses
}

// droppedClaimTemplates finds the custom resources that stop asking their
// operator for claims. Most operators embed Kubernetes' own fields for that.
func droppedClaimTemplates(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		if !strings.Contains(key.Group, ".") || strings.HasSuffix(key.Group, ".k8s.io") || live == c.Planned[key] ||
			workload.PodSpec(live) != nil || c.Rules[key.GroupKind()] != nil {
			continue
		}
		had, has := claimFields(live), claimFields(c.Planned[key])
		for _, pointer := range slices.Sorted(maps.Keys(had)) {
			switch {
			case c.Planned[key] == nil:
				losses = append(losses, lossf(safety.RiskStorage, key, pointer, "is dropped, and with it the storage at %s", pointer))
			case !has[pointer] && len(has) < len(had):
				losses = append(losses, lossf(safety.RiskStorage, key, pointer, "loses the storage at %s", pointer))
			}
		}
	}
	return losses
}

func claimFields(obj *unstructured.Unstructured) map[string]bool {
	fields := map[string]bool{}
	if obj != nil {
		valuetree.Walk(obj.Object["spec"], "/spec", func(pointer string, value any) {
			switch pointer[strings.LastIndexByte(pointer, '/')+1:] {
			case "volumeClaimTemplate", "volumeClaimTemplates", "persistentVolumeClaim":
				if _, flag := value.(bool); value != nil && !flag && !valuetree.Empty(value) && !strings.Contains(pointer, "/ephemeral/") {
					fields[pointer] = true
				}
			}
		})
	}
	return fields
}
