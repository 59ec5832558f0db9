architecture: replication
auth:
  existingSecret: accounts-db
primary:
  persistence:
    subPath: data
secondary:
  replicaCount: 2
  service:
    type: LoadBalancer
extraDeploy:
  - apiVersion: v1
    kind: Secret
    metadata: {name: accounts-db}
    stringData: {mariadb-root-password: first-example, mariadb-password: second-example, mariadb-replication-password: third-example}
