// Package kindorder is Helm's install order, for the packages that must not import
// Helm. A test compares it with Helm's own.
package kindorder

import (
	"cmp"
	"slices"
	"strings"
)

var order = strings.Fields(`
	PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy
	PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass
	PersistentVolume PersistentVolumeClaim CustomResourceDefinition
	ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList
	Role RoleList RoleBinding RoleBindingList Service
	DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler
	StatefulSet Job CronJob IngressClass Ingress APIService`)

// Compare orders two kinds for install. Kinds that Helm does not list come
// last, alphabetically.
func Compare(a, b string) int {
	if a == b {
		return 0
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

// CompareHelm4 is [Compare] for Helm 4, which puts webhooks before the unlisted kinds.
func CompareHelm4(a, b string) int {
	return cmp.Or(first(func(kind string) bool { return Listed(kind) || isWebhook(kind) }, a, b), Compare(a, b))
}

// Reverse orders two kinds for deletion.
func Reverse(a, b string) int { return Compare(b, a) }

// ReverseHelm4 is [Reverse] for Helm 4, which deletes webhooks first, so that they block nothing.
func ReverseHelm4(a, b string) int { return cmp.Or(first(isWebhook, a, b), Reverse(a, b)) }

// first orders the kinds that pass a test before those that do not.
func first(test func(kind string) bool, a, b string) int {
	switch {
	case test(a) == test(b):
		return 0
	case test(a):
		return -1
	}
	return 1
}

func isWebhook(kind string) bool {
	return kind == "MutatingWebhookConfiguration" || kind == "ValidatingWebhookConfiguration"
}

// Listed reports whether Helm gives a kind a place of its own.
func Listed(kind string) bool { return rank(kind) < len(order) }

func rank(kind string) int {
	if i := slices.Index(order, kind); i >= 0 {
		return i
	}
	return len(order)
}
