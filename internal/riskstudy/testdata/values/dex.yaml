configSecret:
  create: false
  name: identity-config
env:
  DB_PASSWORD: database-password
envFrom:
  - secretRef: {name: connectors}
volumes:
  - name: data
    persistentVolumeClaim: {claimName: identities}
volumeMounts:
  - {name: data, mountPath: /var/dex}
ingress:
  enabled: true
