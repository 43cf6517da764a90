# Makes the Prometheus Operator scrape every whykilled sidecar in the cluster.
# Add the labels that your Prometheus's podMonitorSelector requires.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: whykilled
spec:
  # Pods are selected by the port's name, so they need no label.
  selector: {}
  namespaceSelector: {any: true}
  podMetricsEndpoints:
    - port: whykilled
      # The peak memory metric covers the last two minutes, so keep this at a minute or less.
      interval: 30s
      relabelings:
        # The operator sets `container` to the sidecar's own name. Unless that label is dropped, Prometheus renames
        # the label for the watched container to `exported_container`.
        - {action: labeldrop, regex: container}
        # `workload` stays the same when a pod is replaced. A rule that matches overrides the rules above it.
        - sourceLabels: [__meta_kubernetes_pod_name]
          targetLabel: workload
        - sourceLabels: [__meta_kubernetes_pod_controller_name]
          regex: (.+)
          targetLabel: workload
        # Strip the hash from the name of a Deployment's ReplicaSet, and the timestamp from the name of a CronJob's Job.
        - sourceLabels: [__meta_kubernetes_pod_controller_name, __meta_kubernetes_pod_label_pod_template_hash]
          regex: (.+)-[^-]+;.+
          targetLabel: workload
        - sourceLabels: [__meta_kubernetes_pod_controller_kind, __meta_kubernetes_pod_controller_name]
          regex: Job;(.+)-[0-9]{8}
          targetLabel: workload
        # Crossplane names a Deployment after the package's revision, which changes with each upgrade.
        - sourceLabels: [__meta_kubernetes_pod_label_pkg_crossplane_io_provider]
          regex: (.+)
          targetLabel: workload
        - sourceLabels: [__meta_kubernetes_pod_label_pkg_crossplane_io_function]
          regex: (.+)
          targetLabel: workload
