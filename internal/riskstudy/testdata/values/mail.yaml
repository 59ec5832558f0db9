replicaCount: 2
secret:
  RELAYHOST_PASSWORD: damp-violet-crane
existingSecret: mail-keys
certs:
  create: true
  existingSecret: mail-tls
persistence:
  existingClaim: queue
service:
  type: LoadBalancer
  port: 25
  spec:
    loadBalancerIP: 192.0.2.42
extraVolumes:
  - name: dkim
    secret:
      secretName: dkim-keys
extraVolumeMounts:
  - name: dkim
    mountPath: /etc/opendkim/keys
