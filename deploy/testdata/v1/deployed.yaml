# What version 1 had stored of a release with one object retained and one that it could not prune. Never edit this file.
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
  resourceVersion: "7"
  uid: 38092730-b763-366f-c84c-9b4a79a28bb1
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
  name: b
  namespace: shop
  resourceVersion: "8"
  uid: 5579b99e-f999-27d5-867f-62ed65a6d9c3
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
  name: stuck
  namespace: shop
  resourceVersion: "9"
  uid: d10bbd41-8a4d-4cae-676c-901bb8bf6f02
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: shop
  creationTimestamp: "2025-01-01T00:00:00Z"
  generation: 1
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
        f:replicas: {}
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
  resourceVersion: "13"
  uid: 9b07a22d-9485-e7c4-4529-781c42d2830a
spec:
  progressDeadlineSeconds: 600
  replicas: 1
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
  availableReplicas: 1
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
  observedGeneration: 1
  readyReplicas: 1
  replicas: 1
  updatedReplicas: 1
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: shop
  creationTimestamp: "2025-01-01T00:00:00Z"
  finalizers:
  - kubernetes.io/pvc-protection
  labels:
    app.kubernetes.io/managed-by: Helm
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:meta.helm.sh/release-name: {}
          f:meta.helm.sh/release-namespace: {}
        f:labels:
          f:app.kubernetes.io/managed-by: {}
      f:spec:
        f:accessModes: {}
        f:resources:
          f:requests:
            f:storage: {}
    manager: helm
    operation: Apply
    time: "2025-01-01T00:00:00Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:accessModes: {}
        f:capacity: {}
        f:phase: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: "2025-01-01T00:00:00Z"
  name: data
  namespace: shop
  resourceVersion: "11"
  uid: 8674b077-9400-49d6-5856-63756cf1add0
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  volumeMode: Filesystem
status:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: 1Gi
  phase: Bound
---
apiVersion: v1
data:
  state: c2FmZWhlbG0tc3RhdGUgMSBzaGEyNTY6NjAyMzhhYmZiNTMxOGFmN2RmY2VjN2IzZjgxOGY0OGM2MWUzOGEwNTc1ZGI2ZTA4NDU1YWE4OGY2OTU1NDNmOQofiwgAAAAAAAT/rJNfb9s2FMW/y30mB/7/o7ck3tJiyNICiZd1GAKKvLTV2pIq0Wq9wN99kL1l3ZBsDVBAD4Qg8Z5zfuc+QBu2OPYhIlQwrrseCHQ9VA8QYmm6Fiq47VdDSAgE+nUY5+8W2G+6PSYgEErBbV+g4gTGpj1eI5jQlHHK+A1j1fH5Tuh3QGDAqRmPtwoCuyZBBV4iei8kjdp5ylUw1AVuqDcGtWMYJOfHP8duN0Rc4nC6AAQHAtvQNhnHchQfhDYVZq/R2YyM1xJDYLJWMfFUs8yi4FlxZZFbJUUK2aFBm4yw0mXLpPM+A4EmQQWX5nZxbs3byysg0LT9rvw9w6mguBXOSCWdSUnEoLRXVopsrPS+Tilaq3zILMWQg3aM6ZyF9sxlFTUQ6IddiwmqMuzwQGDVdQkqcTq8br/1tNwMY3mkVj1FaMbTtBO2pRv2UP36AB+adgZ00bW5WV2FuRlPlGV+NSdTdvEDEJge+UwznxPjxFldJ8WpCypRFQNSY02knvG6dnU2mQkgMJbQpqZdQQXdhEPaIRCIA4YyJ8UJhL7fNMfzgTzqezNPHAu2Zdltdlu82IRmC+Qo7F/F/lNrCiU8J9UZq2pmLfWKMap8MlQ7baiRVpuYeUiJwT+kDlhC0+K8DPH/tH5dls+Kk455YSWjtTWSSmMyjU5F6msVrA/C1fUc+pMyxJFNamKZlzvh2AxzknDT47W4uv88LG6nt+2buZubZpqR8rPR0fr9diXHafl5ub2/Xy/2cPgi+q+zUz+XtdbW194jzd57KmzS1BmbqRGYjA4m+SiBwIvsjB9fx8szc/H9Vp5zy94DebRz/fN62o/L9OMd/ZjetXd3e2ZOdlZDt+uhmvs1Avmr+Kd92WJb/rNNn/BZg75mNgiRqFdOU7RRUaWFp9bxqEQSTrKZ9YsMXjDnzvbX8odpUV+73nxhMKxae/aLvNevuvXv5dX5zaefOjgcfjv8EQAA///QIawd5gUAAA==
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
  resourceVersion: "23"
  uid: 34431bea-cfd3-2dd7-8221-2add831dacd6
type: safehelm/state.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzZ4VVhZdmJNQkQ4Szh2MjFiN1lhVXRCcjFjb2hSNHRiVW1oR01wRzNseEU5Rld0bkJDTy9QY2lPOGsxa0pJK25QQ0RKWTgwTzdOalBhRmVVOHFvbnRCeHBwNHlsWGRQamxIaGpwZFk0WmFUbU9CUllYdlgzRFZZSVVXek9DOXU1K05LWEp4WDN1R2h3aTNaZ1FXVkg2dzlWR2o4S3BTVGU3YWN1VWVGV0dIUG9wT0plVHI5bzVkTTFvSU9MaFlRVnJneVNmS3ZucU1OKzNIVHZKbS9yWnUyYnRydlRhUEc1eWRXYU9tL1lKSXBENElLWllpY2hIdnVTNm1PdkZteFpGUlkxM1huWDhHM01DVE5DbmE4bkdWMjBWSm1tVFZOZTdjblp6dFBad01VYk52T0Y5OVU1d0UydkZmUVlkdGg1emZHOXdydWcxK1p4d2VLblhkSGgwZGtzVmdCZGY0RzVmeWxLWmMzS2QrOE5LWGtRVzl1MHI3K0IrM2s0NWNTTDhuczh5TFl3Zkc5SmVPdWVscWEwWG1KckVlalNXc1dlUWc5eXppdjRTdFQveU9aekorOTV0SzF4REkyZkFJQUpQNDlzT1RURkVCeVNQVElDdG9QNXFhTzVvb09pbEZtSlNtVG1QZGpvaDM3ZkZYQmpwZC9DVWdjcmRFa0N0cFNyTEJsblVNYXhRQTR5bnI5aVpac244dWxHTWZzRnZncHZpYzRUMy81Y1FwZ0w3ZkN4V2FBczQxbDZPQXpHYy9wbWFvRzQwWm5xSkJONHhqdEdEdVAxZVZkVWo1SkpGMXVGMW1IaUJWdU9Za0pIbFY3K0JNQUFQLy80Q015dUk0RUFBQT0=
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798283119"
    modifiedAt: "1798283119"
    name: web
    owner: helm
    status: superseded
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
  resourceVersion: "22"
  uid: a6e103d0-e9a6-d70e-3f99-9f96f2d778f6
type: helm.sh/release.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzZ4VHdZcmJNQkQ5RlRHOXlvbHNXQXE2dHNmMjFIWVBSVkRHOGlRUks0MkVwRGlFSmY5ZTVIaXpCQlp5V2VHRFBmTm1udDhielN2WUErWUsraFVDVlp5d1ludG5EQVFhVGpTQ2hKbHljWkZCUTc5Ukd3VVNNTG5uVzNBZWxraDZ2a1crd2tYQ2pQNUlCVFFmdmI5SWNMeUxyZk5FbmlwTm9BRWtURlJzZHFsZXUvOUorNHdUQ1J0RGFpQ1FzSE81MUg4VEpSL1BTOUdnaHFkTzlaM3FmeXVsbCtjdlNQRDRFTFlabmhxeVZLekhBaHB1VFM4U0FyTGJVYW1nb2VzNncxL0VyM2pNbHJRNDBiaXRGSkxIU21XclZMODVZL0NHM3gzUVl1NE5OK08wWVNGZTZLeUZnZDZBNFJmSGt4YmZJdS9jL2ljbXcyRzFlRUUyajdWQXd3OG9oODBuVTQ0UEtkVUhsSmhTMlRhcFYxWGZsNWtFNHZxaHJCT05oa3NpdTBqTmxMeXpXTFRvbTBlRlBOa2E4NUlUSW1DMWh4ODRraTlyUkRTMnhmd0dmL04vVGI3ZDAvVlRDSDlmZWw4c3hPMHYyckdSS3pxbS9FN1ZDUmR3ZngxRmc3U3p6aVlsd3lEdnQ2R2xTa0xiOXFNY1lnSUpNK1hpSW9NZUx2OERBQUQvLzRobnBlNVFBd0FB
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798283119"
    modifiedAt: "1798283119"
    name: web
    owner: helm
    status: deployed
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
          f:modifiedAt: {}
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
  resourceVersion: "21"
  uid: 93ee9923-c589-14a6-8a16-966e580ea311
type: helm.sh/release.v1
