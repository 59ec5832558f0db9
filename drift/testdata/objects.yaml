# Objects for the tests on a real API server, written as charts write them:
# with empty values, unusual quantities, and much left to defaults.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, empty: ""}
  annotations: {}
spec:
  replicas: 2
  paused: false
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum/config: abc}
    spec:
      hostNetwork: false
      automountServiceAccountToken: false
      nodeSelector: {disk: ssd}
      imagePullSecrets: []
      affinity: null
      tolerations:
        - {key: a, operator: Exists}
        - {key: b, value: c, effect: NoSchedule}
      containers:
        - name: app
          image: app:1
          args: [--a, --b, --c]
          env:
            - {name: CPU, value: 1000m}
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - {containerPort: 53, name: tcp}
            - {containerPort: 53, name: udp, protocol: UDP}
          resources: {limits: {cpu: 1000m, memory: 1024Mi}, requests: {cpu: 0.5}}
          securityContext: {allowPrivilegeEscalation: false, runAsUser: 0, capabilities: {drop: [ALL]}}
          livenessProbe: {httpGet: {port: 80, path: /live}, initialDelaySeconds: 0}
          volumeMounts:
            - {name: tmp, mountPath: /tmp, readOnly: false}
            - {name: tmp, mountPath: /run, subPath: run}
        - {name: proxy, image: "proxy:1", resources: {}}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: web}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 0
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      initContainers: [{name: first, image: "a:1"}, {name: second, image: "b:1"}]
      containers: [{name: db, image: "db:1", command: [db, serve]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 2}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      serviceAccountName: agent
      containers: [{name: agent, image: "agent:1", envFrom: [{secretRef: {name: a, optional: false}}]}]
      volumes:
        - {name: host, hostPath: {path: /var/log}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "@daily"
  suspend: false
  failedJobsHistoryLimit: 0
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec: {restartPolicy: Never, containers: [{name: backup, image: "backup:1"}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: ClusterIP
  publishNotReadyAddresses: false
  selector: {app: web, tier: front}
  ports:
    - {name: http, port: 80}
    - {name: dns, port: 53, protocol: UDP, targetPort: udp}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {a: "1", empty: "", app.conf: "one\ntwo\n"}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
data: {a: YWJj, b: ZGVm, empty: ""}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent}
automountServiceAccountToken: false
imagePullSecrets: [{name: a}, {name: b}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {requests.cpu: 20000m, pods: 100}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules:
  - {apiGroups: [""], resources: [pods, services], verbs: [get, list]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: agent, apiGroup: ""}, {kind: Group, name: team}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {}
  ingress:
    - from: [{namespaceSelector: {}, podSelector: {matchLabels: {app: db}}}]
      ports: [{port: 80}]
    - {}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  tls: [{hosts: [web.example.com], secretName: web}]
  rules:
    - host: web.example.com
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 0.5}}}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: widget}
spec:
  cpu: 1000m
  enabled: false
  tags: [a, b, c]
  routes: [{id: 1, target: a}, {id: 2, zone: west, target: b}]
  steps: [{name: build, run: make}, {name: test, run: make test, retries: 0}]
  free: {template: {a: 1, b: {c: ""}}, list: [{x: 1}, {x: 2}], empty: {}}
