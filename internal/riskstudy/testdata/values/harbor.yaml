expose:
  type: loadBalancer
  tls:
    certSource: secret
    secret:
      secretName: registry-tls
  loadBalancer:
    IP: 192.0.2.12
externalURL: https://registry.example
harborAdminPassword: admin-password
secretKey: sixteen-chars-ok
persistence:
  persistentVolumeClaim:
    registry:
      existingClaim: images
      subPath: registry
database:
  internal:
    password: database-password
