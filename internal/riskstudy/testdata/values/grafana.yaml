fullnameOverride: dashboards
admin:
  existingSecret: dashboards-admin
  passwordKey: password
persistence:
  enabled: true
  subPath: grafana
envValueFrom:
  GF_DATABASE_PASSWORD:
    secretKeyRef: {name: dashboards-admin, key: database}
env:
  GF_SECURITY_SECRET_KEY: signing-key-value
extraVolumeMounts:
  - {name: reports, mountPath: /reports}
extraVolumes:
  - {name: reports, existingClaim: reports}
service:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.16
ingress:
  enabled: true
  hosts: [dashboards.example]
