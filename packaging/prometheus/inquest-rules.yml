# Example alert rules for the metrics of docs/reference/metrics.md.
# They expect scrape jobs whose names begin with "inquest".
# If inquest sends its findings to Alertmanager itself, leave out InquestFindingOpen.
groups:
  - name: inquest
    rules:
      - alert: InquestLinkFull
        expr: max by (link) (inquest_link_use_ratio) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.link }} is {{ $value | humanizePercentage }} full"
          description: "See who fills it: inquest explain {{ $labels.link }} --since 10m"

      - alert: InquestLinkUnexplained
        expr: >-
          min by (link) (inquest_link_explained_ratio) < 0.8
          and max by (link) (inquest_link_use_ratio) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Agents account for only {{ $value | humanizePercentage }} of {{ $labels.link }}"
          description: "Hosts without an agent use this link, or its carries list lacks a pair of sites."

      - alert: InquestStorageSlow
        expr: >-
          histogram_quantile(0.99, sum by (job, tenant, le) (rate(inquest_nfs_request_duration_seconds_bucket[5m]))) > 0.1
          and sum by (job, tenant) (rate(inquest_nfs_request_duration_seconds_count[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The slowest 1% of the NFS requests of {{ $labels.tenant }} take over {{ $value | humanizeDuration }}"
          description: "See where the time goes: inquest why {{ $labels.tenant }}"

      - alert: InquestFindingOpen
        expr: max by (kind) (inquest_open_findings{severity="page"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "inquest has an open finding of the kind {{ $labels.kind }}"
          description: "See its evidence: inquest findings --where state=open"

      - alert: InquestAgentsSilent
        expr: max(inquest_agents{state="silent"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Agents that have stopped reporting: {{ $value }}"
          description: "See which: inquest hosts --where state=silent"

      - alert: InquestRulesBehind
        expr: inquest_rules_lag_seconds > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The alerts of {{ $labels.instance }} come late or not at all"
          description: "Run inquest doctor there."

      - alert: InquestAlertsUndelivered
        expr: inquest_alerts_waiting > 0 and on (instance, receiver) rate(inquest_alert_deliveries_total{result="failed"}[10m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts of {{ $labels.instance }} do not reach {{ $labels.receiver }}"
          description: "Its log has the receiver's reason."

      - alert: InquestSourceFailing
        # Only a source that did work: a host without NFS, or without a service, misses every second of it.
        expr: >-
          rate(inquest_source_seconds_total{state="watched"}[5m]) == 0
          and increase(inquest_source_seconds_total{state="watched"}[1d]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its source {{ $labels.source }}"
          description: "Run inquest doctor there."

      - alert: InquestLosingDetail
        expr: rate(inquest_losses_total[5m]) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }}, {{ $labels.source }}: {{ $labels.what }}"

      - alert: InquestDown
        expr: up{job=~"inquest.*"} == 0 or inquest_query_success == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot read its store"
