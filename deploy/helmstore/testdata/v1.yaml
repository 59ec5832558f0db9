---
apiVersion: v1
data:
  state: b3BhcXVl
kind: Secret
metadata:
  labels:
    name: web
    owner: safehelm
  name: safehelm.state.v1.web
type: safehelm/state.v1
---
apiVersion: v1
data:
  release: SDRzSUFBQUFBQUFBLzV5VFFZL1RNQlNFLzBvMFhKMXVrbVU1K01xSkE2ZEZJRUdxNnRWNWFheDFiTXQyVXEycS9IZmtkRnUyV2tDSW5xcW44Zmg3TTg0SmxrYUd4SkgzRU5DMmQ1QW45RHJFdE92WUcvZk1IU1NhcXZsUVZuVlpOVi9xUmxhVnJLcE45Zko3K0E0QlEzODlVTDg1MExIaDlFWjYvenZ2anFNSzJpZnRMQ1ErMlpqSW1FSzUwV2NMQ01SRWFZcVF1QUlJV0pjNGo3NnhVVzVrTEFMSzJWNGY4bjZlWWp5NmtHOGZKcHM0TkJBSVBMbzVFOW5KbUVWZ0pLdDdqZ2tTWlZtMjlsM3g2S2FnV0JaSDN0OGxIcjJoeFBHT05zODBtdGFTMTE4NVJPMnNMT2E2dFUvYWRyTDR1Rjc2bVh4clIwN1VVU0xaMnFMSXVjdUNXdHRhQ0F6T1BVWElIOWMrOGdBQzJRTVNWeE1JZUVyRHViQlhERm0rWXVDRyszK1FzdFhLeERQYmxLSGdBNWY2SEhzR2NER1Y1L3F3ZldrK1REYm5HaE9GeE4yTzByKzhtVXVEZjlUWHQzby9VTXpaUEU1S01YZmM1VktQckE5RGdpd2ZMbTlxNTUzUlN2T0t2dWZlQlM3elVxVUtUT3NqMmdxNEtma3A3WXc3M01oWFhVL2FjSWZ0c2hXWXovRkIxbUt0Sm5wU21TRU9McGVoQmdvcGIzNEpNdisvK2FTdUJxZzN6ZVllNGxVcGtKaWJkZUovVGQ3bnJXWXlVeVk2SWJBM1dsR0VySmRsK1JrQUFQLy9iV3BzZGJBREFBQT0=
kind: Secret
metadata:
  labels:
    createdAt: "1798227857"
    name: web
    owner: helm
    status: deployed
    team: shop
    version: "1"
  name: sh.helm.release.v1.web.v1
type: helm.sh/release.v1
