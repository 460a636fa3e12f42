import { defineFeature } from '../../kernel/plugin/plugin.ts';
import { type RedisConfig, redisSchema } from './config.ts';

const DEFAULT_TIMEOUT_MS = 250;

declare module '../../app/config/config.ts' {
  interface Config<A, W> {
    /** Redis or Valkey, through which the nodes of a fleet share limits, health, caches and live text. */
    redis?: RedisConfig;
  }
}

export const redis = defineFeature({
  configKeys: { redis: redisSchema.optional() },
  async configure({ config, deployment }) {
    if (!config.redis) return () => ({});
    const { timeout = DEFAULT_TIMEOUT_MS, namespace, ...address } = config.redis;
    const { clientsOf, joinFleet } = await import('./fleet.ts');
    const settings = (deployment.redis = { open: await clientsOf(address), timeoutMs: timeout, namespace });
    return (host) => joinFleet(host, settings);
  },
});
