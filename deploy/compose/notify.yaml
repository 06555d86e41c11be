# The receivers of the Compose file's profile "alertmanager".
page: http://127.0.0.1:8080
receivers:
  - name: alertmanager
    alertmanager:
      url: http://alertmanager:9093
    rules:
      - {name: FleetWarning, kind: warnings, severity: warning}
      - {name: PlacementFailing, kind: placements, perCluster: true, states: Failing, severity: critical}
      - {name: PolicyViolated, kind: policies, perCluster: true, states: NonCompliant, severity: warning}
