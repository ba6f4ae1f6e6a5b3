# Route the monitor's own alerts, and watch the monitor itself. A threshold on a gauge such as
# streamevals_roc_auc knows nothing of the sample size: give that rule to --alert instead.
groups:
  - name: streamevals
    rules:
      - alert: ModelAlert
        expr: streamevals_alert_firing == 1
        annotations:
          summary: "{{ $labels.alert }} is firing on {{ $labels.instance }}"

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
        expr: increase(streamevals_webhook_failures_total[1h]) > 0
        annotations:
          summary: "The monitor on {{ $labels.instance }} could not deliver an alert"
