# Adds the sidecar to a Crossplane provider's pod. In the Provider, set:
#   spec:
#     runtimeConfigRef: {name: whykilled}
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
          # Crossplane runs a provider as 2000:2000 unless its own securityContext says otherwise.
          securityContext:
            runAsNonRoot: true
            runAsUser: 2000
            runAsGroup: 2000
          initContainers:
            - name: whykilled
              image: whykilled:0.1.0
              restartPolicy: Always
              # Add --guard if the provider starts terraform or a plugin as a child process.
              args: [watch, --listen, ":9464", --state-dir, /state/whykilled, --log-format, json]
              ports:
                - {name: whykilled, containerPort: 9464}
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
            - name: package-runtime
              resources:
                limits: {memory: 1Gi}
          volumes:
            - name: whykilled
              emptyDir: {}
