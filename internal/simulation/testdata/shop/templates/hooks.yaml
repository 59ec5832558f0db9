{{- define "pod" -}}
{restartPolicy: Never, containers: [{name: app, image: {{ . | default "quick" }}}]}
{{- end }}
{{- range $part := .Values.parts }}
{{- if eq $part "account" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: account
  ownerReferences: {{ $.Values.owners | toJson }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: hook-succeeded,hook-failed
{{- else if eq $part "scratch" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scratch
  ownerReferences: {{ $.Values.owners | toJson }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{{- else if eq $part "migrate" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  ownerReferences: {{ $.Values.owners | toJson }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  template: {spec: {{ include "pod" $.Values.images.migrate }}}
{{- else if eq $part "warm" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  generateName: warm-
  ownerReferences: {{ $.Values.owners | toJson }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {{ include "pod" $.Values.images.warm }}}
{{- else if eq $part "verify" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: verify
  ownerReferences: {{ $.Values.owners | toJson }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: hook-succeeded,hook-failed
spec:
  template: {spec: {{ include "pod" $.Values.images.verify }}}
{{- else if eq $part "backup" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: backup
  annotations:
    helm.sh/hook: pre-delete,post-delete
spec:
  ttlSecondsAfterFinished: 5
  template: {spec: {{ include "pod" $.Values.images.backup }}}
{{- else if eq $part "smoke" }}
---
apiVersion: v1
kind: Pod
metadata:
  name: smoke
  ownerReferences: {{ $.Values.owners | toJson }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: hook-succeeded
spec: {{ include "pod" $.Values.images.smoke }}
{{- end }}
{{- end }}
