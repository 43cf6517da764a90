# The same as pulumi-workspace.yaml, for a Stack. Copy `workspaceTemplate` into your own.
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: app
spec:
  stack: organization/app/dev
  projectRepo: https://example.com/app.git
  branch: main
  # The operator merges this into the Workspace that it makes for the Stack.
  workspaceTemplate:
    spec:
      podTemplate:
        spec:
          initContainers:
            - name: add-whykilled
              image: whykilled:0.1.0
              args: [shim, pulumi, --out, /opt/whykilled/shims/, --fit, --guard-stops, descendant, --speak, kills,
                     --state-dir, /opt/whykilled/state]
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
                - {name: whykilled, mountPath: /usr/local/sbin/pulumi, subPath: shims/pulumi, readOnly: true}
          volumes:
            - name: whykilled
              emptyDir: {}
