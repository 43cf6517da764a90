# Adds the sidecar to a Flux controller. This is a strategic merge patch. List it under `patches` in the kustomization
# of flux-system, because Flux reverts changes that are made with kubectl.
# If the sidecar's image cannot be pulled, the controller does not start, so it cannot apply your fix either.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kustomize-controller
  namespace: flux-system
spec:
  template:
    spec:
      shareProcessNamespace: true
      initContainers:
        - name: whykilled
          image: whykilled:0.1.0
          restartPolicy: Always
          args: [watch, --listen, ":9464", --state-dir, /state/whykilled, --log-format, json,
                 --go-metrics, "http://127.0.0.1:8080/metrics", --go-pprof, "http://127.0.0.1:8080/debug/pprof/heap"]
          ports:
            - {name: whykilled, containerPort: 9464}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 32Mi}
          securityContext:
            # These must match the controller's uid and gid.
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: whykilled, mountPath: /state}
      volumes:
        - name: whykilled
          emptyDir: {}
