# Stands in for config/rbac-charts.yaml, under which any rbac.yaml would pass.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: web-chart}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [patch]
  - apiGroups: ["", apps, batch]
    resources: [persistentvolumeclaims, deployments, jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apiextensions.k8s.io, test.example.com]
    resources: [customresourcedefinitions, widgets]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: web-chart}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: web-chart}
subjects:
  - {kind: ServiceAccount, name: safehelm-operator, namespace: safehelm-system}
