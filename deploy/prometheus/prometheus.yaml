# Make the token with `longrein token --user prometheus --role monitor`, where the role grants `metrics:read`.
global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: longrein
    authorization:
      credentials_file: longrein.token
    static_configs:
      - targets: ['127.0.0.1:7340']
