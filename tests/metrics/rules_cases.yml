# Cases for `promtool test rules`: each rule fires for its trouble, and not for the healthy series beside it.
rule_files: [../../packaging/prometheus/inquest-rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'inquest_link_use_ratio{link="full"}', values: 0.97x60}
      - {series: 'inquest_link_use_ratio{link="idle"}', values: 0.01x60}
      - {series: 'inquest_link_explained_ratio{link="full"}', values: 0.5x60}
      - {series: 'inquest_link_explained_ratio{link="idle"}', values: 0.5x60}
      - {series: 'inquest_nfs_request_duration_seconds_bucket{tenant="slow",le="0.067108864"}', values: 0x60}
      - {series: 'inquest_nfs_request_duration_seconds_bucket{tenant="slow",le="0.134217728"}', values: 0+600x60}
      - {series: 'inquest_nfs_request_duration_seconds_bucket{tenant="slow",le="+Inf"}', values: 0+600x60}
      - {series: 'inquest_nfs_request_duration_seconds_count{tenant="slow"}', values: 0+600x60}
      - {series: 'inquest_nfs_request_duration_seconds_bucket{tenant="quick",le="0.067108864"}', values: 0+600x60}
      - {series: 'inquest_nfs_request_duration_seconds_bucket{tenant="quick",le="+Inf"}', values: 0+600x60}
      - {series: 'inquest_nfs_request_duration_seconds_count{tenant="quick"}', values: 0+600x60}
      - {series: 'inquest_open_findings{kind="latency",severity="page"}', values: 1x60}
      - {series: 'inquest_open_findings{kind="novel",severity="notice"}', values: 1x60}
      - {series: 'inquest_agents{state="silent"}', values: 2x60}
      - {series: 'inquest_source_seconds_total{source="traffic",state="watched"}', values: 0+60x10 600x50}
      - {series: 'inquest_source_seconds_total{source="nfs",state="watched"}', values: 0x60}
      - {series: 'inquest_losses_total{source="traffic"}', values: 0+5x60}
      - {series: 'inquest_losses_total{source="nfs"}', values: 5x60}
      - {series: 'up{job="inquest-hub"}', values: 0x60}
      - {series: 'up{job="node"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname, link, tenant, kind, source, job) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="InquestLinkFull",link="full"}', value: 1}
          - {labels: '{alertname="InquestLinkUnexplained",link="full"}', value: 1}
          - {labels: '{alertname="InquestStorageSlow",tenant="slow"}', value: 1}
          - {labels: '{alertname="InquestFindingOpen",kind="latency"}', value: 1}
          - {labels: '{alertname="InquestAgentsSilent"}', value: 1}
          - {labels: '{alertname="InquestSourceFailing",source="traffic"}', value: 1}
          - {labels: '{alertname="InquestLosingDetail",source="traffic"}', value: 1}
          - {labels: '{alertname="InquestDown",job="inquest-hub"}', value: 1}
