apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name | quote }} }
spec:
  selector: {matchLabels: {app: {{ .Release.Name | quote }} }}
  template:
    metadata: {labels: {app: {{ .Release.Name | quote }} }}
    spec:
      containers:
        - name: app
          image: {{ .Values.image | quote }}
{{- if .Values.persistence.enabled }}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: {{ .Release.Name | quote }} }}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name | quote }} }
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
