clusterName: search
nodeGroup: data
extraEnvs:
  - name: OPENSEARCH_INITIAL_ADMIN_PASSWORD
    valueFrom:
      secretKeyRef: {name: search-admin, key: password}
service:
  type: LoadBalancer
ingress:
  enabled: true
  hosts:
    - search.example
