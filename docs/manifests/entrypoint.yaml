# Wraps the entrypoint of an image that you build. Add whykilled to the image's Dockerfile with:
#   COPY --from=whykilled:0.1.0 /whykilled /bin/whykilled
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
  containers:
    - name: app
      image: example.com/app:1.0
      command: [/bin/whykilled, run, --guard, --state-dir, /state/whykilled, --]
      args: [/app/server]
      resources:
        limits: {memory: 128Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: state, mountPath: /state}
  volumes:
    - name: state
      emptyDir: {}
