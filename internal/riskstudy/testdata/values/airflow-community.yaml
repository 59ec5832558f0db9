airflow:
  fernetKey: c2VjcmV0LWZlcm5ldC1rZXktZm9yLXRlc3RzLTEyMzQ=
  webserverSecretKey: webserver-secret
logs:
  persistence:
    enabled: true
    existingClaim: task-logs
web:
  service:
    type: LoadBalancer
postgresql:
  existingSecret: airflow-db
redis:
  password: redis-password
  master:
    persistence:
      enabled: true
scheduler:
  logCleanup:
    enabled: false
workers:
  logCleanup:
    enabled: false
