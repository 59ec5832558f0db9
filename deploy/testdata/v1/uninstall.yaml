# What version 1 had stored in the hook of an uninstall that names one of two claims. Never edit this file.
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    helm.sh/hook: pre-delete
    safehelm/hook-run: LTBG63G76E/0.0/pre-delete#1
  creationTimestamp: "2025-01-01T00:00:00Z"
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: fd87f667-b3af-9d29-02dc-d31a6486bbee
    batch.kubernetes.io/job-name: farewell
    controller-uid: fd87f667-b3af-9d29-02dc-d31a6486bbee
    job-name: farewell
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
  name: farewell
  namespace: shop
  resourceVersion: "18"
  uid: fd87f667-b3af-9d29-02dc-d31a6486bbee
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: fd87f667-b3af-9d29-02dc-d31a6486bbee
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: fd87f667-b3af-9d29-02dc-d31a6486bbee
        batch.kubernetes.io/job-name: farewell
        controller-uid: fd87f667-b3af-9d29-02dc-d31a6486bbee
        job-name: farewell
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
  resourceVersion: "8"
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
  name: logs
  namespace: shop
  resourceVersion: "10"
  uid: 966b5b01-3386-9139-4d48-5ad9b399a038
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
  state: c2FmZWhlbG0tc3RhdGUgMSBzaGEyNTY6Nzc2M2JiY2JjMTZkYTdlMzhjOTMyYTg4NzYzODhlMWU2ZDA3OTY2MzFlZjI3YjQ2ZmVlNWIwNmE1YmYwMGExNAofiwgAAAAAAAT/lJNLT9w8FIb/y1nbfHac2HF2wIdALa24Db2JhRMfzxhyU+KZYTTKf6+cMlJbgUSlrCLn9Xne82QPrWlw7E2FUMC46nog0PVQ7MFUwXctFLBofTsGU9dAoF+ZMZ68GvCi655GIGBCwKYPUHACo2/noIQlGWWcMn7HWDE/R0n2HQgMuPHjnMsJrL2FAoxEzoRlFLWR1CqGVDitqXZausQqlTs5fzl266HCexx+BQCXQKAxrXc4hnl8k2SyULJCW1opHPIUpZKMuypjrBQ6z5jTlVWOC8t4WrGydInOrTVcVEnGmRIuhlqsMSAUP/bw5Ns45FW8dQzYhvuuXjd4WhvfAJnrgwKsCQamBwIz0eXdybkU50qeAYHV3FOxB3bE/usHpIfwPRzavFm3rW+XQGAMZggYL3yrwmmaCDg/jOF/7Otu99bhWLZvN9iGbti9l+QvEaIbBzgCm1jBbMSGw2F5uVRpyZSiOmWMptpKmuWZpFKoTFaOG2sZEKgGNDMXJ2D6vvZxbD5nWl+FWI/F0Q/xNayePy43X7E7/mQvml4+A4Hab+Ik/Eu/a7Y3qr51Dc92y/IxWacwTeRdexr/1PyFru6WUeNX6bSUZVYyToXIJdVcaJraNKeZsboUWhsmcvhHutvPOlVbLy9Pg3rcPeFvdNuTRn7zuru7Hq/Pbk8WzWJxDFPUauvDaoW1nRe5HLp1DwWUJlQrIAdFP3Tli5Cvgzoz4Bbr+Bu/CutsrpyUipbCOKptoilLbEWt4EamuSxLRCAQQg2FZGx6mH4GAAD//1pYYR4+BAAA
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
  resourceVersion: "21"
  uid: 34431bea-cfd3-2dd7-8221-2add831dacd6
type: safehelm/state.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzdSVVVXdmNPQkQrSzJMdTFkNjFGM0lIZWpzT3JoQm9HNW8yaGRZaFRPelp0WWc4VWpWakx5SHNmeSt5Y1RZdGxMeTB3Zy9XZVBUTk45OTg4aE8wUFNZRit3UURLWGFvbU44WkJ3SUxSN3FIQWlaSzRnS0RoWHBUYlNvb0FLTzdlUTVPdXprU2I1NGovOENwZ0FuOVNBS1dSKzlQQmZRaFBBallyMDhyOWg0VEhjbDdLT0RCY1FjV0xrT3VGbEg3cGZSV2FZZ2VsV1JiVmJ2Tkl3NDVlVUIyZXhJRis0S0dOZmVvYmIrZDZvWXptaldYNGI3aHRTWGJzREhJSEJUVkJaWjViMHhQZnRoSXY4M2NySW1KeW80OEtlWHNySUExSzhtR0pWSTdIMXRKelJ0am51TjV0WUVWSFZOYUt4aFRHamZnZ2F3Ukg0NFplRmtMUE1hNGhoS0pZdEtyNEYzN2FNMDdtaWpsYjZyK210ckFuZnk3VjByL08zYlNVMmZOMzFXZUJFM0VtbldGTTMyNExjQ2o2RjBhT1E5ekJxYnVEck5tVUVBYmhwamJQRWRpajVMbkRhZlRiUUdPOXlHZlc4VElrOWxWdTR1eXFzdXEvbGhWZG40MnU0c3ZVRUJIMGlZWHM2cGc0Uk03RmtYdmpXTVRVemdrRW9FQzlpNkozblVVZlhqOEZXQkdtMW0vbmlhS09ncFlHTmQ2amc5d0tsNTZveXpMaHY4eTEyRk1MVmx6cEIvdFZNMTJhdmpzWkd2TzVybktWaFlsMXB2Z3g0SCs4K2lHbit5MFREQmZtQmZtd0xZbGtiZWhvOFVCcGZsQTJIMU9UdWs5dDdPeEVzbk1hVWt3SnRHM2tVVFhyVEdpSWMyT3FkKzRobC9wby81TmZmaHdrRC9hQnhUcnhWOStLbGsraWRobTIwa2ZJaFF3VVJJWEdHeDkraDRBQVAvL0FyZXd6WmNFQUFBPQ==
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798283119"
    modifiedAt: "1798283119"
    name: web
    owner: helm
    status: uninstalling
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
  resourceVersion: "16"
  uid: a6e103d0-e9a6-d70e-3f99-9f96f2d778f6
type: helm.sh/release.v1
