server:
  workers: 3
  config:
    authenticationType: PASSWORD
auth:
  passwordAuthSecret: query-users
envFrom:
  - secretRef: {name: warehouse}
service:
  type: LoadBalancer
