# What version 1 had stored when it crashed just after it had created a first record. Never edit this file.
---
apiVersion: v1
data:
  state: c2FmZWhlbG0tc3RhdGUgMSBzaGEyNTY6MGQ5MDQ5Nzc4MTdlYWFlOWEwNjRhZWJmMjdkNTIyMGMxZjZkMDU4NzcxZDA3NTY1M2ZmYzAyYjk0NjMxMDQ1OAofiwgAAAAAAAT/rFPLbus2EP0VYtZ0Qsp6mbv2pr03QJEGfdjNrbOgqGHMWiIJknIcBP73gnIeTR+7zkbQkDznzMyZZ7ByxOilQhAQd84DhcGpPYhn2LmhxwAC7orfirL+8vl2/W35dXP36/rT5se767vmywYo4NGbgBEEFKyoFowvGP+FMcG4YOwrnChYPKaM9y9UzucDqZJxFgRc25jkMAAFv5MxS7oN6GUw9gEoyJRw9AkEpxCNnSUX7AMnE5mTQsCDiTMmpzBKazTGNFcoi6oWJavqsm3bplnxpS7LQq2WlepqlHVXal0pLKuqalreNgUWTcHKru5XqlVL3ZVat0DB9CDgu5ubz9/fbNZXPwAFY/2U3jl03/G6qzTvZMM0K8pGVxVyzeuWKV4rratVUVQr7JZ61chlie2qq2UhpW64YgwoqNBHEL8/Q8LRDzLlhjxid6lCHy8fTf+AKV48yTE3bP4IkN6sMeTSBZHe4DGhzX/xYt/GC+MuD3xr98b2gnyaYnLjTxjdFBReoTbW5Dls7YhJ9jJJsbWE5KkJ8sqWLXKBRzn6Abc2elTzpYfgJi/Ix9Pz2zhfIORMuplVZ1xC/DAFObxh52RUzqMgN6+m7HPycC7oDLR4EZTrIISQqHY4npXmcB7tN7fX6+XPH/OE+OA8hmTeBJ3jrYT3SE9Zg+v+QPWi9DWOi/3UYbCYMC58wIjhgIvJ7q17tAttcOijIClMuJ3F5fgn2vyqF3+5F5ML8gFfU3C6pzBZtUO1x352wNzg2Vzurf9AITcVBJy7ChTysP62zTmVjQGn+xMFbUJMV+gH95SR/2t/jD2gTS48/V/kFF6mCAIOPC94cOcVlQOIFCbMdkeZsAfBT/en058BAAD//9UvaqSbBAAA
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
  resourceVersion: "5"
  uid: 34431bea-cfd3-2dd7-8221-2add831dacd6
type: safehelm/state.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFFLzR5UTBZcmJNQkJGZjBYY3ZzcU9IQ2lGK1lNK3Q3UlFER1hXbWlTaThraDRaRytYNEg4dlRwYzg3OXN3WEE3M25qdVVad0hoVlY3Z2tmUlNRSGRjMG1MdGQ1U2F5NXRFRU03aC9Ma0xReGVHN3lGUUNCVENMM2hrdHZhQldKUXNUUTRPUEtMWXRLVGFVbEVRdnFvMXp0a2xkWFVwMTBYTTRHR04yMm9nVk5HWTlOcWwvekhzSGpOcnVvZzFFTHF1Ry9XVCsxYldaUkp5ci9KeWFqTFh6RTNzRkVMbzMzak9vM0pOUDJTeFZKU2MzVXJ0NVMvUE5jdHBHMGI5a3pTUys1bmlWZHFvc3pTTzNKaEdkZTVRUTQ1SHRTb1R1ZnMrS2p3MmVhQkFnMy9JczhyVFlkQnVwY0pqdXZIU0RvZnpPK3E0RDlKVDhoT0FvUTk5Z0FjL0M0S3duUitmK2w0WmhDL0g3STN6S2diU05lZDkveGNBQVAvL2tjRlBScmdCQUFBPQ==
kind: Secret
metadata:
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    createdAt: "1798283119"
    name: web
    owner: helm
    status: pending-install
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
  resourceVersion: "6"
  uid: a6e103d0-e9a6-d70e-3f99-9f96f2d778f6
type: helm.sh/release.v1
