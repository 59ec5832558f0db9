image: nginx:1.28
persistence:
  enabled: false
database:
  enabled: false
  bucket: scratch
