# Adds the sidecar to a Deployment. Native sidecars need Kubernetes 1.29 or later.
# The sidecar starts first, so the app does not start if the sidecar's image cannot be pulled.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      shareProcessNamespace: true
      # The sidecar needs the uid and the gid that the watched container runs as.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: whykilled
          image: whykilled:0.1.0
          restartPolicy: Always
          args: [watch, --listen, ":9464", --state-dir, /state/whykilled, --log-format, json]
          ports:
            - {name: whykilled, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: whykilled}
            periodSeconds: 30
            timeoutSeconds: 5
          # No CPU limit: a throttled sidecar may read the OOM counters too late, after the container is gone.
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: whykilled, mountPath: /state}
      containers:
        - name: app
          image: example.com/app:1.0
          resources:
            limits: {memory: 128Mi}
      volumes:
        - name: whykilled
          emptyDir: {}
