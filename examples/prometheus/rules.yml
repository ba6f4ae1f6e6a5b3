# Route the monitor's own alerts, and watch the monitor itself. A threshold on a gauge such as
# streamevals_roc_auc knows nothing of the sample size: give that rule to --alert instead.
groups:
  - name: streamevals
    rules:
      - alert: ModelAlert
        expr: streamevals_alert_firing == 1
        annotations:
          summary: "{{ $labels.alert }} is firing on {{ $labels.instance }}"

      # With late labels, set `for` to more than their usual delay.
      - alert: ModelNotJudged
        expr: streamevals_status{state="unknown"} == 1
        for: 1d
        annotations:
          summary: "The monitor on {{ $labels.instance }} cannot tell; its page says why"

      - alert: MonitorDown
        expr: up{job="streamevals"} == 0
        for: 5m
        annotations:
          summary: "The monitor on {{ $labels.instance }} does not answer"

      - alert: MonitorStalled
        expr: time() - streamevals_last_cycle_timestamp_seconds > 600
        annotations:
          summary: "The monitor on {{ $labels.instance }} has not finished a look at its logs in 10 minutes"

      - alert: WebhookFailing
        expr: streamevals_alerts_undelivered > 0
        for: 5m
        annotations:
          summary: "The monitor on {{ $labels.instance }} cannot deliver its alerts"
