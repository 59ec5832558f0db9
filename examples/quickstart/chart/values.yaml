replicaCount: 1
tag: "3.9"
dataClaim: ""
metrics:
  enabled: false
