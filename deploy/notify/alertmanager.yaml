# An Alertmanager for fleetfold's alerts. Give the receiver a pager or a chat.
route:
  receiver: oncall
  # A rule that fires on a thousand clusters is then one page.
  group_by: [alertname, hub]
  group_wait: 30s
receivers:
  - name: oncall
