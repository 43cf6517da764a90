# A Prometheus rule file. For the Prometheus Operator, put `groups:` under the `spec:` of a PrometheusRule.
# Scrape with honor_labels, or `container` becomes the sidecar's name and ours `exported_container`.
groups:
  - name: whykilled
    rules:
      - alert: WhykilledOutOfMemory
        expr: increase(whykilled_exits_total{cause=~"oom_kill|memory_guard"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A process in {{ $labels.container }} was ended for memory ({{ $labels.cause }})"
          description: "The sidecar's log and /reports name the process, the limit and what to change."
      - alert: WhykilledCrash
        expr: increase(whykilled_exits_total{cause=~"crash|seccomp"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A process in {{ $labels.container }} crashed ({{ $labels.cause }})"
      - alert: WhykilledNearMemoryLimit
        expr: whykilled_memory_peak_bytes / whykilled_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.container }} peaks at {{ $value | humanizePercentage }} of its memory limit"
      - alert: WhykilledWarning
        expr: increase(whykilled_warnings_total{code!="near_limit"}[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "whykilled warns of {{ $labels.code }} in {{ $labels.container }}"
      - alert: WhykilledMisconfigured
        expr: whykilled_misconfigured == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "whykilled cannot see all of {{ $labels.container }} ({{ $labels.reason }})"
          description: "The sidecar's log says which line of the pod's spec to change."
