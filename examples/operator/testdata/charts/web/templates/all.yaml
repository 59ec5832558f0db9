{{- $nonce := randAlphaNum 16 }}{{/* tells one render from another */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ quote .Values.greeting }}
  colour: {{ quote .Values.colour }}
  nonce: {{ quote $nonce }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ quote .Values.password }}
{{- if .Values.server }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ quote .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ quote .Release.Name }}}
      annotations: {nonce: {{ quote $nonce }}}
    spec:
      containers:
        - {name: web, image: {{ quote .Values.image }}}
{{- end }}
{{- if .Values.storage }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
{{- end }}
{{- if .Values.migrate }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: migrate, image: {{ quote .Values.image }}}
{{- end }}
