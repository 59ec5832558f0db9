# What the operator needs for itself. The rights to deploy charts are in rbac-charts.yaml.
apiVersion: v1
kind: Namespace
metadata: {name: safehelm-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: safehelm-operator, namespace: safehelm-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: safehelm-operator}
rules:
  - apiGroups: [safehelm.example.com]
    resources: [chartreleases]
    verbs: [list, watch, patch]
  - apiGroups: [safehelm.example.com]
    resources: [chartreleases/status]
    verbs: [patch]
  - apiGroups: [""] # values, credentials and the stored releases
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [""] # whether a whole plan fits
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [apps, batch] # whether an object is in use, before it is deleted
    resources: [deployments, statefulsets, daemonsets, cronjobs, jobs]
    verbs: [list]
  - apiGroups: ["", apiextensions.k8s.io] # whether it owns anything that must stay
    resources: [persistentvolumeclaims, persistentvolumes, namespaces, customresourcedefinitions]
    verbs: [list]
  - apiGroups: ["", apps] # why a workload is not ready
    resources: [pods, events, replicasets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log, persistentvolumeclaims]
    verbs: [get]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: safehelm-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: safehelm-operator}
subjects:
  - {kind: ServiceAccount, name: safehelm-operator, namespace: safehelm-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: safehelm-operator, namespace: safehelm-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: safehelm-operator, namespace: safehelm-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: safehelm-operator}
subjects:
  - {kind: ServiceAccount, name: safehelm-operator, namespace: safehelm-system}
