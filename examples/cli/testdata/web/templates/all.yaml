{{- if .Values.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  tag: {{ .Values.tag | quote }}
  tagType: {{ kindOf .Values.tag }}
  metrics: {{ .Values.metrics.enabled | quote }}
  namespace: {{ .Release.Namespace }}
  kubernetes: {{ .Capabilities.KubeVersion.Minor | quote }}
  apis: {{ .Capabilities.APIVersions.Has "apps/v1" }},{{ .Capabilities.APIVersions.Has "extra.example/v1" }}
  upgrade: {{ .Release.IsUpgrade | quote }}
  {{- range $key, $value := .Values.config }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ required "a password is required" .Values.password | quote }}
{{- if .Values.workload }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:{{ .Values.tag }}
          ports:
            - containerPort: {{ .Values.port }}
{{- end }}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-hook
  annotations:
    helm.sh/hook: {{ .Values.hook }}
{{- end }}
