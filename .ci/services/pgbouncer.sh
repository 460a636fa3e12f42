# `max_prepared_statements` came in PgBouncer 1.21, so this takes Debian 13's. It is unpacked with the libraries that it
# needs and run by their loader, which works on Debian 12 too and installs nothing.
export PGBOUNCER_BIN=$services/pgbouncer/pgbouncer
if [ ! -x "$PGBOUNCER_BIN" ]; then
  (
    set -e
    mkdir -p "$services/pgbouncer"/{lists,archives}/partial
    cd "$services/pgbouncer"
    echo 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main' >sources.list
    apart=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
    apt-get "${apart[@]}" update
    apt-get "${apart[@]}" download pgbouncer libc6 libcares2 libevent-2.1-7t64 libssl3t64
    for deb in *.deb; do dpkg-deb -x "$deb" .; done
    libraries=$(echo "$PWD"/usr/lib/*-linux-gnu)
    printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' "$libraries"/ld-linux-*.so.* "$libraries" "$PWD/usr/sbin/pgbouncer" >pgbouncer
    chmod +x pgbouncer
  )
fi
