import { isIP } from 'node:net';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { importOptional } from '../../../base/optional.ts';

export type Client = Redis | Cluster;

/** One server's URL, or some of a cluster's. */
export type Address = { url: string } | { cluster: readonly string[] };

const SILENCE_MS = 3000;
const pauseBeforeReconnecting = (tries: number): number => Math.min(tries * 100, 1000);

/** A command that cannot be sent now fails now: nothing waits for Redis, and nothing piles up for it. */
const IMPATIENT = {
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  connectTimeout: SILENCE_MS,
  // Also ends a connection whose other end has vanished without a word.
  socketTimeout: SILENCE_MS,
  maxLoadingRetryTime: 500,
  disconnectTimeout: 100,
} satisfies RedisOptions;

/** ioredis sends no server name by itself, and hosted servers are routed by it. */
const tlsOf = ({ protocol, hostname }: URL): Pick<RedisOptions, 'tls'> =>
  protocol === 'rediss:' ? { tls: { servername: isIP(hostname.replaceAll(/[[\]]/g, '')) ? undefined : hostname } } : {};

/** Returns a function that opens a connection, which comes back by itself after any outage. */
export async function clientsOf(address: Address): Promise<() => Client> {
  const ioredis = await importOptional('ioredis', 'Redis', () => import('ioredis'));
  if ('url' in address) {
    return () =>
      new ioredis.Redis(address.url, {
        ...IMPATIENT,
        ...tlsOf(new URL(address.url)),
        enableOfflineQueue: false,
        retryStrategy: pauseBeforeReconnecting,
        // After a failover, the name leads to the new primary.
        reconnectOnError: ({ message }) => message.startsWith('READONLY'),
      });
  }
  // The nodes that a cluster names are reached as its first URL says.
  const first = new URL(address.cluster[0] ?? '');
  const redisOptions = {
    ...IMPATIENT,
    username: decodeURIComponent(first.username),
    password: decodeURIComponent(first.password),
    ...tlsOf(first),
  };
  return () =>
    new ioredis.Cluster([...address.cluster], {
      // Its nodes are connected on first use, so commands must wait for that; but not for a node that is loading.
      redisOptions: { ...redisOptions, enableReadyCheck: false },
      clusterRetryStrategy: pauseBeforeReconnecting,
      slotsRefreshInterval: 2000,
      maxRedirections: 2,
    });
}

/**
 * A connection to listen on, which ends at the first fault. In a cluster any node will do, since all hear what is
 * published; ioredis's own subscriber would reconnect without a pause for as long as an outage lasts.
 */
export function listenerFor(client: Client): Redis | undefined {
  const nodes = 'nodes' in client ? client.nodes() : [client];
  return nodes[Math.floor(Math.random() * nodes.length)]
    ?.duplicate({ retryStrategy: null, enableOfflineQueue: true, enableReadyCheck: false, readOnly: false })
    .on('error', () => {});
}
