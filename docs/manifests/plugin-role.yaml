# The least that `kubectl whykilled` needs in a namespace. Leave out the kinds that you do not wait for.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: whykilled-plugin
rules:
  # `pod` needs get; `wait` needs list and watch.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # Without these two it still answers, and lists what it could not read.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # For `wait`. ReplicaSets go with Deployments, and ControllerRevisions with DaemonSets.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
