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
---
# An operator's kind that a chart needs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.postgresql.cnpg.io}
spec:
  group: postgresql.cnpg.io
  scope: Namespaced
  names: {kind: Cluster, plural: clusters}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
# An operator's kind that a chart needs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scheduledbackups.postgresql.cnpg.io}
spec:
  group: postgresql.cnpg.io
  scope: Namespaced
  names: {kind: ScheduledBackup, plural: scheduledbackups}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
