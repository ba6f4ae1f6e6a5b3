# promtool test rules rules_test.yml
rule_files:
  - rules.yml

tests:
  - interval: 1m
    input_series:
      - series: streamevals_alert_firing{instance="a", alert="reference"}
        values: 0 0 1 1
      - series: streamevals_last_cycle_timestamp_seconds{instance="a"}
        values: 0+0x15
    alert_rule_test:
      - { eval_time: 1m, alertname: ModelAlert }
      - eval_time: 3m
        alertname: ModelAlert
        exp_alerts:
          - exp_labels: { instance: a, alert: reference }
            exp_annotations: { summary: reference is firing on a }
      - { eval_time: 9m, alertname: MonitorStalled }
      - eval_time: 12m
        alertname: MonitorStalled
        exp_alerts:
          - exp_labels: { instance: a }
            exp_annotations:
              summary: The monitor on a has not finished a look at its logs in 10 minutes
