{{- if eq .Values.mistake "template" }}{{ fail "a required value is missing" }}{{ end }}
{{- range $part := .Values.parts }}
{{- if has $part (list "a" "b" "c" "d") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $part }}
  ownerReferences: {{ $.Values.owners | toJson }}
  {{- if and $.Values.keep (eq $part "a") }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
data:
  text: {{ $.Values.text }}
  {{- if eq $part "c" }}
  modern: {{ eq $.Capabilities.KubeVersion.Minor "35" | quote }}
  {{- end }}
{{- else if eq $part "secret" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: secret
  ownerReferences: {{ $.Values.owners | toJson }}
  {{- if eq $.Values.mistake "object" }}
  labels: {refused: "{{ $.Values.password }}!"}
  {{- end }}
stringData: {password: {{ $.Values.password }}}
{{- else if eq $part "web" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  ownerReferences: {{ $.Values.owners | toJson }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {app: {{ $.Values.selector }}}
  template:
    metadata:
      labels: {app: {{ $.Values.selector }}}
    spec:
      serviceAccountName: {{ has "account" $.Values.reads | ternary "account" "default" }}
      volumes:
        {{- if $.Values.persistence.enabled }}
        - {name: data, persistentVolumeClaim: {claimName: {{ $.Values.persistence.claim }}}}
        {{- else }}
        - {name: temporary, emptyDir: {}}
        {{- end }}
        {{- range $.Values.reads }}
        {{- if eq . "secret" }}
        - {name: secret, secret: {secretName: secret}}
        {{- else if ne . "account" }}
        - {name: {{ . }}, configMap: {name: {{ . }}}}
        {{- end }}
        {{- end }}
      containers:
        - name: app
          image: {{ $.Values.images.web | default "quick" }}
          {{- if has "secret" $.Values.parts }}
          args: [--login={{ $.Values.password }}]
          {{- end }}
{{- else if eq $part "service" }}
---
apiVersion: v1
kind: Service
metadata:
  name: service
  ownerReferences: {{ $.Values.owners | toJson }}
spec:
  type: {{ $.Values.service.type }}
  ports: [{port: 80}]
{{- else if eq $part "data" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  ownerReferences: {{ $.Values.owners | toJson }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{{- else if eq $part "space" }}
---
apiVersion: v1
kind: Namespace
metadata: {name: space}
{{- else if eq $part "widget" }}
---
apiVersion: shop.example/v1
kind: Widget
metadata:
  name: widget
  ownerReferences: {{ $.Values.owners | toJson }}
data: {text: {{ $.Values.text }}}
{{- else if eq $part "gadgets" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
{{- end }}
