rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: an old message pages once, through a take-over and an unknown age, until qscaled resolves it
    interval: 1m
    input_series:
      - {series: 'qscaled_oldest_message_age_seconds{instance="a",pool="ingest"}', values: "0 600 700 stale"}
      - {series: 'qscaled_alert_age_seconds{instance="a",pool="ingest"}', values: "600 600 600 stale"}
      - {series: 'qscaled_oldest_message_age_seconds{instance="b",pool="ingest"}', values: "_ _ _ 550 stale 100"}
      - {series: 'qscaled_alert_age_seconds{instance="b",pool="ingest"}', values: "_ _ _ 600 600 600"}
      - {series: 'qscaled_alert_firing{instance="b",pool="ingest",alert="old_message"}', values: "_ _ _ 1 1 0"}
      - {series: 'qscaled_oldest_message_age_seconds{instance="a",pool="patient"}', values: "700x5"}
      - {series: 'qscaled_alert_age_seconds{instance="a",pool="patient"}', values: "3600x5"}
    alert_rule_test:
      - {eval_time: 1m, alertname: QscaledOldMessage}
      - eval_time: 2m
        alertname: QscaledOldMessage
        exp_alerts: &old
          - exp_labels: {pool: ingest, severity: critical}
            exp_annotations:
              summary: Messages in ingest are waiting longer than alert_age
              description: "`qscaled explain ingest` says what runs out first."
      - {eval_time: 3m, alertname: QscaledOldMessage, exp_alerts: *old}
      - {eval_time: 4m, alertname: QscaledOldMessage, exp_alerts: *old}
      - {eval_time: 5m, alertname: QscaledOldMessage}

  - name: each of qscaled's own alerts raises its rule and no other
    interval: 1m
    input_series:
      - {series: 'qscaled_alert_firing{instance="a",pool="p",alert="blind"}', values: "0 1 0 0 0"}
      - {series: 'qscaled_alert_firing{instance="a",pool="p",alert="blocked"}', values: "0 0 1 0 0"}
      - {series: 'qscaled_alert_firing{instance="a",pool="p",alert="at_max"}', values: "0 0 0 1 0"}
      - {series: 'qscaled_alert_firing{instance="a",pool="p",alert="bottleneck"}', values: "0 0 0 0 1 0"}
      - {series: 'qscaled_alert_firing{instance="a",pool="p",alert="stalled"}', values: "0 0 0 0 0 1 0"}
      - {series: 'qscaled_alert_firing{instance="a",pool="p",alert="budget"}', values: "0 0 0 0 0 0 1"}
    promql_expr_test:
      - {eval_time: 0m, expr: &firing 'ALERTS{pool="p"}'}
      - {eval_time: 1m, expr: *firing, exp_samples: [{value: 1, labels: 'ALERTS{alertname="QscaledBlind",alertstate="firing",pool="p",severity="critical"}'}]}
      - {eval_time: 2m, expr: *firing, exp_samples: [{value: 1, labels: 'ALERTS{alertname="QscaledBlocked",alertstate="firing",pool="p",severity="warning"}'}]}
      - {eval_time: 3m, expr: *firing, exp_samples: [{value: 1, labels: 'ALERTS{alertname="QscaledAtMax",alertstate="firing",pool="p",severity="warning"}'}]}
      - {eval_time: 4m, expr: *firing, exp_samples: [{value: 1, labels: 'ALERTS{alertname="QscaledBottleneck",alertstate="firing",pool="p",severity="warning"}'}]}
      - {eval_time: 5m, expr: *firing, exp_samples: [{value: 1, labels: 'ALERTS{alertname="QscaledWorkersStalled",alertstate="firing",pool="p",severity="critical"}'}]}
      - {eval_time: 6m, expr: *firing, exp_samples: [{value: 1, labels: 'ALERTS{alertname="QscaledBudget",alertstate="firing",pool="p",severity="warning"}'}]}

  - name: a take-over does not page, but a standby that never takes over does, and so does no copy at all
    interval: 1m
    input_series:
      - {series: 'qscaled_active{instance="a"}', values: "1 1 stale"}
      - {series: 'qscaled_active{instance="b"}', values: "0 0 0 1 1 0 0 0 stale"}
    alert_rule_test:
      - {eval_time: 2m, alertname: QscaledAbsent}
      - {eval_time: 6m, alertname: QscaledAbsent}
      - eval_time: 7m
        alertname: QscaledAbsent
        exp_alerts: &absent
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No copy of qscaled is active
              description: It is down, cannot be scraped, or cannot take its lease. Nothing scales, and no other alert here can fire.
      - {eval_time: 20m, alertname: QscaledAbsent, exp_alerts: *absent}

  - name: a loop that has stopped pages, and one with a long interval does not
    interval: 1m
    input_series:
      - {series: 'qscaled_last_poll_timestamp_seconds{instance="a",pool="stuck"}', values: "0 60 120x8"}
      - {series: 'qscaled_interval_seconds{instance="a",pool="stuck"}', values: "2x10"}
      - {series: 'qscaled_last_poll_timestamp_seconds{instance="a",pool="slow"}', values: "0x10"}
      - {series: 'qscaled_interval_seconds{instance="a",pool="slow"}', values: "600x10"}
    alert_rule_test:
      - {eval_time: 4m, alertname: QscaledStalled}
      - eval_time: 5m
        alertname: QscaledStalled
        exp_alerts:
          - exp_labels: {pool: stuck, severity: critical}
            exp_annotations:
              summary: qscaled last polled stuck 3m 0s ago
              description: Its figures are stale. Read its log, and restart it.

  - name: lasting trouble raises a warning, and passing trouble does not
    interval: 1m
    input_series:
      - {series: 'qscaled_reload_error{instance="a"}', values: "1x730"}
      - {series: 'qscaled_state_error{instance="a"}', values: "1x730"}
      - {series: 'qscaled_lease_error{instance="a"}', values: "1x730"}
      - {series: 'qscaled_discovery_refused{instance="a",place="ecs cluster prod"}', values: "1x730"}
      - {series: 'qscaled_override{instance="a",pool="held",kind="pin"}', values: "1x730"}
      - {series: 'qscaled_outside_changes_total{instance="a",pool="fought"}', values: "0+1x730"}
      - {series: 'qscaled_outside_changes_total{instance="a",pool="deployed"}', values: "0x710 1x5 2x15"}
    promql_expr_test:
      - {eval_time: 3m, expr: &warnings 'count by (alertname, pool) (ALERTS{severity="warning",alertstate="firing"})'}
      - eval_time: 725m
        expr: *warnings
        exp_samples:
          - {value: 1, labels: '{alertname="QscaledReloadRefused"}'}
          - {value: 1, labels: '{alertname="QscaledStateUnwritable"}'}
          - {value: 1, labels: '{alertname="QscaledLeaseUnreachable"}'}
          - {value: 1, labels: '{alertname="QscaledDiscoveryFailing"}'}
          - {value: 1, labels: '{alertname="QscaledOverridden",pool="held"}'}
          - {value: 1, labels: '{alertname="QscaledContested",pool="fought"}'}

  - name: a dry run beside the real daemon is told apart, and does not page
    interval: 1m
    input_series:
      - {series: 'qscaled_dry_run{instance="real",pool="p"}', values: "0 0"}
      - {series: 'qscaled_dry_run{instance="trial",pool="p"}', values: "1 1"}
      - {series: 'qscaled_alert_firing{instance="real",pool="p",alert="blind"}', values: "0 1"}
      - {series: 'qscaled_alert_firing{instance="trial",pool="p",alert="blind"}', values: "0 1"}
      - {series: 'qscaled_oldest_message_age_seconds{instance="trial",pool="p"}', values: "700 0"}
      - {series: 'qscaled_alert_age_seconds{instance="trial",pool="p"}', values: "600 600"}
    promql_expr_test:
      - eval_time: 0m
        expr: ALERTS{pool="p"}
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="QscaledOldMessage",alertstate="firing",dry_run="true",pool="p",severity="info"}'}]
      - eval_time: 1m
        expr: ALERTS{pool="p"}
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="QscaledBlind",alertstate="firing",pool="p",severity="critical"}'}
          - {value: 1, labels: 'ALERTS{alertname="QscaledBlind",alertstate="firing",dry_run="true",pool="p",severity="info"}'}
