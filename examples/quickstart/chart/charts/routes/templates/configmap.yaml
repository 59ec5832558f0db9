apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-routes
data:
  prefix: {{ .Values.prefix | quote }}
  cluster: {{ .Values.global.cluster | default "none" | quote }}
