package drift

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// This file describes how the server normalizes the built-in kinds. A missing rule
// only costs a dry run. A rule that is a guess must mark the comparison as
// uncertain.

func builtinGroup(group string) bool {
	switch strings.TrimSuffix(group, ".k8s.io") {
	case "", "apps", "batch", "autoscaling", "policy", "admissionregistration", "apiextensions", "apiregistration",
		"certificates", "coordination", "discovery", "flowcontrol.apiserver", "networking", "node",
		"rbac.authorization", "resource", "scheduling", "storage":
		return true
	}
	return false
}

// storedAs reports whether the server would turn want into live, though they differ.
func (c *comparer) storedAs(p *place, want, live any) bool {
	switch {
	case !present(want), p.parent == nil:
		return false
	case want == nil && p.builtin && freeForm(p.parent):
		c.uncertain = c.uncertain || !present(live) // the server may store it as ""
		return zero(live)
	case want == nil && p.item == nil:
		// Null leaves the field to its default, which nobody owns.
		c.uncertain = c.uncertain || present(live) || !p.builtin && !p.owners.ours()
		return !present(live) || p.owners.otherManager() == "" || p.builtin && isDefault(p, live)
	case !p.builtin:
		return false
	case freeForm(p.parent) && !quantityAt(p):
		return p.kind == "Secret" && p.parent.name == "data" && sameBytes(want, live)
	case !present(live) || live == nil:
		return c.storedAsNothing(p, want)
	case zero(want) && defaultsWhenZero(p.name):
		c.uncertain = true
		return p.owners.otherManager() == "" || isDefault(p, live)
	}
	return quantityAt(p) && sameQuantity(want, live)
}

// storedAsNothing reports whether want holds nothing that the server would keep.
func (c *comparer) storedAsNothing(p *place, want any) bool {
	want = canonical(want)
	if list, ok := want.([]any); ok {
		return len(list) == 0 && !keepsZero(p)
	}
	// Removing a stored value also removes its ownership. So if we still own this
	// field and it is absent, the server dropped it.
	c.uncertain = c.uncertain || !p.owners.ours() || p.parent.owners.atomic()
	if want == nil {
		return !freeForm(p.parent)
	}
	if freeForm(p.parent) || keepsZero(p) {
		return false
	}
	members, ok := want.(map[string]any)
	for name, member := range members {
		if !c.storedAsNothing(p.member(name), member) {
			return false
		}
	}
	return ok || zero(want)
}

// freeForm reports whether p is a map whose keys the user chooses, in which an
// empty value is still a value.
func freeForm(p *place) bool {
	if p == nil || p.item != nil {
		return false
	}
	switch p.name {
	case "labels", "annotations", "data", "binaryData", "stringData", "matchLabels", "nodeSelector", "parameters",
		"volumeAttributes", "options", "limits", "requests", "hard":
		return true
	case "selector":
		return p.kind == "Service" || p.kind == "ReplicationController"
	}
	return false
}

// keepsZero reports whether false, 0, "" or {} at p means something other than absence.
func keepsZero(p *place) bool {
	switch p.name {
	case "replicas", "minReplicas", "revisionHistoryLimit", "partition", "maxUnavailable", "maxSurge", "minAvailable",
		"backoffLimit", "backoffLimitPerIndex", "parallelism", "completions", "ttlSecondsAfterFinished",
		"successfulJobsHistoryLimit", "failedJobsHistoryLimit", "startingDeadlineSeconds", "stabilizationWindowSeconds",
		"terminationGracePeriodSeconds", "tolerationSeconds", "priority", "defaultMode", "mode",
		"runAsUser", "runAsGroup", "fsGroup", "runAsNonRoot", "privileged", "allowPrivilegeEscalation",
		"readOnlyRootFilesystem", "automountServiceAccountToken", "enableServiceLinks", "shareProcessNamespace",
		"hostUsers", "optional", "immutable", "allocateLoadBalancerNodePorts", "allowVolumeExpansion",
		"storageClassName", "emptyDir", "downwardAPI", "podSelector", "namespaceSelector", "labelSelector":
		return true
	case "selector":
		return !freeForm(p)
	case "status":
		return p.parent.name == "subresources"
	case "default", "example", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems",
		"minProperties", "maxProperties", "additionalProperties":
		return p.within("openAPIV3Schema")
	}
	return false
}

// defaultsWhenZero reports whether the server replaces "" or 0 in this field.
func defaultsWhenZero(name string) bool {
	switch name {
	case "clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "targetPort", "volumeName", "apiGroup", "type",
		"imagePullPolicy", "protocol", "dnsPolicy", "restartPolicy", "schedulerName", "sessionAffinity", "scheme",
		"terminationMessagePath", "terminationMessagePolicy", "externalTrafficPolicy", "podManagementPolicy",
		"concurrencyPolicy", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold":
		return true
	}
	return false
}

// defaults are the values that the server gives to fields, by their name.
var defaults = map[string][]string{
	"apiVersion": {"v1"}, "kind": {"PersistentVolumeClaim"}, "volumeMode": {"Filesystem"}, "phase": {"Pending"},
	"apiGroup": {"rbac.authorization.k8s.io"}, "scope": {"*"}, "protocol": {"TCP"}, "scheme": {"HTTP"},
	"divisor": {"0"}, "defaultMode": {"420"}, "expirationSeconds": {"3600"},
	"imagePullPolicy": {"IfNotPresent", "Always"}, "dnsPolicy": {"ClusterFirst"}, "restartPolicy": {"Always"},
	"schedulerName": {"default-scheduler"}, "terminationGracePeriodSeconds": {"30"}, "enableServiceLinks": {"true"},
	"terminationMessagePath": {"/dev/termination-log"}, "terminationMessagePolicy": {"File"},
	"timeoutSeconds": {"1", "10"}, "periodSeconds": {"10"}, "successThreshold": {"1"}, "failureThreshold": {"3"},
	"revisionHistoryLimit": {"10"}, "progressDeadlineSeconds": {"600"}, "maxSurge": {"25%", "0"},
	"maxUnavailable": {"25%", "1"}, "partition": {"0"}, "podManagementPolicy": {"OrderedReady"},
	"whenDeleted": {"Retain"}, "whenScaled": {"Retain"}, "type": {"RollingUpdate", "ClusterIP", "Opaque", ""},
	"sessionAffinity": {"None"}, "internalTrafficPolicy": {"Cluster"}, "externalTrafficPolicy": {"Cluster"},
	"allocateLoadBalancerNodePorts": {"true"}, "ipFamilyPolicy": {"SingleStack"},
	"backoffLimit": {"6"}, "completions": {"1"}, "parallelism": {"1"}, "completionMode": {"NonIndexed"},
	"suspend": {"false"}, "manualSelector": {"false"}, "podReplacementPolicy": {"TerminatingOrFailed"},
	"concurrencyPolicy": {"Allow"}, "successfulJobsHistoryLimit": {"3"}, "failedJobsHistoryLimit": {"1"},
	"failurePolicy": {"Fail"}, "matchPolicy": {"Equivalent"}, "reinvocationPolicy": {"Never"}, "minReplicas": {"1"},
}

// isDefault reports whether live is what the server puts at p when it is omitted.
func isDefault(p *place, live any) bool {
	if freeForm(p.parent) || p.within("openAPIV3Schema") {
		return false
	}
	switch live := live.(type) {
	case nil:
		return true
	case []any:
		return false
	case map[string]any:
		for name, member := range live {
			if !isDefault(p.member(name), member) {
				return false
			}
		}
		return !keepsZero(p)
	}
	return slices.Contains(defaults[p.name], fmt.Sprint(live))
}

// mergedList reports whether the list at p has merge keys. It is the fallback when
// there are no managedFields.
func mergedList(p *place) bool {
	switch p.name {
	case "containers", "initContainers", "ephemeralContainers", "env", "volumes", "volumeMounts", "volumeDevices",
		"hostAliases", "webhooks", "finalizers", "ownerReferences", "secrets":
		return true
	case "ports":
		return p.kind == "Service" || p.within("containers", "initContainers")
	case "imagePullSecrets":
		return p.kind != "ServiceAccount"
	}
	return false
}

func quantityAt(p *place) bool {
	if p.parent == nil || p.within("openAPIV3Schema") {
		return false
	}
	switch p.parent.name {
	case "limits", "requests", "hard", "capacity", "overhead", "podFixed":
		return true
	case "max", "min", "default", "defaultRequest", "maxLimitRequestRatio":
		return p.kind == "LimitRange"
	case "target":
		return p.name == "value" || p.name == "averageValue"
	}
	return !freeForm(p.parent) && (p.name == "sizeLimit" || p.name == "divisor")
}

func sameQuantity(a, b any) bool {
	x, y := fmt.Sprint(a), fmt.Sprint(b)
	// Comparing "1e999999999" would compute every digit.
	for _, s := range []string{x, y} {
		if i := strings.IndexAny(s, "eE"); len(s) > 64 || i >= 0 && len(s)-i > 4 {
			return false
		}
	}
	p, errP := resource.ParseQuantity(x)
	q, errQ := resource.ParseQuantity(y)
	return errP == nil && errQ == nil && p.Cmp(q) == 0
}

// sameBytes reports whether two texts are base64 of the same bytes, as they are
// when one is broken into lines.
func sameBytes(a, b any) bool {
	x, okX := a.(string)
	y, okY := b.(string)
	p, errP := base64.StdEncoding.DecodeString(x)
	q, errQ := base64.StdEncoding.DecodeString(y)
	return okX && okY && errP == nil && errQ == nil && bytes.Equal(p, q)
}
