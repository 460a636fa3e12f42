# An OpenTelemetry Collector between Longrein and Tempo, Loki and Mimir. Point OTEL_EXPORTER_OTLP_ENDPOINT at port 4318.
receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
  batch: {}

# Each adds /v1/traces, /v1/logs or /v1/metrics to its endpoint.
exporters:
  otlp_http/tempo:
    endpoint: ${env:TEMPO_URL:-http://tempo:4318}
  otlp_http/loki:
    endpoint: ${env:LOKI_URL:-http://loki:3100/otlp}
  otlp_http/mimir:
    endpoint: ${env:MIMIR_URL:-http://mimir:8080/otlp}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/tempo]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/loki]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/mimir]
