# Prometheus rules for fleetfold's own metrics. They assume no job name.
groups:
  - name: fleetfold-health
    rules:
      - alert: FleetfoldAbsent
        expr: absent(fleetfold_store_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No fleetfold process reports, so none of the other alerts can fire.

      - alert: FleetfoldProcessDown
        expr: up == 0 and on (job, instance) last_over_time(fleetfold_store_up[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The fleetfold process at {{ $labels.instance }} does not answer."

      - alert: FleetfoldHubAbsent
        expr: group by (hub) (last_over_time(fleetfold_facts_total[1d])) unless group by (hub) (fleetfold_facts_total)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process reports on the hub {{ $labels.hub }} any more."

      - alert: FleetfoldStoreDown
        expr: fleetfold_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The fleetfold process at {{ $labels.instance }} cannot reach NATS."

      - alert: FleetfoldNotRecording
        expr: min by (hub) (fleetfold_last_fact_age_seconds) > 120
        labels: {severity: critical}
        annotations:
          summary: "No bridge is recording the hub {{ $labels.hub }}."

      # A quiet hub's lag grows by only two facts a minute, so this looks for decisions that stand still.
      - alert: FleetfoldNotDeciding
        expr: |
          min by (hub) (fleetfold_lag_facts) > 0
          and max by (hub) (fleetfold_facts_total - fleetfold_lag_facts)
            <= max by (hub) (fleetfold_facts_total offset 2m - fleetfold_lag_facts offset 2m)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No worker decides on the hub {{ $labels.hub }}, or a projection has stopped: see fleetfold status."

      - alert: FleetfoldBehind
        expr: min by (hub) (fleetfold_lag_facts) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The decisions on the hub {{ $labels.hub }} are {{ $value }} facts behind."

      - alert: FleetfoldProjectionStale
        expr: max by (hub, projection) (fleetfold_projection_stale) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The bridge of {{ $labels.hub }} cannot list a kind that the {{ $labels.projection }} rules read: see fleetfold status."

      - alert: FleetfoldSealingFails
        expr: max by (hub) (fleetfold_sealing_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The log of {{ $labels.hub }} cannot be sealed, and grows beyond --keep: see fleetfold status."

      # Route these two past the receivers that they speak of.
      - alert: FleetfoldReceiverFails
        expr: max by (hub, receiver) (fleetfold_receiver_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The receiver {{ $labels.receiver }} takes no notifications of {{ $labels.hub }}: see fleetfold status."

      - alert: FleetfoldReceiverUnserved
        expr: max by (hub, receiver) (fleetfold_receiver_served) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No process notifies the receiver {{ $labels.receiver }} of {{ $labels.hub }}."

  - name: fleetfold-fleet
    rules:
      - alert: FleetWarning
        expr: max by (hub, type) (fleetfold_warnings) > 0
        labels: {severity: warning}
        annotations:
          summary: "Open {{ $labels.type }} warnings on the hub {{ $labels.hub }}: {{ $value }}."

      - alert: FleetPolicyViolated
        expr: max by (hub) (fleetfold_policies{state="NonCompliant"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Violated policies on the hub {{ $labels.hub }}: {{ $value }}."
