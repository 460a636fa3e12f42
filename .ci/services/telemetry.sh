# Prometheus with promtool, unpacked and not installed, so that no service starts. And the reference decoder of OTLP.
mkdir -p "$services/prometheus"
if [ ! -x "$services/prometheus/usr/bin/promtool" ]; then
  apt-get update -qq
  (cd "$services/prometheus" && apt-get download -qq prometheus && for deb in *.deb; do dpkg-deb -x "$deb" .; done)
fi
export PROMETHEUS_BIN=$services/prometheus/usr/bin

python3 -m venv "$services/otlp"
"$services/otlp/bin/pip" install -q opentelemetry-proto
export OTLP_PYTHON=$services/otlp/bin/python
