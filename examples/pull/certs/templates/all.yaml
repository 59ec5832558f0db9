{{- if .Values.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  metrics: {{ .Values.metrics.enabled | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app: certs}
  template:
    metadata:
      labels: {app: certs}
    spec:
      containers:
        - {name: controller, image: "registry.k8s.io/pause:3.10"}
{{- end }}
