global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: tidegate
    static_configs:
      - targets: ["us:7070", "eu:7070", "ap:7070"]
