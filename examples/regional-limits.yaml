# Limits that differ by region. An override named eu applies on nodes started with
# --region eu, eu-west-1, eu-central-1 and so on.
rules:
  - name: api
    match: {path: /api/*}
    key: consumer
    limit: 600/minute
    plans:
      pro: {limit: 6000/minute}
    regions:
      # Part of the one worldwide allowance: a request here uses twice as much of it.
      ap:
        limit: 300/minute
        plans:
          pro: {limit: 3000/minute}
      # An allowance of its own, whose counts stay on the nodes in the EU.
      eu:
        scope: region

  # Each region protects its own search cluster.
  - name: search-capacity
    match: {path: /api/search}
    key: none
    scope: region
    limit: 500/s
    regions:
      ap: {limit: 200/s}
