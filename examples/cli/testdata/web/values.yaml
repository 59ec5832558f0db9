enabled: true
workload: true
replicaCount: 1
tag: v1
port: 80
password: first-password
metrics:
  enabled: false
hook: ""
config: {}
