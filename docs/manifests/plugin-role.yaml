# Every RBAC permission that `kubectl whykilled` uses in a namespace.
# With fewer permissions, the plugin reports what it can and names the missing ones.
# For `-A`, make this a ClusterRole. To wait for a custom resource, add list and watch on that resource.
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
  # Needed to distinguish a DaemonSet's new pods from its old pods.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
