replicaCount: 2
nextcloud:
  host: files.shop.example
  username: keeper
  password: plum-orchard-lantern
  mail:
    enabled: true
    smtp:
      host: smtp.shop.example
      name: files
      password: heron-paper-kite
internalDatabase:
  enabled: false
externalDatabase:
  enabled: true
  type: postgresql
  host: db.shop.example
  existingSecret:
    enabled: true
    secretName: files-db
persistence:
  enabled: true
  existingClaim: files
  nextcloudData:
    enabled: true
    size: 200Gi
    subPath: users
service:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.31
ingress:
  enabled: true
  tls:
    - secretName: files-tls
      hosts: [files.shop.example]
