# Runs each `pulumi` command of a Workspace under whykilled. That covers pip, npm and the providers too.
# Copy `podTemplate` into your own Workspace. For a Stack, see pulumi-stack.yaml.
apiVersion: auto.pulumi.com/v1alpha1
kind: Workspace
metadata:
  name: app
spec:
  git:
    url: https://example.com/app.git
    ref: main
  # The operator merges this into the pod that it creates, matching containers by name.
  podTemplate:
    spec:
      initContainers:
        - name: add-whykilled
          image: whykilled:0.1.0
          args: [shim, pulumi, --out, /opt/whykilled/shims/, --fit, --guard-stops, descendant, --speak, kills,
                 --state-dir, /opt/whykilled/state]
          # The operator's `restricted` profile is not applied to a container that is added here.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: whykilled, mountPath: /opt/whykilled}
      containers:
        - name: pulumi
          volumeMounts:
            - {name: whykilled, mountPath: /opt/whykilled}
            # In the pulumi/pulumi image, this comes before /usr/bin on PATH. For other images, see docs/operators.md.
            - {name: whykilled, mountPath: /usr/local/sbin/pulumi, subPath: shims/pulumi, readOnly: true}
      volumes:
        - name: whykilled
          emptyDir: {}
