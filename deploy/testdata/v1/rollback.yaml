# What version 1 had stored in the middle of the rollback of a failed upgrade. Never edit this file.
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
  name: new
  namespace: shop
  resourceVersion: "16"
  uid: 2c445a31-6c42-129b-8506-e924319700b6
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: shop
  creationTimestamp: "2025-01-01T00:00:00Z"
  generation: 3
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
        f:conditions: {}
        f:observedGeneration: {}
        f:replicas: {}
        f:unavailableReplicas: {}
        f:updatedReplicas: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: "2025-01-01T00:00:00Z"
  name: web
  namespace: shop
  resourceVersion: "25"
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
      - image: good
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
  conditions:
  - lastTransitionTime: "2025-01-01T00:00:00Z"
    lastUpdateTime: "2025-01-01T00:00:00Z"
    reason: MinimumReplicasUnavailable
    status: "False"
    type: Available
  - lastTransitionTime: "2025-01-01T00:00:00Z"
    lastUpdateTime: "2025-01-01T00:00:00Z"
    reason: ReplicaSetUpdated
    status: "True"
    type: Progressing
  observedGeneration: 3
  replicas: 1
  unavailableReplicas: 1
  updatedReplicas: 1
---
apiVersion: v1
data:
  state: c2FmZWhlbG0tc3RhdGUgMSBzaGEyNTY6OTA2OWIwZjc2ZTMwYjE3NDlkZTJiYTk2N2E0ZDQ2NDJlMTcyNDAxYWM3Y2JjNmRiNTYxZjFlNzM1NjYwMjliZQofiwgAAAAAAAT/rJNPj9s2EMW/ymLOVEtS/KtbkaBpDg0WQZNsW/QwIkcKsbKoSJRdw/B3L+jtJm2Q3gr4YAxHnPeGv3eBGQ+0LRgIOtg+5gUYbFRKmscNugsseUrhDN0FIg24T6UW8/wjpmlf6zdv8zT1GB7her0yyEs9x1BSnqH7cshg+Yhb7f+AqV4ODLAUOiwFOsFgS/NNgeRSN1w0XPzCeXf7fad/q817yQcsKUBX1p0YrHRM221Ky2BPEToIwevWOWy4aUUjyOhGaxsaTlJqZwShdcBgpS3va6D3tD5dALIFBgec00Bbue0BpTadaHUbDA9iMNFZ552SgQepzaB7Z72QvUfdiz5q6tFYFQePgxAxOCetQQ8MUoQOfrp/o1+8ev+rfAcM0rzs5csM7a3izjutlPUelWlbDH2QwxC0IZS6D0p6J8i2Wg4+EgUXlTEiclSDRGBQcB2pQF3jgGmi+Hr+1wgeldEyeiOMw966EE1rBmsJh0H2WnJnJfVoWul8wBYH7aqP2HovOAUJDALut8d7ScuUzweay11l5fsT9d3d/ZrHlbbtLhLGKc10R38GokgRrgzGnCNUbWPOXyv7H8wPad3KkyyqDHwDoIpPmo80l7yeofv9Ao9prr0v8jyk8WeszH8jBrUEHcx0AgbHz7AcBTwDJ4NSGlvRmKBkI6TvG6e5achL1QpvOe8NMNgKzjHNI3QQ17wsFGse1vwEME7PSIeVsFQXkgEuy5Ru/6/sAuOa9wW6Wt2APet/sl1fA9hN7Vc5/tvAifr/MuB7blHK2HjldEM2qEZp6RvrRFAyStfySthnYeIfwtrbUmIKpUY+0pbWqhe2N/zYHM3p9MNb+6k/1xRM6Vg3KYaH8/2Dev2g93f21Yfx8eUr+Qmu1z+ufwUAAP//ZEfQm4cEAAA=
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
  resourceVersion: "26"
  uid: 34431bea-cfd3-2dd7-8221-2add831dacd6
type: safehelm/state.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzR4U3dZb2JNUXo5RmFGZVBZa25VQW8rOTFMb3JXVVBaYUFvSG1WamFzdkdjbVpabHZ4NzhTU2JaVzRyZkRCUDBudFBRbS9vejFRYnVqZE0zR2ltUnYwdmxCZ2R2dkFSRFM1Y05XUkJoK1BPN2l3YXBCS2VIdUJ5V0pIeTlFQys0ZFhnUXZIQ2lrNHVNVjROQmpubHpqeHo1TVl6T2tTRE02dXZvYlFiK3cvUlJqR0N6Nm4wSWpSNENsWGIzNWxMeks5cjA4RWV2ZzUySE96NDIxcTN2ajlvTU5LbnlyUlJ1eWc2ZkRCZURTYVNjR0p0NkhBWWhrbSt3Szk4cVo0ZHZQQngzemlWU0kxMWI2M2R2VktLazN5TTc0QkswZjB5VHZJdnlPemcrMm8xc2JSSjNoZnFKZ0hvRzEwWko5SENmc1VxbHhnOHFZT3hseWhIOWkzWE5RZVFxUG56VHpweTFEc0NYZTFPQXZEdTdKN2NxUFdJMjladE04RERSUStmcFZFUXJoOVNBNFJFeit6Z09lZTUyN3ZGYlE0cVpSSTAyenZwS1MzaysrWG9PUmMwdUhEVmtBWGRlUDBmQUFELy8zQ2p5K0JxQWdBQQ==
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798283119"
    modifiedAt: "1798283119"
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
  resourceVersion: "11"
  uid: a6e103d0-e9a6-d70e-3f99-9f96f2d778f6
type: helm.sh/release.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzRTU3o0cmJNQkRHWDJXWVh1MUVEaXdGWGR0akM0VzJleWlDTXBZbVdiSHlTRWhLM0xEazNZdnNiSmJBd2dvZjdQbWozL2liN3dYdEUrV0srZ1VucnVTb1Vuc1htaGcxemp4aWh5Zk94VWRCamNOR2JSUjJTTWsvM29LbjNSSkpqN2ZJWjd4MGVLSnc1SUphamlGY092U3lqKzFteDRFck85U0lIVG91TnZ0VTE5dC9wME1teDdBbkg5aHArTW9weFBQRVVxRTh4YlNkZWRUd0k4ZEQ1bExBTWJuZ2hZSC9XV2JIRGp2YysxenFYOGV0YjJIczFPNmhWME92aGw5SzZlWDVneDBHS3ZXRHNzM3VvVldXU3ZWWVVPTTZWUHV4aWNUdnVWVFUyUGU5a1Uvd014NnpaUTB6ajl2S1V3cFV1V3lWR2pabm1vSVJ1c21sNFRRWWFTcHJJd0RQZk5aZ2NEQm81Tm1MMC9BbHl0NGZ2bE15TWwzM3NWUzJoV2dRbm8xOEFGWHZRQ21sc20za0ZmSW03THVVbVVjakpiRmR5SmxUOEphS2hxR05YRGl3clRFdk9ZQ0pxbjM2UmlPSGNvMUFveTFhdFBKWE9hN0pWNDlkUHdIQ2ZldDlNOEJ0aW5ac2xFcGVPTCtoZXZBVEhWakRTSzdoMXJPS1JTa1p3ZTdleXkxVkV0bm03bVlxN1BERXVmZ29xSGVYL3dFQUFQLy9pbHNsR0E0REFBQT0=
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798283119"
    modifiedAt: "1798283119"
    name: web
    owner: helm
    status: failed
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
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzRSU1RZc2JNUXo5SytiMTZrbWNsS1hnYzQ4OXRhV0haYUFvSGlVeDY1R041V1JabHZ6MzR0bHBTazdWeWRiSDA5T1QzaUUwTXp4ZStRQ0xLTWNNLzQ1anJOcCtUMXhTZnVNSkhudTNmeHJjYm5DN244NTU1N3h6ejdCSXBPMC9hWnVuWjFoTW5MaHhSMW8rR21vc0xXYUJ4L2VjMG9IQ2k0bGlTczJueXFxdzBFYnRvdkFvTEZPVTAxRFhQTndzWnBKNFpHM3dHSVpobEUvbVI3N1V3TjY4OG1IYmVDNkpHdXZXT2JkNW96bU5RaVgrNHFveGl6ZFVpbTZ2dTFGZW9remVmT1UrNXN6U1JwbTUwVVNOL0NqR2RHa1d4RkcwY0ZoOGxVdUtnZFNiWFU5UlRoeGFya3ZNbUpsYU9IK2pBeWRkUGFaM1cwR01hU3V6TmZqUXJWdDZMSDBzTnViT29sdkkwaWdLMTMrdEJoTm5PckUzcDV5blR1L0RQdWFnVWthQnhaVVhHZUEvMjJYNVdpajBDOUJ6THJBSVo2cXQzOEJmY3YzZEVlNUhjZ2ZBYnVNMkRoWjBGeGNlMS8zaUthdmM4UGpTVjNhbGRHR0ZsMHRLdDl1ZkFBQUEvLytaVS9sM2VBSUFBQT09
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798283119"
    name: web
    owner: helm
    status: pending-rollback
    version: "3"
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
  name: sh.helm.release.v1.web.v3
  namespace: shop
  resourceVersion: "23"
  uid: cc95388a-0631-1e65-557c-0e225861ea78
type: helm.sh/release.v1
