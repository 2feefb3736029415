# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tidegate",instance="a"}', values: 0x30}
      - {series: 'up{job="tidegate",instance="b"}', values: 1x30}
      - {series: 'up{job="other",instance="c"}', values: 0x30}
    alert_rule_test:
      - alertname: TidegateDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: tidegate, instance: a, severity: critical}
            exp_annotations: {summary: "a cannot be scraped."}
  - interval: 1m
    input_series:
      - {series: 'tidegate_peer_up{region="us",peer="eu-1",peer_region="eu"}', values: 0x30}
      - {series: 'tidegate_peer_up{region="us",peer="ap-1",peer_region="ap"}', values: 0x30}
      - {series: 'tidegate_peer_up{region="us",peer="ap-2",peer_region="ap"}', values: 1x30}
      - {series: 'tidegate_peer_up{region="us",peer="us-2",peer_region="us"}', values: 0x30}
      - {series: 'tidegate_ready{region="us"}', values: 1x30}
    alert_rule_test:
      - alertname: TidegatePartition
        eval_time: 3m
        exp_alerts:
          - exp_labels: {region: us, peer_region: eu, severity: critical}
            exp_annotations: {summary: "us hears no peer in eu."}
  - interval: 1m
    input_series:
      - {series: 'tidegate_peer_clock_skew_seconds{peer="slow"}', values: -3x30}
      - {series: 'tidegate_peer_clock_skew_seconds{peer="near"}', values: 0.2x30}
    alert_rule_test:
      - alertname: TidegateClockSkew
        eval_time: 11m
        exp_alerts:
          - exp_labels: {peer: slow, severity: warning}
            exp_annotations: {summary: "The clock of slow is over 1 s from a peer's."}
  - interval: 1m
    input_series:
      - {series: 'tidegate_rules_version{instance="a"}', values: 4 5x30}
      - {series: 'tidegate_rules_version{instance="b"}', values: 4x30}
    alert_rule_test:
      - alertname: TidegateRulesDiffer
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Nodes enforce different versions of the rules."}
  - interval: 1m
    input_series:
      - {series: 'tidegate_decisions_total{rule="tight",outcome="admitted"}', values: 0+100x30}
      - {series: 'tidegate_decisions_total{rule="tight",outcome="refused"}', values: 0+200x30}
      - {series: 'tidegate_decisions_total{rule="loose",outcome="admitted"}', values: 0+200x30}
      - {series: 'tidegate_decisions_total{rule="loose",outcome="refused"}', values: 0+100x30}
      - {series: 'tidegate_decisions_total{rule="idle",outcome="refused"}', values: 0+5x30}
    alert_rule_test:
      - alertname: TidegateRuleRefusesMost
        eval_time: 25m
        exp_alerts:
          - exp_labels: {rule: tight, severity: warning}
            exp_annotations: {summary: "Rule tight refuses over half of its requests."}
  - interval: 1m
    input_series:
      - {series: 'tidegate_upstream_errors_total{region="us",route="sick"}', values: 0+10x30}
      - {series: 'tidegate_responses_total{region="us",route="sick",class="2xx"}', values: 0+90x30}
      - {series: 'tidegate_responses_total{region="us",route="sick",class="4xx"}', values: 0+9000x30}
      - {series: 'tidegate_upstream_errors_total{region="us",route="well"}', values: 0+1x30}
      - {series: 'tidegate_responses_total{region="us",route="well",class="2xx"}', values: 0+90x30}
    alert_rule_test:
      - alertname: TidegateUpstreamErrors
        eval_time: 12m
        exp_alerts:
          - exp_labels: {region: us, route: sick, severity: critical}
            exp_annotations: {summary: "Upstreams fail over 5% of the requests to sick in us."}
