name: graph
acceptLicenseAgreement: "yes"
authEnabled: true
neo4jPassword: soft-granite-hare
core:
  numberOfServers: 5
  persistentVolume:
    enabled: true
    size: 50Gi
    subPath: graph
readReplica:
  numberOfServers: 2
