{{- range $i := until (int .Values.objects) }}
{{- $name := printf "%s-%d" $.Release.Name $i }}
{{- $slot := mod $i 10 }}
---
apiVersion: {{ if lt $slot 7 }}v1{{ else }}apps/v1{{ end }}
kind: {{ if lt $slot 4 }}ConfigMap{{ else if lt $slot 7 }}Service{{ else }}Deployment{{ end }}
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: {{ $.Chart.Name }}
    app.kubernetes.io/instance: {{ $.Release.Name }}
{{- if lt $slot 4 }}
data:
  version: {{ ternary $.Values.version 0 (eq $i 0) | quote }}
  settings: |
    listen = 8080
    upstream = {{ $name }}
{{- else if lt $slot 7 }}
spec:
  selector:
    app: {{ $name }}
  ports:
    - name: http
      port: 80
      targetPort: http
{{- else }}
spec:
  replicas: 2
  selector:
    matchLabels:
      app: {{ $name }}
  template:
    metadata:
      labels:
        app: {{ $name }}
    spec:
      containers:
        - name: app
          image: {{ $.Values.image }}
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: NAME
              value: {{ $name }}
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
{{- end }}
{{- end }}
