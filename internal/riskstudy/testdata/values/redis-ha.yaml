replicas: 5
auth: true
redisPassword: brisk-tunnel-moss
sentinel:
  auth: true
  existingSecret: sentinel-login
persistentVolume:
  size: 20Gi
  storageClass: fast
redis:
  tlsPort: 6385
tls:
  secretName: cache-tls
haproxy:
  enabled: true
  replicas: 2
  service:
    type: LoadBalancer
    loadBalancerIP: 192.0.2.34
exporter:
  enabled: true
