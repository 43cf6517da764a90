# Values for Atlantis's Helm chart that run the server under whykilled. The chart adds `server` and its arguments.
command: [/opt/whykilled/whykilled, run, --guard-stops, descendant, --speak, kills, --, docker-entrypoint.sh]
initContainers:
  - name: add-whykilled
    image: whykilled:0.1.0
    args: [copy-self, /opt/whykilled/whykilled]
    securityContext:
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
    volumeMounts:
      - {name: whykilled, mountPath: /opt/whykilled}
extraVolumes:
  - name: whykilled
    emptyDir: {}
extraVolumeMounts:
  - {name: whykilled, mountPath: /opt/whykilled, readOnly: true}
