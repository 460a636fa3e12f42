// Three PostgreSQL servers under Patroni, one of them a synchronous standby. HAProxy leads to the primary.
import { writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { onTestFailed, onTestFinished, vi } from 'vitest';
import { type Host, openNetwork } from './network.ts';
import { findPostgres, serverFolder, serverUser } from './postgres-server.ts';

const { PATRONI_BIN, ETCD_BIN, HAPROXY_BIN } = process.env;

export const hasPatroni = () => PATRONI_BIN && ETCD_BIN && HAPROXY_BIN && findPostgres() && serverUser;

const patroniConfig = ({ name, address }: Host, etcd: string, folder: string) => ({
  scope: 'longrein',
  name,
  restapi: { listen: `${address}:8008`, connect_address: `${address}:8008` },
  etcd3: { host: etcd },
  watchdog: { mode: 'off' },
  bootstrap: {
    // The shortest `ttl` that Patroni allows.
    dcs: {
      ttl: 20,
      loop_wait: 2,
      retry_timeout: 9,
      synchronous_mode: true,
      synchronous_mode_strict: true,
      postgresql: { use_pg_rewind: true, parameters: { max_connections: 200, wal_keep_size: '2GB' } },
    },
    initdb: ['no-sync', { encoding: 'UTF8' }, { locale: 'C' }],
  },
  postgresql: {
    listen: `${address}:5432`,
    connect_address: `${address}:5432`,
    bin_dir: findPostgres(),
    data_dir: join(folder, name),
    pgpass: join(folder, `${name}.pgpass`),
    basebackup: ['no-sync', { checkpoint: 'fast' }],
    authentication: { superuser: { username: 'postgres' }, replication: { username: 'replicator' } },
    // A killed server would leave POSIX shared memory behind.
    parameters: { unix_socket_directories: '', shared_buffers: '64MB', dynamic_shared_memory_type: 'mmap' },
    pg_hba: ['host all all samenet trust', 'host replication all samenet trust'],
  },
});

/** For each role, by the path that Patroni answers with 200 on such a member, the addresses that lead there. */
function haproxyConfig(roles: Record<string, string[]>, members: Host[]) {
  const timeouts = ['connect 4s', 'check 5s', 'client 30m', 'server 30m'].map((each) => `timeout ${each}`);
  const sections = Object.entries(roles).flatMap(([role, binds]) => [
    `listen ${role}`,
    `bind ${binds.join()}`,
    `option httpchk GET /${role}`,
    'default-server check port 8008 inter 1s fall 3 rise 1 on-marked-down shutdown-sessions',
    ...members.map(({ name, address }) => `server ${name} ${address}:5432`),
  ]);
  return ['global', 'maxconn 500', 'defaults', 'mode tcp', ...timeouts, ...sections, ''].join('\n');
}

async function queryOnce(connectionString: string, text: string) {
  const client = new pg.Client({ connectionString, connectionTimeoutMillis: 5000, query_timeout: 5000 });
  try {
    await client.on('error', () => {}).connect();
    return (await client.query(text)).rows;
  } catch {
    return [];
  } finally {
    await client.end();
  }
}

export async function startPatroni() {
  const folder = serverFolder();
  onTestFinished(() => rm(folder, { recursive: true, maxRetries: 5 }));
  const network = openNetwork();
  const front = network.addHost('front');
  const members = ['db1', 'db2', 'db3'].map(network.addHost);
  const servers = new Map<string, ReturnType<Host['start']>>();
  onTestFailed(() => servers.forEach(({ log }, name) => console.log(`${name}:\n${log().slice(-3000)}`)));

  const etcd = `${front.address}:2379`;
  const urls = ['listen', 'advertise'].map((kind) => `--${kind}-client-urls=http://${etcd}`);
  servers.set('etcd', front.start([ETCD_BIN!, '--data-dir=etcd', ...urls], folder));
  const roles = {
    primary: [`${front.address}:5432`, `${folder}/.s.PGSQL.5432`],
    synchronous: [`${folder}/.s.PGSQL.5433`],
  };
  writeFileSync(join(folder, 'haproxy.cfg'), haproxyConfig(roles, members));
  servers.set('haproxy', front.start([HAPROXY_BIN!, '-db', '-f', 'haproxy.cfg'], folder));
  for (const member of members) {
    const file = join(folder, `${member.name}.yml`);
    writeFileSync(file, JSON.stringify(patroniConfig(member, etcd, folder)));
    servers.set(member.name, member.start([PATRONI_BIN!, file], folder));
  }

  const urlOf = (port: number) => `postgres://postgres@${encodeURIComponent(folder)}:${port}/postgres`;
  async function readState() {
    // Patroni promotes only a standby that it has itself recorded as synchronous.
    const [standby] = await queryOnce(urlOf(5433), 'SELECT host(inet_server_addr()) AS address');
    const [state] = await queryOnce(
      urlOf(5432),
      `SELECT host(inet_server_addr()) AS address, count(*)::int AS standbys,
        max(host(client_addr)) FILTER (WHERE sync_state = 'sync') AS synchronous
      FROM pg_stat_replication WHERE state = 'streaming'`,
    );
    return standby && standby.address === state?.synchronous ? state : undefined;
  }
  /** The primary, once it has this many standbys, one of them synchronous, and is another than `old`. */
  const primary = ({ standbys = 1, old = undefined as Host | undefined } = {}) =>
    vi.waitUntil(
      async () => {
        for (const [name, server] of servers) if (server.hasQuit()) throw new Error(`${name} has quit.`);
        const state = await readState();
        const isReady = state?.standbys >= standbys && state.address !== old?.address;
        return isReady && members.find(({ address }) => address === state.address);
      },
      { timeout: 300_000, interval: 500 },
    ) as Promise<Host>;
  await primary({ standbys: 2 });

  return {
    network,
    /** For hosts of the network. */
    url: `postgres://postgres@${front.address}/postgres`,
    /** For the test's own process, by a Unix socket. */
    localUrl: urlOf(5432),
    primary,
  };
}
