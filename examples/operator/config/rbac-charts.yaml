# Lets the operator deploy any chart. Whoever may create or edit a ChartRelease,
# in any namespace, is then an administrator of the cluster. See docs/operator.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: safehelm-operator-charts}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: safehelm-operator, namespace: safehelm-system}
