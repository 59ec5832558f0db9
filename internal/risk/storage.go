package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A volume is lasting storage that a workload's pods have.
type volume struct {
	// name is a claim's, the pattern of a StatefulSet's claims, an NFS export, a disk or a folder of the node.
	name   string
	noun   string
	mounts []mount
}

// A mount is a place at which a container has a volume.
type mount struct {
	container, path string
	// folder is the sub-path, or "" for the whole volume.
	folder   string
	readOnly bool
}

// mountsOf returns the mounts of a pod's containers, by the name of the volume.
func mountsOf(spec map[string]any) map[string][]mount {
	mounts := map[string][]mount{}
	for _, container := range object.Items(spec, "containers") {
		for _, m := range slices.Concat(object.Items(container, "volumeMounts"), object.Items(container, "volumeDevices")) {
			name := object.Text(m, "name")
			mounts[name] = append(mounts[name], mount{
				container: object.Text(container, "name"),
				path:      path.Clean(cmp.Or(object.Text(m, "mountPath"), object.Text(m, "devicePath"))),
				folder:    path.Clean("/" + cmp.Or(object.Text(m, "subPath"), object.Text(m, "subPathExpr")))[1:],
				readOnly:  m["readOnly"] == true,
			})
		}
	}
	return mounts
}

const hostFolder = "host folder"

// holdsData reports whether a hostPath volume is a folder that a workload may keep
// its data in. System folders, and the folders that a DaemonSet mounts, belong to
// the node and do not count.
func holdsData(obj *unstructured.Unstructured, v map[string]any, mounts []mount) bool {
	folder := object.Text(v, "hostPath", "path")
	ofSystem := slices.ContainsFunc(strings.Fields("/dev /etc /lib /proc /run /sys /tmp /usr /var/log /var/run"), func(root string) bool {
		return strings.HasPrefix(folder+"/", root+"/")
	})
	written := slices.ContainsFunc(mounts, func(m mount) bool { return !m.readOnly })
	return folder != "" && written && !ofSystem && obj.GetKind() != "DaemonSet" &&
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
	mounts := mountsOf(spec)
	for _, v := range object.Items(spec, "volumes") {
		mounted := mounts[object.Text(v, "name")]
		if claim := object.Text(v, "persistentVolumeClaim", "claimName"); claim != "" {
			volumes = append(volumes, volume{claim, "claim", mounted})
		} else if server := object.Text(v, "nfs", "server"); server != "" {
			volumes = append(volumes, volume{server + ":" + object.Text(v, "nfs", "path"), "NFS export", mounted})
		} else if disk := diskOf(v); disk != "" {
			volumes = append(volumes, volume{disk, "disk", mounted})
		} else if holdsData(obj, v, mounted) {
			volumes = append(volumes, volume{object.Text(v, "hostPath", "path"), hostFolder, mounted})
		}
	}
	if spec != nil {
		for _, template := range object.Items(obj.Object, "spec", "volumeClaimTemplates") {
			name := object.Text(template, "metadata", "name")
			volumes = append(volumes, volume{name + "-" + obj.GetName() + "-*", "claims", mounts[name]})
		}
	}
	return volumes
}

// same reports whether two volumes are the same storage. A StatefulSet's claim
// template also matches its first claim.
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
				loss.Vanishes = key.Kind != "CronJob"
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
	switch mounts, kept := v.mountsIn(c.Planned[key]); {
	case !kept, len(mounts) == 0 && len(v.mounts) > 0:
		return lossf(safety.RiskStorage, key, v.name, "stops mounting %s %s", v.noun, v.name), !c.takenOver(key, v)
	case len(v.mounts) > 0 && !shareFolder(v.mounts, mounts):
		return lossf(safety.RiskStorage, key, v.name, "mounts another folder of %s %s", v.noun, v.name), true
	}
	return Loss{}, false
}

// mountsIn returns the mounts of the volume in a workload, and whether that has the volume.
func (v volume) mountsIn(obj *unstructured.Unstructured) (mounts []mount, found bool) {
	for _, other := range volumesOf(obj) {
		if v.same(other) {
			mounts, found = append(mounts, other.mounts...), true
		}
	}
	return mounts, found
}

func shareFolder(a, b []mount) bool {
	return slices.ContainsFunc(a, func(m mount) bool {
		return slices.ContainsFunc(b, func(other mount) bool { return m.folder == other.folder })
	})
}

// movedMounts finds the containers that keep a volume in their pod, and no longer
// have its data where they wrote it.
func movedMounts(c Change) (losses []Loss) {
	for key, live := range c.Live.sorted() {
		planned := c.Planned[key]
		if planned == nil || planned == live || runsOnce(key) {
			continue
		}
		for _, v := range volumesOf(live) {
			mounts, _ := v.mountsIn(planned)
			if !shareFolder(v.mounts, mounts) {
				continue // unmountedStorage reports it
			}
			for _, old := range v.mounts {
				if !old.readOnly && containerOf(planned, old.container) != nil && !slices.ContainsFunc(mounts, func(m mount) bool { return c.sameFolder(m, old) }) {
					loss := lossf(safety.RiskStorage, key, v.name+" at "+old.path, "no longer has %s %s at %s", v.noun, v.name, old.path)
					// A new chart version that moves a mount has an image that expects it there.
					loss.Value, loss.Routine = old.path, true
					losses = append(losses, loss)
				}
			}
		}
	}
	return losses
}

// sameFolder reports whether a new mount exposes the same folder as an old one: at
// the same path, or at another if the release's configuration moves with it.
func (c Change) sameFolder(m, old mount) bool {
	return m.container == old.container && m.folder == old.folder &&
		(m.path == old.path || c.Planned.occurrences(m.path) > c.Live.occurrences(m.path) || c.Planned.occurrences(old.path) < c.Live.occurrences(old.path))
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
