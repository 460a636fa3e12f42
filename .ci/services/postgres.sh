# The tests start their own servers from $PG_BIN.
if command -v micromamba >/dev/null; then
  [ -x "$services/postgres/bin/initdb" ] || micromamba create -y -q -p "$services/postgres" -c conda-forge postgresql=18
  export PG_BIN=$services/postgres/bin
else
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql
  PG_BIN=$(pg_config --bindir)
  export PG_BIN
fi
