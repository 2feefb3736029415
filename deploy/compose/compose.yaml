# Three regions on one machine, in front of a sample app, with Prometheus and Grafana.
# Every port is published on loopback only. See docs/deploying.md.
name: tidegate

x-settings: &settings
  TIDEGATE_UPSTREAM: http://app:80
  TIDEGATE_RULES: /etc/tidegate/rules.yaml
  TIDEGATE_LIMITS_PATH: /limits
  TIDEGATE_ADMIN: ":7070"
  TIDEGATE_CLUSTER: ":7946"
  TIDEGATE_JOIN: us:7946,eu:7946,ap:7946
  TIDEGATE_EXPECT: "3"
  TIDEGATE_SECRET: ${TIDEGATE_SECRET:?set it to the output of openssl rand -base64 32}
  TIDEGATE_TOKEN: ${TIDEGATE_TOKEN:?set it to the output of openssl rand -base64 32}

x-node: &node
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 35s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  us:
    <<: *node
    environment: {<<: *settings, TIDEGATE_NAME: us-1, TIDEGATE_REGION: us}
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:7071:7070"]
    volumes: ["us:/var/lib/tidegate", "./rules.yaml:/etc/tidegate/rules.yaml:ro"]
  eu:
    <<: *node
    environment: {<<: *settings, TIDEGATE_NAME: eu-1, TIDEGATE_REGION: eu}
    ports: ["127.0.0.1:8082:8080", "127.0.0.1:7072:7070"]
    volumes: ["eu:/var/lib/tidegate", "./rules.yaml:/etc/tidegate/rules.yaml:ro"]
  ap:
    <<: *node
    environment: {<<: *settings, TIDEGATE_NAME: ap-1, TIDEGATE_REGION: ap}
    ports: ["127.0.0.1:8083:8080", "127.0.0.1:7073:7070"]
    volumes: ["ap:/var/lib/tidegate", "./rules.yaml:/etc/tidegate/rules.yaml:ro"]

  app:
    image: traefik/whoami:v1.11.0

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/tidegate.json
    volumes:
      - ../grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ../grafana/tidegate.json:/etc/grafana/tidegate.json:ro

volumes: {us: {}, eu: {}, ap: {}}
