architecture: replicaset
replicaCount: 3
auth:
  rootPassword: root-password
  replicaSetKey: replicasetkey123
persistentVolumeClaimRetentionPolicy:
  enabled: true
  whenScaled: Delete
hidden:
  enabled: true
