# Routing and inhibition for the alerts in rules.yaml. The receivers are placeholders: put your
# own pager and chat integrations in them, and a route for each of your teams.
route:
  receiver: chat
  # By org, so that a suspended organization is one notification and not one for each principal.
  # Alerts about accounts also carry `connector`, which keeps unrelated apps apart.
  group_by: [alertname, org, connector]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # A suspended organization goes blind 25 minutes later. That is the same incident.
    - matchers: ['alertname=~"CoreSpeedCredentialRejected|CoreSpeedBlind"', 'severity="critical"']
      receiver: pager
      group_by: [org]
      repeat_interval: 4h
    - matchers: ['severity="critical"']
      receiver: pager
      repeat_interval: 4h
    # `team` comes from a principal's labels, on the alerts that are about one principal.
    - matchers: ['team="support"']
      receiver: team-support

inhibit_rules:
  # A wave is one incident, however many accounts it takes.
  - source_matchers: ['alertname="CoreSpeedReauthWave"']
    target_matchers: ['alertname=~"CoreSpeedAccountNeedsReauth|CoreSpeedReauthOverdue|CoreSpeedAccountFlapping"']
    equal: [org, connector]
  - source_matchers: ['alertname="CoreSpeedReauthWave"']
    target_matchers: ['alertname="CoreSpeedReauthDrift"']
    equal: [org]
  - source_matchers: ['alertname="CoreSpeedReauthOverdue"']
    target_matchers: ['alertname="CoreSpeedAccountNeedsReauth"']
    equal: [org, connector, account, principal]
  - source_matchers: ['alertname="CoreSpeedBlind"']
    target_matchers: ['alertname="CoreSpeedSourceDown"']
    equal: [org]
  # With no exporter, every organization is blind for the same reason.
  - source_matchers: ['alertname="CoreSpeedExporterAbsent"']
    target_matchers: ['alertname="CoreSpeedBlind"']
  - source_matchers: ['alertname="CoreSpeedCredentialRejected"']
    target_matchers: ['alertname="CoreSpeedProbeFailing"']
    equal: [org, principal]

receivers:
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
  - name: chat
    webhook_configs:
      - url: http://127.0.0.1:5001/chat
  - name: team-support
    webhook_configs:
      - url: http://127.0.0.1:5001/team-support
