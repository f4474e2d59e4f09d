# promtool test rules examples/monitoring/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'walfeed_connector_health{connector="quiet",health="idle"}', values: 1x10 }
      - { series: 'walfeed_connector_health{connector="quiet",health="stuck"}', values: 0x10 }
      - { series: 'walfeed_connector_health{connector="shop",health="stuck"}', values: 1x10 }
    alert_rule_test:
      - { eval_time: 4m, alertname: WalfeedConnectorStuck }
      - eval_time: 6m
        alertname: WalfeedConnectorStuck
        exp_alerts:
          - exp_labels: { connector: shop, health: stuck, severity: critical }
            exp_annotations: { summary: Connector shop has work and makes no progress }
  - interval: 1m
    input_series:
      - { series: 'walfeed_dead_letters_total{connector="clean"}', values: 0x60 }
      - { series: 'walfeed_dead_letters_total{connector="early"}', values: 2x60 }
      - { series: 'walfeed_dead_letters_total{connector="late"}', values: 0x20 1x40 }
    alert_rule_test:
      - eval_time: 5m
        alertname: WalfeedDeadLetters
        exp_alerts:
          - exp_labels: { connector: early, severity: warning }
            exp_annotations: { summary: "Connector early has skipped records, so its topics lack them" }
      - eval_time: 25m
        alertname: WalfeedDeadLetters
        exp_alerts:
          - exp_labels: { connector: late, severity: warning }
            exp_annotations: { summary: "Connector late has skipped records, so its topics lack them" }
      - { eval_time: 50m, alertname: WalfeedDeadLetters }
