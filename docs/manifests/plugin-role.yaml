# All that `kubectl whykilled` uses in a namespace. It does what it can with less, and names what it lacks.
# For `-A`, make it a ClusterRole. To wait for a custom resource, add list and watch on that.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: whykilled-plugin
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  # These tell a DaemonSet's new pods from its old ones.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
