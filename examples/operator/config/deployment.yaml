# One shard. For another, copy this under a new name and label, and add -shard.
apiVersion: apps/v1
kind: Deployment
metadata: {name: safehelm-operator, namespace: safehelm-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: safehelm-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: safehelm-operator}
    spec:
      serviceAccountName: safehelm-operator
      containers:
        - name: operator
          image: registry.example/safehelm-operator # build and push your own
          args: ["-metrics-address=:8080", "-probe-address=:8081"]
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
