# A Prometheus rule file that recommends memory settings for every watched container, as `whykilled size` does.
# It needs the label `workload` from podmonitor.yaml.
# Query whykilled:memory_recommended_bytes. The other series are intermediate results.
groups:
  - name: whykilled-sizing
    rules:
      - record: whykilled:memory_peak_bytes:max7d
        expr: max by (namespace, workload, container) (max_over_time(whykilled_memory_peak_bytes{workload!=""}[7d]))

      # The least memory that a container needed, recorded just after a kill. If its peak was near its limit, this is
      # the limit. Otherwise the node ran out of memory, and this is the peak.
      # alerts.yaml explains why the test for a kill has two halves.
      - record: whykilled:memory_at_kill_bytes
        expr: |
          max by (namespace, workload, container) (
            (
              (
                min_over_time(whykilled_memory_limit_bytes{workload!=""}[5m])
                < 1.25 * max_over_time(whykilled_memory_peak_bytes[5m])
              )
              or max_over_time(whykilled_memory_peak_bytes{workload!=""}[5m])
            )
            and on (namespace, pod, container) (
              increase(whykilled_exits_total{cause=~"oom_kill|memory_guard"}[5m]) > 0
              or (
                max_over_time(whykilled_exits_total{cause=~"oom_kill|memory_guard"}[5m]) > 0
                unless last_over_time(whykilled_exits_total{cause=~"oom_kill|memory_guard"}[1d] offset 5m)
              )
            )
          )

      # After a kill the need is only a lower bound, until the container is seen to use more memory.
      # The factor 1.02 is there because a sample can be slightly above the limit.
      - record: whykilled:memory_need_bytes
        expr: |
          label_replace(
            max_over_time(whykilled:memory_at_kill_bytes[7d]) >= whykilled:memory_peak_bytes:max7d / 1.02,
            "lower_bound", "true", "", ""
          )
          or ignoring (lower_bound)
          label_replace(whykilled:memory_peak_bytes:max7d, "lower_bound", "false", "", "")

      - record: whykilled:memory_unrounded_bytes
        expr: floor(whykilled:memory_need_bytes * 21 / 20)
        labels: {setting: requests.memory}
      - record: whykilled:memory_unrounded_bytes
        expr: |
          floor(whykilled:memory_need_bytes{lower_bound="true"} * 3 / 2)
          or clamp_min(floor(whykilled:memory_need_bytes{lower_bound="false"} * 4 / 3), 32 * 2^20)
        labels: {setting: limits.memory}

      # Values are rounded up to a multiple of this step: an eighth of the next lower power of two, and at least 8Mi.
      - record: whykilled:memory_step_bytes
        expr: clamp_min(2 ^ floor(log2(whykilled:memory_unrounded_bytes)) / 8, 8 * 2^20)
      - record: whykilled:memory_recommended_bytes
        expr: ceil(whykilled:memory_unrounded_bytes / whykilled:memory_step_bytes) * whykilled:memory_step_bytes
