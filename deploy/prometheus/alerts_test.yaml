# For "promtool test rules". Each case names all the alerts that fire at a time.
rule_files: [alerts.yaml]
tests:
  - name: a busy hub that always lags a little, beside a dead target of another program
    interval: 1m
    input_series:
      - {series: 'up{job="f",instance="a"}', values: 1x30}
      - {series: 'up{job="other",instance="b"}', values: 0x30}
      - {series: 'fleetfold_store_up{job="f",instance="a"}', values: 1x30}
      - {series: 'fleetfold_facts_total{instance="a",hub="prod"}', values: 100+1200x30}
      - {series: 'fleetfold_lag_facts{instance="a",hub="prod"}', values: 10x30}
      - {series: 'fleetfold_last_fact_age_seconds{instance="a",hub="prod"}', values: 1x30}
      - {series: 'fleetfold_policies{hub="prod",state="Compliant"}', values: 5x30}
      - {series: 'fleetfold_warnings{hub="prod",type="Stuck"}', values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: the only process dies after 10 minutes
    interval: 1m
    input_series:
      - {series: 'up{job="f",instance="a"}', values: 1x9 0x20}
      - {series: 'fleetfold_store_up{job="f",instance="a"}', values: 1x9 stale}
      - {series: 'fleetfold_facts_total{instance="a",hub="prod"}', values: 100+2x9 stale}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, hub) (ALERTS{alertstate="firing"})', eval_time: 11m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="FleetfoldAbsent"}', value: 1}
          - {labels: '{alertname="FleetfoldProcessDown"}', value: 1}
          - {labels: '{alertname="FleetfoldHubAbsent",hub="prod"}', value: 1}

  - name: the process of one hub leaves service discovery, and another's is replaced
    interval: 1m
    input_series:
      - {series: 'fleetfold_store_up{instance="c"}', values: 1x30}
      - {series: 'fleetfold_facts_total{instance="a",hub="prod"}', values: 100+2x9 stale}
      - {series: 'fleetfold_facts_total{instance="b",hub="staging"}', values: 100+2x9 stale}
      - {series: 'fleetfold_facts_total{instance="c",hub="staging"}', values: _x11 122+2x19}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="FleetfoldHubAbsent",hub="prod"}', value: 1}]}

  - name: the worker of a quiet hub dies after 10 minutes, and is back after 20
    interval: 1m
    input_series:
      - {series: fleetfold_store_up, values: 1x30}
      - {series: 'fleetfold_facts_total{hub="prod"}', values: 100+2x30}
      - {series: 'fleetfold_lag_facts{hub="prod"}', values: 0x9 0+2x9 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="FleetfoldNotDeciding",hub="prod"}', value: 1}]}
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: all that a running process can report
    interval: 1m
    input_series:
      - {series: 'fleetfold_store_up{instance="a"}', values: 0x30}
      - {series: 'fleetfold_last_fact_age_seconds{hub="prod"}', values: 0+60x30}
      - {series: 'fleetfold_lag_facts{hub="prod"}', values: 5000x30}
      - {series: 'fleetfold_projection_stale{hub="prod",projection="placement"}', values: 1x30}
      - {series: 'fleetfold_sealing_failing{hub="prod"}', values: 1x30}
      - {series: 'fleetfold_receiver_failing{hub="prod",receiver="chat"}', values: 1x30}
      - {series: 'fleetfold_receiver_served{hub="prod",receiver="chat"}', values: 1x30}
      - {series: 'fleetfold_receiver_served{hub="prod",receiver="old"}', values: 0x30}
      - {series: 'fleetfold_warnings{hub="prod",type="Stuck"}', values: 2x30}
      - {series: 'fleetfold_policies{hub="prod",state="NonCompliant"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="FleetfoldStoreDown"}', value: 1}
          - {labels: '{alertname="FleetfoldNotRecording",hub="prod"}', value: 1}
          - {labels: '{alertname="FleetfoldBehind",hub="prod"}', value: 1}
          - {labels: '{alertname="FleetfoldProjectionStale",hub="prod"}', value: 1}
          - {labels: '{alertname="FleetfoldSealingFails",hub="prod"}', value: 1}
          - {labels: '{alertname="FleetfoldReceiverFails",hub="prod"}', value: 1}
          - {labels: '{alertname="FleetfoldReceiverUnserved",hub="prod"}', value: 1}
          - {labels: '{alertname="FleetWarning",hub="prod"}', value: 1}
          - {labels: '{alertname="FleetPolicyViolated",hub="prod"}', value: 1}
