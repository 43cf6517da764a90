# Makes Argo CD's repo server run every helm and kustomize command under whykilled.
# This is a strategic merge patch. List it under `patches` in your kustomization, or try it with:
#   kubectl -n argocd patch deployment argocd-repo-server --patch-file argocd-repo-server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        - name: add-whykilled
          image: whykilled:0.1.0
          # Argo CD kills a command after 90 s, so --stall-after logs what the command is waiting for before then.
          args: [shim, helm, kustomize, --out, /shims/, --guard, --speak, kills, --stall-after, 60s]
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: whykilled, mountPath: /shims}
      containers:
        - name: argocd-repo-server
          # The real programs are in /usr/local/bin, which comes next on PATH.
          volumeMounts:
            - {name: whykilled, mountPath: /usr/local/sbin/helm, subPath: helm, readOnly: true}
            - {name: whykilled, mountPath: /usr/local/sbin/kustomize, subPath: kustomize, readOnly: true}
      volumes:
        - name: whykilled
          emptyDir: {}
