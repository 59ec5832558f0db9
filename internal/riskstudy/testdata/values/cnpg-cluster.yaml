fullnameOverride: orders
cluster:
  walStorage:
    enabled: true
backups:
  enabled: true
  s3:
    region: eu-west-1
    bucket: backups
    accessKey: backup-access-key
    secretKey: backup-secret-key
