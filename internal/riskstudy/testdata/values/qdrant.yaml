replicaCount: 3
apiKey: vector-api-key
service:
  type: LoadBalancer
snapshotPersistence:
  enabled: true
