{{- if .Values.service }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  clusterIP: None
  selector: {app: {{ quote .Release.Name }}}
  colour: {{ quote .Values.colour }} # no field of a Service, and so a warning
{{- end }}
{{- if .Values.widget }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.test.example.com
spec:
  group: test.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  name: {{ .Release.Name }}
colour: {{ quote .Values.colour }}
{{- end }}
