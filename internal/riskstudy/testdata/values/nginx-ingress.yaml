controller:
  replicaCount: 2
  service:
    loadBalancerIP: 192.0.2.11
    customPorts:
      - {name: pg, port: 5432, targetPort: 5432}
  serviceAccount:
    imagePullSecretName: registry
