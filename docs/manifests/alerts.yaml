# A Prometheus rule file. docs/fleet.md shows how to load it, and podmonitor.yaml sets the labels that it uses.
#
# If a process is killed before its pod's first scrape, the counter starts at 1 and increase() sees no change.
# Each rule that uses increase() therefore has a second half, after `or`, which matches a new series that is above 0.
groups:
  - name: whykilled
    rules:
      - alert: WhykilledOutOfMemory
        expr: |
          increase(whykilled_exits_total{cause=~"oom_kill|memory_guard"}[15m]) > 0
          or (
            max_over_time(whykilled_exits_total{cause=~"oom_kill|memory_guard"}[15m]) > 0
            unless last_over_time(whykilled_exits_total{cause=~"oom_kill|memory_guard"}[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pod }}{{ $labels.namespace }}/{{ . }}: {{ end }}a process in
            {{ $labels.container }} was ended for memory ({{ $labels.cause }})
          description: &log >-
            The sidecar's log has the report{{ with $labels.pod }}:
            kubectl logs -n {{ $labels.namespace }} {{ . }} -c whykilled | whykilled explain -{{ end }}
      - alert: WhykilledCrash
        expr: |
          increase(whykilled_exits_total{cause=~"crash|seccomp"}[15m]) > 0
          or (
            max_over_time(whykilled_exits_total{cause=~"crash|seccomp"}[15m]) > 0
            unless last_over_time(whykilled_exits_total{cause=~"crash|seccomp"}[1d] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pod }}{{ $labels.namespace }}/{{ . }}: {{ end }}a process in
            {{ $labels.container }} crashed ({{ $labels.cause }})
          description: *log
      - alert: WhykilledNearMemoryLimit
        expr: whykilled_memory_peak_bytes / whykilled_memory_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pod }}{{ $labels.namespace }}/{{ . }}: {{ end }}{{ $labels.container }}
            peaks at {{ $value | humanizePercentage }} of its memory limit
      - alert: WhykilledWarning
        expr: |
          increase(whykilled_warnings_total{code!="near_limit"}[15m]) > 0
          or (
            max_over_time(whykilled_warnings_total{code!="near_limit"}[15m]) > 0
            unless last_over_time(whykilled_warnings_total{code!="near_limit"}[1d] offset 15m)
          )
        labels: {severity: info}
        annotations:
          summary: >-
            {{ with $labels.pod }}{{ $labels.namespace }}/{{ . }}: {{ end }}whykilled warns of
            {{ $labels.code }} in {{ $labels.container }}
          description: *log
      - alert: WhykilledMisconfigured
        expr: whykilled_misconfigured == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.pod }}{{ $labels.namespace }}/{{ . }}: {{ end }}whykilled cannot see all of
            {{ $labels.container }} ({{ $labels.reason }})
          description: The sidecar's log says which line of the pod's spec to change.
      - alert: WhykilledSidecarDown
        expr: up{endpoint="whykilled"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }}: the whykilled sidecar does not answer"
          description: >-
            If its image cannot be pulled, the pod's other containers have not started either.
            If it runs, look for a NetworkPolicy that closes its port.
