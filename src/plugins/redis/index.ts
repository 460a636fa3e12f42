import { examine } from '../../kernel/cli/finding.ts';
import { type Configured, definePlugin, type Host, type NoKeys, perHost } from '../../kernel/plugin/plugin.ts';
import type { Masker } from '../masking/masker.ts';
import { redisSchema } from './config.ts';
import type { Fleet } from './shared.ts';

const DEFAULT_TIMEOUT_MS = 250;

/** It is absent without `redis`. */
type Provides = { fleetOf?: (host: Host) => Fleet };

export const redisPlugin = definePlugin({
  name: 'redis',
  config: {
    /** Redis or Valkey, through which the nodes of a fleet share limits, health, caches and live text. */
    redis: redisSchema.optional(),
  },
  async configure({ config }, { masker }: { masker?: Masker }): Promise<Configured<NoKeys, NoKeys, Provides>> {
    if (!config.redis) return { provides: {} };
    const { timeout = DEFAULT_TIMEOUT_MS, namespace, ...address } = config.redis;
    const { clientsOf, joinFleet } = await import('./fleet.ts');
    const settings = { open: await clientsOf(address), timeoutMs: timeout, namespace };
    const joined = perHost((host) => joinFleet(host, settings, masker));
    const doctor = async () => examine('redis', (await import('./client/trial.ts')).tryRedis(settings.open));
    return { provides: { fleetOf: (host) => joined(host).fleet }, checks: { doctor }, start: joined };
  },
});
