config:
  cluster:
    enabled: true
  jetstream:
    enabled: true
  nats:
    tls:
      enabled: true
      secretName: stream-tls
service:
  merge:
    spec:
      type: LoadBalancer
