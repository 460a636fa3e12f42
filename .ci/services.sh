# Installs the servers that the tests start for themselves. Sourced by .ci/run.

# Outside the checkout, where the unprivileged user that runs PostgreSQL can reach it.
services=${LONGREIN_SERVICES:-/tmp/longrein-services}

if command -v micromamba >/dev/null; then
  [ -x "$services/postgres/bin/initdb" ] || micromamba create -y -q -p "$services/postgres" -c conda-forge postgresql=18
  export PG_BIN=$services/postgres/bin
else
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql
  PG_BIN=$(pg_config --bindir)
  export PG_BIN
fi
