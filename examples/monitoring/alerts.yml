groups:
  - name: walfeed
    rules:
      - alert: WalfeedConnectorFailed
        expr: walfeed_connector_health{health="failed"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Connector {{ $labels.connector }} has failed, and its slot keeps WAL
          description: "`walfeed connectors status {{ $labels.connector }}` gives the cause and the fix."
      - alert: WalfeedConnectorStuck
        expr: walfeed_connector_health{health="stuck"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Connector {{ $labels.connector }} has work and makes no progress
      - alert: WalfeedConnectorWaiting
        expr: walfeed_connector_health{health="waiting"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Connector {{ $labels.connector }} waits for another session of the database
          description: "`walfeed connectors status {{ $labels.connector }}` names its pid."
      - alert: WalfeedDeadLetters
        # The second part catches a task that skipped records before it was first scraped.
        expr: >-
          increase(walfeed_dead_letters_total[15m]) > 0
          or (walfeed_dead_letters_total > 0 unless walfeed_dead_letters_total offset 15m)
        labels: { severity: warning }
        annotations:
          summary: Connector {{ $labels.connector }} has skipped records, so its topics lack them
      - alert: WalfeedLagHigh
        expr: walfeed_lag_seconds > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Connector {{ $labels.connector }} is {{ $value | humanizeDuration }} behind
      - alert: WalfeedRetainedWALHigh
        expr: walfeed_retained_wal_bytes > 10e9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The slot of {{ $labels.connector }} keeps {{ $value | humanize }}B of WAL
      - alert: WalfeedConnectorPaused
        expr: walfeed_connector_state{state=~"paused|stopped"} == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Connector {{ $labels.connector }} is {{ $labels.state }}, and its slot keeps WAL
      - alert: WalfeedAbsent
        expr: absent(walfeed_build_info)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No walfeed worker is being scraped
