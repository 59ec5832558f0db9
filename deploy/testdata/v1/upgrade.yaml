# What version 1 had stored in the middle of an upgrade. Never edit this file.
---
apiVersion: v1
data:
  key: "1"
kind: ConfigMap
metadata:
  annotations:
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: shop
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:key: {}
      f:metadata:
        f:annotations:
          f:meta.helm.sh/release-name: {}
          f:meta.helm.sh/release-namespace: {}
        f:labels:
          f:app.kubernetes.io/managed-by: {}
    manager: helm
    operation: Apply
    time: "2025-01-01T00:00:00Z"
  name: a
  namespace: shop
  resourceVersion: "8"
  uid: 38092730-b763-366f-c84c-9b4a79a28bb1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: shop
  creationTimestamp: "2025-01-01T00:00:00Z"
  generation: 2
  labels:
    app.kubernetes.io/managed-by: Helm
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:meta.helm.sh/release-name: {}
          f:meta.helm.sh/release-namespace: {}
        f:labels:
          f:app.kubernetes.io/managed-by: {}
      f:spec:
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"app"}:
                .: {}
                f:image: {}
                f:name: {}
    manager: helm
    operation: Apply
    time: "2025-01-01T00:00:00Z"
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        f:replicas: {}
    manager: autoscaler
    operation: Update
    time: "2025-01-01T00:00:00Z"
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:availableReplicas: {}
        f:conditions: {}
        f:observedGeneration: {}
        f:readyReplicas: {}
        f:replicas: {}
        f:updatedReplicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: "2025-01-01T00:00:00Z"
  name: web
  namespace: shop
  resourceVersion: "16"
  uid: 9b07a22d-9485-e7c4-4529-781c42d2830a
spec:
  progressDeadlineSeconds: 600
  replicas: 5
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: web
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - image: a
        imagePullPolicy: Always
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  availableReplicas: 5
  conditions:
  - lastTransitionTime: "2025-01-01T00:00:00Z"
    lastUpdateTime: "2025-01-01T00:00:00Z"
    reason: MinimumReplicasAvailable
    status: "True"
    type: Available
  - lastTransitionTime: "2025-01-01T00:00:00Z"
    lastUpdateTime: "2025-01-01T00:00:00Z"
    reason: NewReplicaSetAvailable
    status: "True"
    type: Progressing
  observedGeneration: 2
  readyReplicas: 5
  replicas: 5
  updatedReplicas: 5
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    helm.sh/hook: pre-upgrade
    safehelm/hook-run: KMMTJXM4ZW/0.0/pre-upgrade#1
  creationTimestamp: "2025-01-01T00:00:00Z"
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: eeeb9f95-b8ef-d079-8c92-5beca08837be
    batch.kubernetes.io/job-name: first
    controller-uid: eeeb9f95-b8ef-d079-8c92-5beca08837be
    job-name: first
  managedFields:
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:helm.sh/hook: {}
          f:safehelm/hook-run: {}
      f:spec:
        f:backoffLimit: {}
        f:completionMode: {}
        f:completions: {}
        f:manualSelector: {}
        f:parallelism: {}
        f:podReplacementPolicy: {}
        f:suspend: {}
        f:template:
          f:spec:
            f:containers:
              k:{"name":"app"}:
                .: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:resources: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
            f:dnsPolicy: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext: {}
            f:terminationGracePeriodSeconds: {}
    manager: helm
    operation: Update
    time: "2025-01-01T00:00:00Z"
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:completionTime: {}
        f:conditions: {}
        f:startTime: {}
        f:succeeded: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: "2025-01-01T00:00:00Z"
  name: first
  namespace: shop
  resourceVersion: "20"
  uid: eeeb9f95-b8ef-d079-8c92-5beca08837be
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: eeeb9f95-b8ef-d079-8c92-5beca08837be
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: eeeb9f95-b8ef-d079-8c92-5beca08837be
        batch.kubernetes.io/job-name: first
        controller-uid: eeeb9f95-b8ef-d079-8c92-5beca08837be
        job-name: first
    spec:
      containers:
      - image: quick
        imagePullPolicy: Always
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  completionTime: "2025-01-01T00:00:00Z"
  conditions:
  - lastProbeTime: "2025-01-01T00:00:00Z"
    lastTransitionTime: "2025-01-01T00:00:00Z"
    message: Reached expected number of succeeded pods
    reason: CompletionsReached
    status: "True"
    type: Complete
  startTime: "2025-01-01T00:00:00Z"
  succeeded: 1
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    helm.sh/hook: pre-upgrade
    safehelm/hook-run: KMMTJXM4ZW/1.0/pre-upgrade#1
  creationTimestamp: "2025-01-01T00:00:00Z"
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 7231295d-57ba-6a8f-5932-a664eb5dbde6
    batch.kubernetes.io/job-name: second
    controller-uid: 7231295d-57ba-6a8f-5932-a664eb5dbde6
    job-name: second
  managedFields:
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:helm.sh/hook: {}
          f:safehelm/hook-run: {}
      f:spec:
        f:backoffLimit: {}
        f:completionMode: {}
        f:completions: {}
        f:manualSelector: {}
        f:parallelism: {}
        f:podReplacementPolicy: {}
        f:suspend: {}
        f:template:
          f:spec:
            f:containers:
              k:{"name":"app"}:
                .: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:resources: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
            f:dnsPolicy: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext: {}
            f:terminationGracePeriodSeconds: {}
    manager: helm
    operation: Update
    time: "2025-01-01T00:00:00Z"
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:active: {}
        f:startTime: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: "2025-01-01T00:00:00Z"
  name: second
  namespace: shop
  resourceVersion: "26"
  uid: 7231295d-57ba-6a8f-5932-a664eb5dbde6
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 7231295d-57ba-6a8f-5932-a664eb5dbde6
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 7231295d-57ba-6a8f-5932-a664eb5dbde6
        batch.kubernetes.io/job-name: second
        controller-uid: 7231295d-57ba-6a8f-5932-a664eb5dbde6
        job-name: second
    spec:
      containers:
      - image: slow
        imagePullPolicy: Always
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 1
  startTime: "2025-01-01T00:00:00Z"
---
apiVersion: v1
data:
  password: ZXhhbXBsZQ==
kind: Secret
metadata:
  annotations:
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: shop
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:password: {}
      f:metadata:
        f:annotations:
          f:meta.helm.sh/release-name: {}
          f:meta.helm.sh/release-namespace: {}
        f:labels:
          f:app.kubernetes.io/managed-by: {}
    manager: helm
    operation: Apply
    time: "2025-01-01T00:00:00Z"
  name: keys
  namespace: shop
  resourceVersion: "7"
  uid: 43c7c917-f829-781a-2a84-83465808f947
type: Opaque
---
apiVersion: v1
data:
  state: c2FmZWhlbG0tc3RhdGUgMSBzaGEyNTY6MjljZjAxOTk1MTJjNTAzOWE5MDI4OTdmYTlkMjBmNGM4YzU3OTM0NzM1M2JmNmMxMTM3Y2QwMDAyZDJmNWUzNAofiwgAAAAAAAD/lJRBb9w2EIX/y5ylmBxR5FC3wEGRptimSNLWcOEDRQ7XqtcSS0nbGgv990Jaw3CR2EgBHQiK5Hv85nFO0Lt7HpPzDA2Mt0OCAkaepq7fj9CcgP/xh3nshn6E5o8TTC7veVp/3HV9gAbecToMD/fcT7AUkNx0uy6EizGxv8icDp13I9wsN0sBQ1o3Oj91Qw8N/Jr22QWGAtKtG1f9XzK/H4a7EQpw08T3aYJGFjB2/WYPBdalkKWQX4Rotu8N1tdQQOZjN26nYgFztxqzFbO1WJW+JltK5XRJTurSas01CXaVlNvOcZiz5984nw8ASVDAveu7yOO0QXFY68YTtrGWltBpxUZ4o2oirJFIBomtaclHZOG1kLGVOmps2VhpI7kq6BoK2Hz9tNt9+XC1U9e/rzN9mp9pENbKt+S0dTVhxexdiBY9IyN5Voyeg4k+UBTRRyE8cmWMrLASfEZ5u/FrTiDeiIuUuZwfKTenJ8yfZ++ZA4e11pPLE4dX6frhPh349VVLAfJlxU9z33f9/rv0lmUpYD8MYav9Ovjxv5R0tFqGykgkFyuPQWjvlI9ENgQdSQUVohHBCtS11qqSVmuDQVJNRjiEAmKXx+kc3Ze8XG/lOXI/Dflhy/5j4i+HPnb7nVtfyjcezzoFDTgo4PiUqeMatXMuKxIWTSXK1uiqrLSOpSflS9sqZ6xDalt55tSHFVkDIQ8pbcXymd0GTxbgUjp023gpnrx9Zp95etXYHT+ML3lTlTfeSlNGQlsakq5ER6qkSumaBEWrzIs2tjND57fuEHjs8ob2r8s7MuVgjhKnP/2HT1DAoTuuTuROvx92ePWWTP8wH6/yzxIFLM+u832o26+vk/JwbgjuAM2UZ35mGleBfR7mtJYppZXG183sNcG/+RuSj12nFcYhhtIqqks2XpWqPrP0CgNSJdz/JXgpiN4+fKx+OL5rP1LSsCw3y78BAAD//4Pk1n65BQAA
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    name: web
    owner: safehelm
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:state: {}
      f:metadata:
        f:labels:
          .: {}
          f:name: {}
          f:owner: {}
      f:type: {}
    manager: safehelm
    operation: Update
    time: "2025-01-01T00:00:00Z"
  name: safehelm.state.v1.web
  namespace: shop
  resourceVersion: "29"
  uid: 34431bea-cfd3-2dd7-8221-2add831dacd6
type: safehelm/state.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFBLzh4VlFZL1RQQkQ5SzlaODE2Uk4rb0dRZkdVdnJBQWhMZUlBV2EybXpyU3g2dGpHNDdSVXEvNTM1TFRKcGt0UlFVS0NxSWY2eFRQditjMU0vQWlxd1JCQlBrSkxFV3VNbVA1YmJBa2s3R2dKR1d3cHNIWVdKSlN6WWxaQUJ1ajFweEhjTG5yRVB5R3Y0SkRCRmsxSEROSjJ4aHd5YUp6Yk1NZ3ZZKzZWRGh3aGc0MjJOVWk0ZFluS1kyeU92UE5JclRjWWllZEY4ZjlzajYyQkRGcTBla1VjUVU0MFNMSEVxSnI1dHF4c3lpYkZyVnRXZGppUHJLd1FhSzJMR0xXejNLK0ZhTWkwTTI3bVNaZ1VQbERlK1hYQW10THJwRkdLWG1KbDJaUHFnd1pKcHd3am5oN2xiRVJ0S2ZBSTVVSzN1Q1lwdm5aYWJRWjBTSTdlRDFBZ2poamlCMmUwMmt2eG5yWVVJQVBha28zSk01aW9nL3NNREhKOENKMU5sZW9qcVg3QTVBbGtvRnpyRFUwUjN5QW53K0Z3eUViM21aU3o5Uy9hLytMdjJIL1UrQWY4WitOMi80TDk5eGxvdTNJcHJxWisxM0ZMVGF5Qzl2RTRQVzhzUnpSR0RLa2dPODdLUTAzZXVIMGZ0Q2dXTC9PaXpJdnlZMUhJL3ZjWlRzcXViK09Jc1dPUU1HNDluTlUyei9QSy9pZnVYQmNVU2ZHOEhSWjlPMVIyMmdKUHhiOGpGU2crcS8vUjh3M3R1YkljZzdicm0rR1ZSK2FkQzdVVTlBM1RpU3Q3aGIvOENmL0l0cUc5RkJXVUZReWlYanU3MHV0MzZDL3F3cXVVeFFWSzlKNG5UWC9UZTltU3ZYejJIUzBublJ6SUc2MlFwU2pUa3NtUWlpNmNXcmROOC9RV2wyU2VtaG05UHlYNVlRN08yTkpqemtQUGczOWpidkRpMEVCMmZqMmtCWHRVL1dlbGNYNTZZNVNIN3dFQUFQLy9xTkhBY0dFR0FBQT0=
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798270583"
    modifiedAt: "1798270583"
    name: web
    owner: helm
    status: deployed
    version: "1"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:release: {}
      f:metadata:
        f:labels:
          .: {}
          f:createdAt: {}
          f:modifiedAt: {}
          f:name: {}
          f:owner: {}
          f:status: {}
          f:version: {}
      f:type: {}
    manager: safehelm
    operation: Update
    time: "2025-01-01T00:00:00Z"
  name: sh.helm.release.v1.web.v1
  namespace: shop
  resourceVersion: "13"
  uid: a6e103d0-e9a6-d70e-3f99-9f96f2d778f6
type: helm.sh/release.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFBLzh5VlFXL2JPZ3pIdjRyQWQ3VVRPKzhWRDlEMTlWUzhEUU82N2JDNUtHaWJpWVhJbENiSnlZSWkzMzJRWENkT2thRTlETmlNSEdLYUl2LzhrYlNmZ0xFbmtMQ25HakpRdkRZZ24yQ3RuQStQTFZsdER0U0NoRld4dXNtTE1pL0tqMFVoMCs4TFpLRHhWYmZGNmlaNnRxUXBKSjkwNHh1bmJGQ0dRY0ludTNIWWtsQXNyRE1iUjk1REJqNWdHRHhJc01TdDRrMCtqRzV3ektCSFZtdnlBU1RrZVY3eFgrTGVESzRoS2ZaVUx3UDFWbU1ndnl5SzFlS0F2YTRZcmZwTXppdkRVdXpLaXJlS1d5bnVxWEVVS3U0cFlJc0JaY1ZDUkNCU2JPbmdLL2JCS2Q3Y1RvOHNlcjgzcnBXQ3ZtTnZOVlg4U3Y3eUovbFAyYlowa0tLQ3NvSkoxSCtHMTJyekR1MVZYZldyS1lzcktkRmF2enpYZlpzNjFoTmZyMzFQZGNYZVVwTnNqcXhXRFhvcHluanJTVk1UakV2UGhPZ3hOTjMvV0pQMnp4WVJzejBIRVdKU05yblBzOFZMWHg2OVBDekVTVVc4R3NNQkZaTTcrK2RDOWJnWnVVd1J4aUxRMm9vaGc4NllyUWY1OVRUcGFiWWhnNGdDSk55Wk9QZ1dRemR1d1FYTHZ4Tkx1Smk0T2RjNlZqOERlMmZxRjBTUjJRU01rejZKN2tqM0M5OHRvekFwcktOcHNzOE5TQkpuTFhnQjhjMVF2ZzJxMlY0Rk14b2MrWUF1ZkRCYU5RY3AzdE9PSEdSQU8rSVFtY0ZNSFR3OHI3c2JPTDRpMGtscUh6R01POTJZdUJCemkrM1FSK0J3UEdZbitwNGF3KzBiOGYvemUvQ1BHbjhCZjYvTi9rL0EvNURCYm1RR2NwV2xWbmlMVGVwSFoydzgzcUVMTWU1RUwvNi8rRFNjQWtDNUtCWUZaTE5PZ0lUZEtsbnMyZkp2ZkZQdlVBL2tRZktnOWZINEl3QUEvLy9BUU01ZGJnWUFBQT09
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798270583"
    name: web
    owner: helm
    status: pending-upgrade
    version: "2"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:release: {}
      f:metadata:
        f:labels:
          .: {}
          f:createdAt: {}
          f:name: {}
          f:owner: {}
          f:status: {}
          f:version: {}
      f:type: {}
    manager: safehelm
    operation: Update
    time: "2025-01-01T00:00:00Z"
  name: sh.helm.release.v1.web.v2
  namespace: shop
  resourceVersion: "18"
  uid: 93ee9923-c589-14a6-8a16-966e580ea311
type: helm.sh/release.v1
