# Traefik asks tidegate about each request.
#
#   tidegate serve --check 127.0.0.1:8081 --limit 10/s
#   traefik --entrypoints.web.address=:8080 --providers.file.filename=traefik-routes.yaml

http:
  routers:
    app:
      rule: PathPrefix(`/`)
      middlewares: [tidegate]
      service: app

  services:
    app:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:3000"}]

  middlewares:
    tidegate:
      chain:
        middlewares: [tidegate-token, tidegate-ask]
    tidegate-token:
      headers:
        customRequestHeaders:
          X-Tidegate-Token: '{{ env "TIDEGATE_CHECK_TOKEN" }}'
    tidegate-ask:
      forwardAuth:
        address: http://127.0.0.1:8081/v1/auth
        # Each replaces the request's own. tidegate sends no token back, so the app never sees it.
        authResponseHeaders: [X-Tidegate-Consumer, X-Tidegate-Plan, X-Tidegate-Token]
