{{- $q := index .Quotas 0 -}}
domain: compare
descriptors:
  - key: client
    rate_limit: {unit: {{$q.Unit}}, requests_per_unit: {{$q.Count}}}
