replicaCount: 1
tag: "3.9"
metrics:
  enabled: false
