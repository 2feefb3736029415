# Alerts for one fleet, scraped under a job whose name holds "tidegate".
# docs/observability.md says what to do about each.
groups:
  - name: tidegate-fleet
    rules:
      - alert: TidegateDown
        expr: up{job=~".*tidegate.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped."}
      - alert: TidegateNotReady
        expr: tidegate_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has not caught up with a fleet."}
      - alert: TidegateNoLeader
        expr: tidegate_raft_has_leader == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} knows no leader, so rules and consumers cannot be changed there."}
      - alert: TidegatePartition
        # The second line leaves out a region's own nodes: one of two that is down is no partition.
        expr: |
          max by (region, peer_region) (tidegate_peer_up) == 0
            unless on (region, peer_region) label_replace(tidegate_ready, "peer_region", "$1", "region", "(.*)")
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.region }} hears no peer in {{ $labels.peer_region }}."}
      - alert: TidegateCountsLag
        expr: max by (region, peer_region) (tidegate_peer_lag_seconds) > 2
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Counts from {{ $labels.peer_region }} reach {{ $labels.region }} over 2 s late."}
      - alert: TidegateClockSkew
        expr: max by (peer) (abs(tidegate_peer_clock_skew_seconds)) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The clock of {{ $labels.peer }} is over 1 s from a peer's."}
      - alert: TidegateRulesDiffer
        expr: max(tidegate_rules_version) != min(tidegate_rules_version)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Nodes enforce different versions of the rules.}
      - alert: TidegateWarnings
        expr: tidegate_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "tidegate status has warnings on {{ $labels.instance }}."}

  - name: tidegate-limits
    rules:
      - alert: TidegateRuleRefusesMost
        expr: |
          sum by (rule) (rate(tidegate_decisions_total{outcome=~"refused|banned"}[5m]))
            / (sum by (rule) (rate(tidegate_decisions_total[5m])) > 1) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Rule {{ $labels.rule }} refuses over half of its requests."}
      - alert: TidegateStrictUnavailable
        expr: sum by (region, rule) (rate(tidegate_decisions_total{outcome="unavailable"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Strict rule {{ $labels.rule }} answers 503 in {{ $labels.region }}."}
      - alert: TidegateKeysFull
        expr: rate(tidegate_key_evictions_total[5m]) + rate(tidegate_key_overflows_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has no room for more keys."}
      - alert: TidegateShadowLeftOn
        expr: tidegate_shadow == 1
        for: 1d
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has refused nothing for a day, because of --shadow."}

  - name: tidegate-proxy
    rules:
      - alert: TidegateUpstreamErrors
        expr: |
          sum by (region, route) (rate(tidegate_upstream_errors_total[5m]))
            / sum by (region, route) (rate(tidegate_responses_total{class!="4xx"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Upstreams fail over 5% of the requests to {{ $labels.route }} in {{ $labels.region }}."}
      - alert: TidegateBreakerOpen
        expr: max by (region, route, upstream) (tidegate_breaker_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The breaker of {{ $labels.upstream }} stays open in {{ $labels.region }}."}
      - alert: TidegateShedding
        expr: sum by (region, route) (rate(tidegate_shed_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.route }} sheds requests in {{ $labels.region }}."}
