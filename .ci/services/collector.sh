# Jaeger, and an OpenTelemetry Collector, which neither Debian nor conda-forge has. It is built without optimisation, in about two minutes.
export JAEGER_BIN=$services/jaeger/bin/jaeger-all-in-one COLLECTOR_BIN=$services/collector/otelcol
[ -x "$JAEGER_BIN" ] || micromamba create -y -q -p "$services/jaeger" -c conda-forge jaeger-all-in-one=1.31
if [ ! -x "$COLLECTOR_BIN" ] || ! cmp -s test/telemetry/collector/main.go "$services/collector/main.go"; then
  command -v go >/dev/null || [ -x "$services/go/bin/go" ] || micromamba create -y -q -p "$services/go" -c conda-forge go
  rm -rf "$services/collector"
  cp -r test/telemetry/collector "$services/collector"
  (
    set -e
    cd "$services/collector"
    export PATH=$PATH:$services/go/bin CGO_ENABLED=0
    go mod init collector
    go get go.opentelemetry.io/collector/{otelcol,receiver/otlpreceiver,processor/{batch,memorylimiter}processor,exporter/otlphttpexporter}@v0.165.0 \
      go.opentelemetry.io/collector/confmap/provider/{env,file}provider@v1.71.0 \
      github.com/open-telemetry/opentelemetry-collector-contrib/exporter/zipkinexporter@v0.148.0
    go build -mod=mod -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o otelcol .
  )
fi
