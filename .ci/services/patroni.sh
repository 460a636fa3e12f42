# Patroni, etcd and HAProxy, which test/fleet/failover.test.ts starts in network namespaces of its own.
export PATRONI_BIN=$services/patroni/bin/patroni ETCD_BIN=$services/etcd/bin/etcd HAPROXY_BIN=$services/haproxy/usr/sbin/haproxy
[ -x "$ETCD_BIN" ] || micromamba create -y -q -p "$services/etcd" -c conda-forge etcd
if [ ! -x "$PATRONI_BIN" ]; then
  # A Python of its own, since the machine's may be where an unprivileged user cannot read it.
  micromamba create -y -q -p "$services/patroni" -c conda-forge python=3.12 pip
  "$services/patroni/bin/pip" install -q --root-user-action=ignore 'patroni[etcd3,psycopg2-binary]==4.1.6'
fi
# HAProxy is unpacked and not installed, so that no service starts.
if [ ! -x "$HAPROXY_BIN" ] || ! command -v ip >/dev/null; then
  apt-get update -qq
  apt-cache depends haproxy | awk '$1 == "Depends:" && $2 ~ /^lib/ { print $2 }' |
    DEBIAN_FRONTEND=noninteractive xargs apt-get install -y -qq iproute2
  mkdir -p "$services/haproxy"
  (cd "$services/haproxy" && apt-get download -qq haproxy && dpkg-deb -x haproxy_*.deb .)
fi
