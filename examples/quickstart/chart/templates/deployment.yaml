apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name | quote }}}
      annotations: {prometheus.io/scrape: {{ .Values.metrics.enabled | quote }}}
    spec:
      containers:
        - name: app
          image: registry.k8s.io/pause:{{ .Values.tag }}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          {{- if .Values.dataClaim }}
          persistentVolumeClaim: {claimName: {{ .Values.dataClaim | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
