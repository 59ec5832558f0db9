apiVersion: v1
kind: ConfigMap
metadata: {name: podinfo-values, namespace: default}
data:
  values.yaml: |
    replicaCount: 2
---
apiVersion: safehelm.example.com/v1alpha1
kind: ChartRelease
metadata: {name: podinfo, namespace: default}
spec:
  chart:
    url: oci://ghcr.io/stefanprodan/charts/podinfo
    version: 6.x
  valuesFrom:
    - {kind: ConfigMap, name: podinfo-values}
  values:
    ui: {message: Hello}
  exclusions:
    - target: {kind: Deployment}
      paths: [/spec/replicas]
  policy:
    drift: Correct
