# Adds the sidecar to a Crossplane provider's pod. In the Provider, set:
#   spec:
#     runtimeConfigRef: {name: whykilled}
# If you name this config `default`, it applies to every provider and function that refers to no other config.
#
# The sidecar starts first, so the provider does not start if the sidecar's image cannot be pulled.
# Crossplane replaces this pod's imagePullSecrets with the Provider's spec.packagePullSecrets, so put secrets there.
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata:
  name: whykilled
spec:
  deploymentTemplate:
    spec:
      selector: {}
      template:
        spec:
          shareProcessNamespace: true
          # Crossplane runs package-runtime as 2000:2000 unless that container has a securityContext of its own.
          securityContext:
            runAsNonRoot: true
            runAsUser: 2000
            runAsGroup: 2000
          initContainers:
            - name: whykilled
              image: whykilled:0.1.0
              restartPolicy: Always
              # Add --guard if the provider starts terraform or a plugin as a child process.
              args: [watch, --listen, ":9464", --state-dir, /state/whykilled, --log-format, json,
                     --go-metrics, "http://127.0.0.1:8080/metrics"]
              ports:
                - {name: whykilled, containerPort: 9464}
              resources:
                requests: {cpu: 10m, memory: 32Mi}
                limits: {memory: 32Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              volumeMounts:
                - {name: whykilled, mountPath: /state}
          containers:
            # No memory limit, as in Crossplane's default. Some providers need as much as 12 GB.
            # If your provider already has `resources`, copy them here. To choose values, see docs/fleet.md.
            - name: package-runtime
          volumes:
            - name: whykilled
              emptyDir: {}
