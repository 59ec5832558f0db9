apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: chartreleases.safehelm.example.com
spec:
  group: safehelm.example.com
  names: {kind: ChartRelease, listKind: ChartReleaseList, plural: chartreleases, singular: chartrelease}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Revision, type: integer, jsonPath: .status.revision}
        - {name: Version, type: string, jsonPath: .status.chart.version}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Health, type: string, jsonPath: '.status.conditions[?(@.type=="Healthy")].reason'}
        - {name: Drifted, type: string, jsonPath: '.status.conditions[?(@.type=="Drifted")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A ChartRelease asks for a Helm release with its own name and namespace.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 53} # Helm's limit
            spec:
              type: object
              required: [chart]
              properties:
                chart:
                  type: object
                  required: [url]
                  properties:
                    url: {type: string, pattern: '^(https?|oci)://', description: 'A repository, an archive, or oci://host/chart.'}
                    name: {type: string, description: The chart's name in a repository.}
                    version: {type: string, description: A version or a range. The default is the latest stable version.}
                    digest: {type: string, pattern: '^sha256:[0-9a-f]{64}$', description: 'Pins the archive, or the manifest in a registry.'}
                    secretName: {type: string, description: A Secret with credentials.}
                    plainHTTP: {type: boolean, description: Reaches a registry without TLS.}
                valuesFrom:
                  description: ConfigMaps and Secrets, which are merged in order.
                  type: array
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind: {type: string, enum: [ConfigMap, Secret]}
                      name: {type: string, minLength: 1}
                      key: {type: string, description: 'One key. By default all are merged, in sorted order.'}
                      targetPath: {type: string, description: A JSON Pointer at which to place the content as a string.}
                      optional: {type: boolean, description: Lets the object be absent.}
                values:
                  description: Values that are laid over those of valuesFrom.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                exclusions:
                  description: Fields that keep their live value, in drift correction and in upgrades.
                  type: array
                  items:
                    type: object
                    properties:
                      target:
                        description: Selects objects, as in Kustomize. The default is all.
                        type: object
                        properties:
                          group: {type: string}
                          version: {type: string}
                          kind: {type: string}
                          name: {type: string}
                          namespace: {type: string}
                          labelSelector: {type: string}
                          annotationSelector: {type: string}
                      paths: {type: array, items: {type: string}, description: JSON Pointers.}
                      managers: {type: array, items: {type: string}, description: Excludes what these field managers own.}
                      driftOnly: {type: boolean, description: Lets upgrades and rollbacks set the fields.}
                dependsOn:
                  description: ChartReleases of the same namespace and shard. New input waits until they are ready and healthy.
                  type: array
                  maxItems: 32
                  items: {type: string}
                healthCheckExprs:
                  description: CEL expressions that replace the built-in check of a kind, as in Flux.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [apiVersion, current]
                    properties:
                      apiVersion: {type: string, description: Only the group counts.}
                      kind: {type: string, description: The default is every kind of the group.}
                      current: {type: string, description: True of an object that is ready.}
                      inProgress: {type: string, description: True of one that is on its way.}
                      failed: {type: string, description: True of one that has failed for good.}
                policy:
                  type: object
                  properties:
                    default: &steps
                      description: How an action is carried out. An action's own steps replace the default ones as a whole.
                      type: object
                      properties:
                        timeout: &duration
                          description: Bounds each phase and each hook. The default is 5m.
                          type: string
                          maxLength: 32
                          # One duration that cannot be decoded would keep the operator from listing any resource.
                          x-kubernetes-validations:
                            - {rule: "duration(self) >= duration('0s')", message: must be a duration such as 90s or 5m}
                        noWait: {type: boolean}
                        noWaitForJobs: {type: boolean}
                        noHooks: {type: boolean}
                        failFast: {type: boolean, description: Ends an attempt at a fault that waiting will not cure.}
                        earlyPostHooks: {type: boolean}
                        crds: {type: string, enum: [Create, Upgrade, Skip]}
                        tests: {type: string, enum: [Report, Require]}
                        testFilters:
                          type: array
                          items: {type: object, required: [name], properties: {name: {type: string}, exclude: {type: boolean}}}
                        maxAttempts: {type: integer, format: int32}
                        retryInterval:
                          <<: *duration
                          description: The pause between attempts. By default it grows from 10s to 10m.
                        onFailure: {type: string, enum: [Rollback, CleanUp]}
                        propagation: {type: string, enum: [Background, Foreground, Orphan]}
                        maxHistory: {type: integer, format: int32}
                        labels: {type: object, additionalProperties: {type: string}}
                        description: {type: string, maxLength: 1024}
                    install: *steps
                    upgrade: *steps
                    rollback: *steps
                    uninstall: *steps
                    refuseUnknownFields: {type: boolean}
                    createNamespace: {type: boolean}
                    takeOwnership: {type: boolean, description: Adopts objects that belong to another release or to none.}
                    recreate: {type: array, items: {type: string}, description: Kinds that may be deleted and created again.}
                    retain: {type: array, items: {type: string}, description: More kinds that are never deleted.}
                    delete:
                      description: Protected objects that may be deleted after all.
                      type: array
                      items: &key
                        type: object
                        required: [kind, name]
                        properties:
                          group: {type: string}
                          kind: {type: string}
                          namespace: {type: string}
                          name: {type: string}
                    approvals:
                      description: Deletions and risks that one chart may make without a hold.
                      type: array
                      items:
                        type: object
                        required: [chartDigest]
                        properties:
                          chartDigest: {type: string}
                          deletions: {type: array, items: *key}
                          risks:
                            type: array
                            items:
                              type: object
                              required: [kind, object]
                              properties:
                                kind: {type: string, enum: [storage, credential, address, route, capacity, reference]}
                                object: *key
                    holdRisks: {type: string, enum: [Unasked, All, None], description: The default is Unasked.}
                    keepGenerated: {type: boolean, description: Keeps the live value of what the chart generates in every render.}
                    drift: {type: string, enum: ["Off", Report, Correct], description: The default is Report.}
                    removeAdditions: {type: boolean, description: Has correction also remove what was added by hand.}
            status:
              type: object
              default: {observedGeneration: -1} # or kstatus takes a new resource for ready
              properties:
                observedGeneration: {type: integer, format: int64}
                revision: {type: integer}
                phase: {type: string}
                chart:
                  type: object
                  required: [name, version]
                  properties:
                    name: {type: string}
                    version: {type: string}
                    appVersion: {type: string}
                approval: {type: string, description: The value of the annotation safehelm.example.com/approve that lets the held plan through.}
                plan: {type: string, description: What the held plan would do.}
                risks: {type: array, items: {type: string}, description: "What the held plan, or else the latest, takes away."}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, minLength: 1}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
