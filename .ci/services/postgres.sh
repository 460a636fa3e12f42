# The tests start their own servers from $PG_BIN. Those that want pgvector create the extension in their database.
if command -v micromamba >/dev/null; then
  if [ ! -x "$services/postgres/bin/initdb" ]; then
    micromamba create -y -q -p "$services/postgres" -c conda-forge postgresql=18 pgvector
  elif [ ! -f "$services/postgres/share/extension/vector.control" ]; then
    micromamba install -y -q -p "$services/postgres" -c conda-forge --freeze-installed pgvector
  fi
  export PG_BIN=$services/postgres/bin
else
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql
  PG_BIN=$(pg_config --bindir)
  export PG_BIN
  # It is in Debian 13 and later.
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "postgresql-$(basename "$(dirname "$PG_BIN")")-pgvector"
fi
