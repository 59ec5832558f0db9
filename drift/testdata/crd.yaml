apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                cpu: {type: string}
                enabled: {type: boolean}
                size: {type: integer, default: 3}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                routes:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [id, zone]
                  items:
                    type: object
                    required: [id]
                    properties: {id: {type: integer}, zone: {type: string, default: east}, target: {type: string}}
                steps:
                  type: array
                  items:
                    type: object
                    properties: {name: {type: string}, run: {type: string}, retries: {type: integer, default: 2}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
