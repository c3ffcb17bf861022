# Alerting rules for qscaled. Add this file to rule_files in prometheus.yml.
# Pool alerts drop the instance label, so that a standby taking over does not page again.
# Those that qscaled itself raises get dry_run="true" and severity="info" for a pool that is a dry run.
groups:
  - name: qscaled-page
    rules:
      # qscaled's own alert keeps firing until the age is below 80% of alert_age, and while the age is unknown.
      - alert: QscaledOldMessage
        expr: |
          max without (instance, alert) (
            label_replace(qscaled_oldest_message_age_seconds > qscaled_alert_age_seconds
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_oldest_message_age_seconds > qscaled_alert_age_seconds
          ) or max without (instance, alert) (
            label_replace(qscaled_alert_firing{alert="old_message"} == 1
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_alert_firing{alert="old_message"} == 1
          )
        labels:
          severity: "{{ if $labels.dry_run }}info{{ else }}critical{{ end }}"
        annotations:
          summary: "Messages in {{ $labels.pool }} are waiting longer than alert_age"
          description: "`qscaled explain {{ $labels.pool }}` says what runs out first."

      - alert: QscaledBlind
        expr: |
          max without (instance, alert) (
            label_replace(qscaled_alert_firing{alert="blind"} == 1
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_alert_firing{alert="blind"} == 1
          )
        labels:
          severity: "{{ if $labels.dry_run }}info{{ else }}critical{{ end }}"
        annotations:
          summary: "qscaled cannot read the queue, the target or the CPU of {{ $labels.pool }}"
          description: "It keeps the workers it has. `qscaled explain {{ $labels.pool }}` gives the error."

      - alert: QscaledWorkersStalled
        expr: |
          max without (instance, alert) (
            label_replace(qscaled_alert_firing{alert="stalled"} == 1
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_alert_firing{alert="stalled"} == 1
          )
        labels:
          severity: "{{ if $labels.dry_run }}info{{ else }}critical{{ end }}"
        annotations:
          summary: "Messages wait in {{ $labels.pool }}, and its workers do not start or finish nothing"
          description: "`qscaled explain {{ $labels.pool }}` says which. Read the workers' logs."

      - alert: QscaledStalled
        expr: |
          max without (instance) (
            timestamp(qscaled_last_poll_timestamp_seconds) - qscaled_last_poll_timestamp_seconds
              > 60 + 3 * qscaled_interval_seconds
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "qscaled last polled {{ $labels.pool }} {{ $value | humanizeDuration }} ago"
          description: "Its figures are stale. Read its log, and restart it."

      # With several deployments, copy this rule for each and add its job to the selector.
      - alert: QscaledAbsent
        expr: absent(qscaled_active == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No copy of qscaled is active"
          description: "It is down, cannot be scraped, or cannot take its lease. Nothing scales, and no other alert here can fire."

  - name: qscaled-ticket
    rules:
      - alert: QscaledBlocked
        expr: |
          max without (instance, alert) (
            label_replace(qscaled_alert_firing{alert="blocked"} == 1
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_alert_firing{alert="blocked"} == 1
          )
        labels:
          severity: "{{ if $labels.dry_run }}info{{ else }}warning{{ end }}"
        annotations:
          summary: "qscaled cannot change the count of {{ $labels.pool }}"

      - alert: QscaledAtMax
        expr: |
          max without (instance, alert) (
            label_replace(qscaled_alert_firing{alert="at_max"} == 1
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_alert_firing{alert="at_max"} == 1
          )
        labels:
          severity: "{{ if $labels.dry_run }}info{{ else }}warning{{ end }}"
        annotations:
          summary: "{{ $labels.pool }} needs more workers than its max"

      - alert: QscaledBudget
        expr: |
          max without (instance, alert) (
            label_replace(qscaled_alert_firing{alert="budget"} == 1
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_alert_firing{alert="budget"} == 1
          )
        labels:
          severity: "{{ if $labels.dry_run }}info{{ else }}warning{{ end }}"
        annotations:
          summary: "A budget is keeping {{ $labels.pool }} late"
          description: "`qscaled explain {{ $labels.pool }}` says who holds the units."

      - alert: QscaledBottleneck
        expr: |
          max without (instance, alert) (
            label_replace(qscaled_alert_firing{alert="bottleneck"} == 1
              and ignoring (alert) qscaled_dry_run == 1, "dry_run", "true", "", "")
            or ignoring (dry_run) qscaled_alert_firing{alert="bottleneck"} == 1
          )
        labels:
          severity: "{{ if $labels.dry_run }}info{{ else }}warning{{ end }}"
        annotations:
          summary: "More workers bring {{ $labels.pool }} no more throughput"

      - alert: QscaledContested
        expr: sum without (instance) (increase(qscaled_outside_changes_total[30m])) >= 5
        labels:
          severity: warning
        annotations:
          summary: "Something else keeps changing the count of {{ $labels.pool }}"

      - alert: QscaledOverridden
        expr: max without (instance, kind) (qscaled_override)
        for: 12h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.pool }} has been paused or pinned for 12 hours"

      - alert: QscaledReloadRefused
        expr: qscaled_reload_error == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot use some or all of its new configuration"

      - alert: QscaledStateUnwritable
        expr: qscaled_state_error == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write its state or its journal"

      - alert: QscaledLeaseUnreachable
        expr: qscaled_lease_error == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach its lease store"

      - alert: QscaledDiscoveryFailing
        expr: qscaled_discovery_error == 1 or qscaled_discovery_refused > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot list {{ $labels.place }}, or refuses a declaration there"
