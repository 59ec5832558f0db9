{{- /* Each generation drops five objects, adds five, and changes the rest. */}}
{{- range until 200 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: item-{{ add . (mul $.Values.generation 5) }}
data:
  generation: {{ $.Values.generation | quote }}
{{- end }}
