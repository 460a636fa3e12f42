// For `longrein doctor`: a running node would only log these faults, and go on alone.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { LongreinError, messageOf } from '../../../base/errors.ts';
import type { Client } from './clients.ts';

const PATIENCE_MS = 5000;
const USE_A_KEY = `
redis.call('TIME')
redis.call('SET', KEYS[1], '', 'PX', 1000)
return redis.call('DEL', KEYS[1])`;

async function use(client: Client): Promise<string> {
  await once(client, 'ready', { signal: AbortSignal.timeout(PATIENCE_MS) });
  const info = await client.info();
  if (!client.isCluster && /^cluster_enabled:1/m.test(info))
    throw new LongreinError('invalid_config', 'It is a node of a cluster.', 'Write `redis: { cluster: [URL] }`.');
  const name = `longrein:doctor:${randomUUID()}`;
  await client.eval(USE_A_KEY, 1, name);
  await client.publish(name, '');
  await client.subscribe(name);
  const [valkey, redis] = [/^valkey_version:(\S+)/m.exec(info), /^redis_version:(\S+)/m.exec(info)];
  return `${valkey ? `Valkey ${valkey[1]}` : `Redis ${redis?.[1]}`}${client.isCluster ? ', as a cluster,' : ''} can be used`;
}

/** Says what answered, or throws why it cannot be used. */
export async function tryRedis(open: () => Client): Promise<string> {
  const client = open().on('error', () => {});
  try {
    return await use(client);
  } catch (error) {
    if (error instanceof LongreinError) throw error;
    const isSilent = error instanceof Error && error.name === 'AbortError';
    const cause = (error as { lastNodeError?: unknown }).lastNodeError ?? error;
    throw new LongreinError(
      'redis_unavailable',
      isSilent ? `It is not ready after ${PATIENCE_MS / 1000} s.` : `It cannot be used: ${messageOf(cause)}`,
      'Check `redis`, and that its user may run scripts and use the keys and channels longrein:*.',
    );
  } finally {
    client.disconnect();
  }
}
