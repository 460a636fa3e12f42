# Only to check deploy/compose.yaml: `config` needs no Docker.
[ -x "$services/compose/bin/docker-compose" ] || micromamba create -y -q -p "$services/compose" -c conda-forge docker-compose
export COMPOSE_BIN=$services/compose/bin/docker-compose
