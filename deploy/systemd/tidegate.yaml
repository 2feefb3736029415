# /etc/tidegate/tidegate.yaml for one node of a fleet in three regions. Only `region` differs between them.
region: us
upstream: http://127.0.0.1:3000
listen: ":8080"
rules: rules.yaml
health_path: /up
drain_delay: 5s

cluster: ":7946"
join: ["us.example.com:7946", "eu.example.com:7946", "ap.example.com:7946"]
expect: 3
secret_file: secret
