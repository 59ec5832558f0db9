domain: https://vault.shop.example
resourceType: StatefulSet
storage:
  data:
    name: vault-data
    size: 15Gi
    accessMode: ReadWriteOnce
    class: fast
  attachments:
    name: vault-files
    size: 50Gi
    accessMode: ReadWriteOnce
database:
  type: postgresql
  host: db.shop.example
  username: vault
  password: copper-meadow-owl
  dbName: vault
adminToken:
  value: seven-quiet-bridges
smtp:
  host: smtp.shop.example
  from: vault@shop.example
  existingSecret: vault-smtp
  username:
    existingSecretKey: user
  password:
    existingSecretKey: pass
service:
  type: LoadBalancer
ingress:
  enabled: true
  hostname: vault.shop.example
  tlsSecret: vault-tls
