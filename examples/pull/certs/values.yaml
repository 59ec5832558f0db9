enabled: true
replicaCount: 1
metrics:
  enabled: false
