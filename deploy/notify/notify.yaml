# Receivers for "fleetfold up --notify". docs/notifications.md describes every field.
page: http://127.0.0.1:8080
receivers:
  - name: oncall
    alertmanager:
      url: http://127.0.0.1:9093
    rules:
      - {name: RolloutInTrouble, kind: warnings, states: [Stuck, BudgetBreached], severity: critical}
      - {name: ClusterSilent, kind: warnings, states: [HeartbeatLapsed, ClusterUnavailable], severity: warning}
      - {name: PolicyViolated, kind: policies, perCluster: true, states: NonCompliant, for: 10m, severity: warning}

  - name: slack
    webhook:
      url: {env: SLACK_WEBHOOK_URL}
      template: slack.json
      parallel: 1
    rules:
      - {name: PlacementFailing, kind: placements, states: Failing, for: 2m}
      - {name: ApprovalWanted, kind: approvals, states: Pending}

  - name: teams
    webhook:
      url: {env: TEAMS_WEBHOOK_URL}
      template: teams.json
      parallel: 1
    rules:
      - {name: PolicyViolated, kind: policies, states: NonCompliant, for: 10m}

  - name: tickets
    webhook:
      url: {env: TICKETS_WEBHOOK_URL}
      secret: {env: TICKETS_WEBHOOK_SECRET}
    rules:
      - {name: Evictions, kind: evictions}
