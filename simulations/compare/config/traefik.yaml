{{- $q := index .Quotas 0 -}}
http:
  routers:
    door: {rule: "PathPrefix(`/`)", service: app, middlewares: [limit]}
  middlewares:
    limit:
      rateLimit:
        average: {{$q.Count}}
        burst: {{$q.Count}}
        period: {{$q.Millis}}ms
        sourceCriterion: {requestHeaderName: X-Key}
  services:
    app:
      loadBalancer:
        servers: [{url: "http://{{.Upstream}}"}]
