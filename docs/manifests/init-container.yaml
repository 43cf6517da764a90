# Adds whykilled to an image that you do not build. Neither image needs a shell.
# `command` replaces the image's entrypoint, so repeat that entrypoint in `args`.
apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  restartPolicy: OnFailure
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: add-whykilled
      image: whykilled:0.1.0
      args: [copy-self, /tools/whykilled]
      securityContext: &restricted
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tools, mountPath: /tools}
  containers:
    - name: app
      image: example.com/app:1.0
      command: [/tools/whykilled, run, --guard, --state-dir, /tools/state, --]
      args: [/app/server]
      resources:
        limits: {memory: 128Mi}
      securityContext: *restricted
      volumeMounts:
        - {name: tools, mountPath: /tools}
  volumes:
    - name: tools
      emptyDir: {}
