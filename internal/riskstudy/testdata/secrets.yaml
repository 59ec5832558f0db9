# The Secrets that production values name, and that a chart insists on finding at an upgrade.
apiVersion: v1
kind: Secret
metadata: {name: orders-db, namespace: shop}
stringData: {postgres-password: first-example, password: second-example, replication-password: third-example}
---
apiVersion: v1
kind: Secret
metadata: {name: broker-password, namespace: shop}
stringData: {rabbitmq-password: fourth-example}
