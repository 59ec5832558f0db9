# Each document is one write, "verb: what it shows", which TestParity sends to
# the cluster in memory and to a real API server. Their answers must be equal.
--- # apply: defaults
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: web, volumes: [{name: a, configMap: {name: a}}, {name: b}], containers: [{name: web, image: 'web', ports: [{containerPort: 80}], env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], readinessProbe: {httpGet: {port: 80}}, resources: {limits: {cpu: 1000m, memory: 1024Mi}}}]}
--- # apply: nothing new
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: web, volumes: [{name: a, configMap: {name: a}}, {name: b}], containers: [{name: web, image: 'web', ports: [{containerPort: 80}], env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], readinessProbe: {httpGet: {port: 80}}, resources: {limits: {cpu: 1000m, memory: 1024Mi}}}]}
--- # patch: replicas by hand
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec: {replicas: 3}
--- # apply: an annotation makes a generation, and dropped fields go
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, annotations: {a: b}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: nulls and empty values
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, annotations: null, labels: {}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {nodeSelector: {}, hostNetwork: false, containers: [{name: web, image: 'web:1', resources: {}, env: null, args: []}]}
--- # apply: Recreate over the defaulted strategy
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: a bad quantity
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', resources: {limits: {cpu: lots}}}]}
--- # apply: a request over its limit
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', resources: {limits: {cpu: 1}, requests: {cpu: 2}}}]}
--- # apply: an undeclared field
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  replicaCount: 1
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: a wrong type
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', env: [{name: A, value: 1}]}]}
--- # apply: a bad port and probe
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', ports: [{containerPort: 70000, name: far-too-long-a-name}], livenessProbe: {periodSeconds: 1}}]}
--- # apply: a mount of no volume
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', volumeMounts: [{name: absent, mountPath: /a}]}]}
--- # apply: a restart policy
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {restartPolicy: Never, containers: [{name: web, image: 'web:1'}]}
--- # create: an updater owns the defaults
apiVersion: apps/v1
kind: Deployment
metadata: {name: b}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: web, volumes: [{name: a, configMap: {name: a}}, {name: b}], containers: [{name: web, image: 'web', ports: [{containerPort: 80}], env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], readinessProbe: {httpGet: {port: 80}}, resources: {limits: {cpu: 1000m, memory: 1024Mi}}}]}
--- # apply: over an updater
apiVersion: apps/v1
kind: Deployment
metadata: {name: b}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:2'}]}
--- # update: replaces
apiVersion: apps/v1
kind: Deployment
metadata: {name: b}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:3'}]}
--- # create: no selector
apiVersion: apps/v1
kind: Deployment
metadata: {name: c}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # create: a wrong type
apiVersion: apps/v1
kind: Deployment
metadata: {name: c}
spec:
  selector: {matchLabels: {app: web}}
  replicas: two
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: defaults inside claim templates
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  serviceName: a
  volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: nothing new
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  serviceName: a
  volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: larger claims
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  serviceName: a
  volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # create: claim templates
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: b}
spec:
  selector: {matchLabels: {app: web}}
  serviceName: a
  volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: defaults
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: a new template
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:2'}]}
--- # apply: a generated selector
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {restartPolicy: Never, containers: [{name: web, image: 'web:1'}]}
--- # apply: nothing new
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {restartPolicy: Never, containers: [{name: web, image: 'web:1'}]}
--- # patch: a time to live
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec: {ttlSecondsAfterFinished: 5}
--- # apply: a new template
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {restartPolicy: Never, containers: [{name: web, image: 'web:2'}]}
--- # create: labels of its own
apiVersion: batch/v1
kind: Job
metadata: {name: b, labels: {a: b}}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {restartPolicy: Never, containers: [{name: web, image: 'web:1'}]}
--- # create: no restart policy
apiVersion: batch/v1
kind: Job
metadata: {name: c}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
--- # apply: defaults
apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec:
  schedule: '@daily'
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: web}}
        spec: {restartPolicy: Never, containers: [{name: web, image: 'web:1'}]}
--- # apply: defaults
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a, image: 'a:1', resources: {limits: {cpu: 1}}}]}
--- # apply: a new image
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a, image: 'a:2', resources: {limits: {cpu: 1}}}]}
--- # apply: a new command
apiVersion: v1
kind: Pod
metadata: {name: a}
spec: {containers: [{name: a, image: 'a:2', resources: {limits: {cpu: 1}}, command: [a]}]}
--- # apply: defaults
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {ports: [{port: 80}]}
--- # apply: to a load balancer
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {type: LoadBalancer, ports: [{port: 80}]}
--- # apply: nothing new
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {type: LoadBalancer, ports: [{port: 80}]}
--- # apply: local traffic
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}
--- # apply: and back
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {ports: [{port: 80}]}
--- # update: keeps the address
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {ports: [{port: 81}]}
--- # apply: to headless
apiVersion: v1
kind: Service
metadata: {name: a}
spec: {clusterIP: None, ports: [{port: 81}]}
--- # apply: headless
apiVersion: v1
kind: Service
metadata: {name: b}
spec: {clusterIP: None, selector: {a: b}}
--- # apply: an external name
apiVersion: v1
kind: Service
metadata: {name: c}
spec: {type: ExternalName, externalName: a.example}
--- # apply: unnamed ports
apiVersion: v1
kind: Service
metadata: {name: d}
spec: {ports: [{port: 80}, {port: 81}]}
--- # apply: a node port on a cluster IP
apiVersion: v1
kind: Service
metadata: {name: d}
spec: {ports: [{port: 80, nodePort: 30001}]}
--- # apply: a node port out of range
apiVersion: v1
kind: Service
metadata: {name: d}
spec: {type: NodePort, ports: [{port: 80, nodePort: 80}]}
--- # apply: a name with a dot
apiVersion: v1
kind: Service
metadata: {name: d.e}
spec: {ports: [{port: 80}]}
--- # update: creates
apiVersion: v1
kind: Service
metadata: {name: f}
spec: {ports: [{port: 80}]}
--- # apply: stringData
apiVersion: v1
kind: Secret
metadata: {name: a}
stringData: {old: a}
--- # apply: a renamed stringData key stays
apiVersion: v1
kind: Secret
metadata: {name: a}
stringData: {new: a}
--- # create: stringData
apiVersion: v1
kind: Secret
metadata: {name: b}
stringData: {a: a}
data: {empty: ""}
--- # apply: not base64
apiVersion: v1
kind: Secret
metadata: {name: c}
data: {a: "!"}
--- # apply: a TLS Secret with no key
apiVersion: v1
kind: Secret
metadata: {name: c}
type: kubernetes.io/tls
data: {tls.crt: YQ==}
--- # apply: immutable
apiVersion: v1
kind: Secret
metadata: {name: c}
immutable: true
data: {a: YQ==}
--- # apply: new data
apiVersion: v1
kind: Secret
metadata: {name: c}
immutable: true
data: {a: Yg==}
--- # apply: a null value
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {a: null}
--- # create: no fields
apiVersion: v1
kind: ConfigMap
metadata: {name: b}
--- # apply: over no managers
apiVersion: v1
kind: ConfigMap
metadata: {name: b}
data: {a: b}
--- # apply: a bad label and annotation
apiVersion: v1
kind: ConfigMap
metadata: {name: c, labels: {a: b c}, annotations: {a/b/c: d}}
--- # apply: defaults
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: a}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
--- # apply: growing while unbound
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: a}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}
--- # apply: shrinking
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: a}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
--- # apply: a name with a colon
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: 'a:b'}
rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]
--- # apply: no rules
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: parity}
--- # apply: defaults
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: a}
roleRef: {kind: Role, name: a}
subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a}]
--- # apply: another role
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: a}
roleRef: {kind: Role, name: b}
--- # apply: defaults
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: a}
spec: {podSelector: {}, egress: [{ports: [{port: 53}]}]}
--- # apply: a generation
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: a}
spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}
--- # apply: a generation
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: a}
spec: {minAvailable: 1}
--- # update: no resourceVersion
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: a}
spec: {minAvailable: 2}
--- # apply: defaults
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: a}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
--- # apply: another version
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: a}
spec: {maxReplicas: 3, targetCPUUtilizationPercentage: 50, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
--- # apply: defaults
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: parity}
provisioner: a.example
--- # apply: another provisioner
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: parity}
provisioner: b.example
--- # apply: defaults
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: parity}
value: 1
--- # apply: another value
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: parity}
value: 2
--- # apply: defaults, with no rule that could call it
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: parity}
webhooks: [{name: a.b.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}]
--- # apply: its own label
apiVersion: v1
kind: Namespace
metadata: {name: parity}
--- # apply: nothing new
apiVersion: v1
kind: Namespace
metadata: {name: parity}
--- # apply: defaults
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.parity.example}
spec:
  group: parity.example
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, properties: {ready: {type: boolean}}}
            spec:
              type: object
              required: [id]
              properties:
                id: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: id is immutable}]}
                size: {type: integer, default: 1}
                ratio: {type: number}
                mode: {type: string, enum: [fast, slow]}
                port: {x-kubernetes-int-or-string: true}
                maybe: {type: string, nullable: true}
                tags: {type: object, additionalProperties: {type: string, pattern: '^[a-z]+$'}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
--- # apply: defaults and open fields
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: a, ratio: 2.0, port: http, maybe: null, free: {a: {b: [1]}}}
--- # apply: nothing new
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: a, ratio: 2.0, port: http, maybe: null, free: {a: {b: [1]}}}
--- # apply: a status that is no subresource
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: a}
status: {ready: true}
--- # apply: a null that has a default
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: a, size: null}
--- # apply: an immutable field
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: b}
--- # apply: a bad pattern
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: a, tags: {a: B}}
--- # apply: a bad choice
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: a, mode: other}
--- # apply: a wrong type
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a}
spec: {id: a, size: big}
--- # apply: an undeclared field in metadata
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: a, colour: red}
spec: {id: a}
--- # create: unknown fields and nulls go
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: b, colour: red}
spec: {id: a, colour: red, mode: null}
extra: 1
--- # create: a missing field
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: c}
spec: {}
--- # create: a wrong type
apiVersion: parity.example/v1
kind: Gadget
metadata: {name: c}
spec: {id: 1}
--- # apply: a wrong name and no schema
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: wrong}
spec: {group: parity.example, scope: Cluster, names: {kind: A, plural: as}, versions: [{name: v1, served: true, storage: true}]}
--- # apply: a mount of a claim template
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mounts}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: 'db:1', volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
