---
apiVersion: v1
data:
  key: "2"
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
  resourceVersion: "17"
  uid: 38092730-b763-366f-c84c-9b4a79a28bb1
---
apiVersion: v1
data:
  key: "2"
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
  name: only2
  namespace: shop
  resourceVersion: "18"
  uid: db8449d2-5911-afe3-8685-037e45f39459
---
apiVersion: v1
data:
  key: "2"
kind: ConfigMap
metadata:
  annotations:
    helm.sh/hook: pre-upgrade,pre-rollback
    safehelm/hook-of: shop/web
    safehelm/hook-run: TXAMJCG2NK/0.0/pre-upgrade#1
  creationTimestamp: "2025-01-01T00:00:00Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:key: {}
      f:metadata:
        f:annotations:
          .: {}
          f:helm.sh/hook: {}
          f:safehelm/hook-of: {}
          f:safehelm/hook-run: {}
    manager: helm
    operation: Update
    time: "2025-01-01T00:00:00Z"
  name: hook
  namespace: shop
  resourceVersion: "15"
  uid: 48bf524d-962c-1d4f-b34a-b19d6c581c56
---
apiVersion: v1
data:
  password: ZXhhbXBsZTI=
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
  resourceVersion: "16"
  uid: 43c7c917-f829-781a-2a84-83465808f947
type: Opaque
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzZ4VFFXdmNQQkQ5SytKOVYrM0czbzlTMExXOTlOQlRTZzZ0UTVqWXM3RlplU1Ewc3RNbDdIOHZzclBidEZBV1NzRUhlWmluOTk2ODBRdmFubEtHZThISW1UcktWTTVDSThQaG1SOWhNWFBTSVFnYzZtMjFyV0JCY2JpN0ZPZmRVb2wzbDhwN25DeG04aE1ybkV6ZW55ejZFQTRLOSszbGZIY3B3T0l3U0FlSEQwSDJ3OU5uaXJDSWxQdVYvQ2J6R0QxbDFwdXErbjk3cE5IRFlpUVo5cXdaN28wUVorYTZrYUxmTldMTWdZL09OS2diTkZJb25Ma3dOSEoydW5TU1NNaVVoeUM2L0J2VHN4KzMydDhVaGM3RXhKc3BQaVhxMkpaekN0NC9VbnNvTEdWTXpwUStXUERNa290RmxMWlhTTEdUK0FMQ3ZZVW56UTlwa2pKbnpaUXlkdzlVek1DaURXUDAvTFlTZTlJU0JVNm5lNHRCOXFIZ09sNjY0QXFvWTIzVEVJc0ZPSHdTemVTOU9WOEZpLzJRTkQ5MEhIMDRjZ0h0cXQyN1RWVnZxdnBMVmJubCs0cFhaZGZiTkZPZUZBNDZSVTdLSFhjbDhEZXhiRGFiUnY0enQyRktMVHZ6ekw4bXVWdVNiT1RuR3EzcHJVSGRjcHM0LzViU091a0RIN1VSeldtUXA0K1Uxd0FqcVQ2SDFEbkQzNm1NcjI3a2lvRHFEd0wrWW4xV1lYU1ZzdjdYbEVIOHNXNEU5dnlnMXNkYTlHaWt0dXlNOWlIQ1l1YWtReEM0K3ZRakFBRC8vMC9qYkFIdkF3QUE=
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798515724"
    modifiedAt: "1798515724"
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
  resourceVersion: "23"
  uid: a6e103d0-e9a6-d70e-3f99-9f96f2d778f6
type: helm.sh/release.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzZ4VFFZdmJQQkQ5SytKOVZ6bnIrS01VZEcydlBXMjdoOVpMbUxVbnNZazhFcExzTkFULzl5SzdTYnVGSlZBS1BzakRHNzMzNW8wdWFEb0tDZWFDZ1JPMWxDaWZoUWFHd1lsZm9ERnhpTDBUR0d3MzVhYUVCdm4rNlZhY3FxWGluMjZWOTVnMUpySWpSeGdaclowMU91ZU9FZWJiNVhwM0xrRGoyRXNMZ3c5Tzl2M2hFM2xvZUVyZFN2NlFlUENXRXNlSHN2eC9jNmJCUW1NZzZmY2NFOHh2UW95YXRyVmsvYVlXcFk1OE5xcEdWYU9XVEdIVWphR1dxOU1GU1NJdVVlcWR4T1ZmcVk3dHNJbmRRMVpvbEE5Y2pQNFFxR1dkejhGWiswTE5NYlBrTVJtVmNkRGdpU1ZsaThpd255M1pUdUJiRTU0MUxNVzBDNlBrT2NkRUlYRzdvMnltS3F0M1Jia3R5dTNuc2pUTDl4VWFqUnU4NVhzbzMxSE1rVDJPVGNQY2NvdDVmdGJvWmU4eVVjdkxGVENBUnN1eENiM1BubUh3WlRXbnJqelEyUGNocGwzTDNyb3o1NlkzcEMxVzdzTmlvalJHR055Zzg2c1VpNktvNVQvMTZNYlFzRkVuZmgxOHRRUmZ5Nit0VzhOZWMzM2tKbkQ2STlRMW1DT2ZZeTB4aFY0T0h5bXRlWHVLOGVSQ2F4Ui9wenpacXBZN0FzbzNCUHpGdHEzQzZDN2w5bDlUT3JIbnFoYm82L3RiMzNiV0V6MDFlWFZpNXp3MEpnNnhkd0pUelQ4Q0FBRC8vL2phOUpRZUJBQUE=
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798515724"
    modifiedAt: "1798515724"
    name: web
    owner: helm
    safehelm/receipt: 2-input.bfb7601ccd42e2bbe8a5a297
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
          f:safehelm/receipt: {}
          f:status: {}
          f:version: {}
      f:type: {}
    manager: safehelm
    operation: Update
    time: "2025-01-01T00:00:00Z"
  name: sh.helm.release.v1.web.v2
  namespace: shop
  resourceVersion: "22"
  uid: 93ee9923-c589-14a6-8a16-966e580ea311
type: helm.sh/release.v1
---
apiVersion: v1
data:
  state: c2FmZWhlbG0tc3RhdGUgMSBzaGEyNTY6Y2IyZWZjZWY2OWU3NmU2OTc1ZjQ0YWRkMjllOGNiNDllYWY2Y2QxOGRiMDlhNjYxNGU2NWE5NDhlZDI2MjZhZgofiwgAAAAAAAT/rFRfb9s2EP8u9ywuIilSpN6CJMvarukSd02XIQ8UeYxV2xJD0k49w999oNOlwdAO2xBAD4RA3v3+3P12MJoVpmAsQgdpPgWoIGHOw3iXoNsBfrbLdRqmMUH3+w6CyfNygqMU0B5FDMvBmgS3+9sKwrQc7La8mk9LdzWkRYIOLqYRYb+vIE8LHA9FI44OI3TAYF/a3a9xLABYBQ6XwwYjugMcw4TsBNXCS8qdsbWgSGmvXM9bb6VwrvWKIquZ1Zo21lvp2r7tVeMlZVrV3rkeKphCQWVsHqYROvg13EXjECoIc5MK81MMy2mLDiowOeMqZOhoBWk44AJWM0FqSmr6vq67w3cDFUTcDEUbKMjXQ8GsOaLWjBMrlCa0MZIoQyXRUqJQNRpOKZSXaVpHix8wPhYAxqCClRkHjyl/JS+9bW3rGTVCeFlL9IxRbnWNtkfjBNPccG+VUorxmtIWey2l1tSypueNhdLLTtEVRVkFB5DvPx6/fX1yzi7eQAXDGNb5a8MXUNvOTXxWsaklMkd9773nlClnrPWMN4YLr7Rjohfoa2tarZC20jfSc8G08r1yrRXFpvk0lVnaQf1DfRQikvUXB7vdk4WztbWIhWcFKZuYC+PvOWenVVjiP1wpAxvieixFclzjvoK7aXIHp8vh1YurVqqevLhyfogpP033d/UYxg2OeYpbKFu+GEYHHczQRsxQfSsjSmxABwvcJqhg8zTGmzLdj6vQcNtaTVviFdOkVdQQZlRDFG+kULXyummhAhvRHIygFZgQlkORnB1qusHmYrHDNDxGArWfxXi2zWfp8v7m08ey2yUvoAMa3/0RVqvFeXN2LPIbF+fSq2Lj7i86J9Poh7u3pkRcgf+31Cu/oAMDh9ZftvIZHa5qzVpek76VnHApPbGqsUT3jWm1YarvKfxHOuTBnF69+nF7Kn7rf8nkZ6ie6KTL8ebh2syO1esPfbg/v765mv4HnWlcbkuyfNMh16um0Y4RoSklxiMnSipBat5iIzzXjdDwjBL7Fw7NxsXm+HK5wHbW34dPzylt1dW1E/O0cOThfLXx4d3FT7Df3+7/DAAA//+BeRUZhgYAAA==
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
  resourceVersion: "24"
  uid: 34431bea-cfd3-2dd7-8221-2add831dacd6
type: safehelm/state.v1
