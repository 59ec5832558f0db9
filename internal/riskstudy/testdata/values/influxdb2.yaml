adminUser:
  password: series-password
  token: series-token
persistence:
  useExisting: true
  name: series
  subPath: v2
service:
  type: LoadBalancer
