{{- if .Values.database.enabled }}
apiVersion: example.com/v1
kind: Database
metadata: {name: notes}
spec: {bucket: {{ .Values.database.bucket | quote }} }
{{- end }}
