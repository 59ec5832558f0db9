replicaCount: 2
mountedSecrets:
  - {volumeName: tls, secretName: edge-tls, mountPath: /usr/local/etc/ssl}
extraVolumes:
  - name: state
    persistentVolumeClaim: {claimName: edge-state}
extraVolumeMounts:
  - {name: state, mountPath: /var/lib/haproxy}
service:
  type: LoadBalancer
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-scheme: internal
