injector:
  enabled: false
server:
  ha:
    enabled: true
    raft:
      enabled: true
  auditStorage:
    enabled: true
  extraSecretEnvironmentVars:
    - {envName: AWS_SECRET_ACCESS_KEY, secretName: unseal, secretKey: key}
ui:
  enabled: true
  serviceType: LoadBalancer
