# The tests start their own servers from these folders.
for server in redis valkey; do
  [ -x "$services/$server/bin/$server-server" ] || micromamba create -y -q -p "$services/$server" -c conda-forge "$server-server"
done
export REDIS_BIN=$services/redis/bin VALKEY_BIN=$services/valkey/bin
