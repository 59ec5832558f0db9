clusterSize: 5
adminUsername: keeper
adminPassword: walnut-river-drum
cookieAuthSecret: amber-field-moth
erlangFlags:
  setcookie: silver-gate-fern
couchdbConfig:
  couchdb:
    uuid: 0123456789abcdef0123456789abcdef
persistentVolume:
  enabled: true
  size: 100Gi
  storageClass: fast
persistentVolumeClaimRetentionPolicy:
  enabled: true
  whenScaled: Delete
service:
  type: LoadBalancer
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-scheme: internal
ingress:
  enabled: true
  hosts: [couch.shop.example]
  tls:
    - secretName: couch-tls
      hosts: [couch.shop.example]
