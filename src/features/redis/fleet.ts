import { Redis, type RedisSettings } from '../../fabric/redis/connection.ts';
import type { Host, Part } from '../feature.ts';

export { clientsOf } from '../../fabric/redis/clients.ts';

// Declared here, so that the package's public types do not need those of ioredis.
declare module '../../config/deployment.ts' {
  interface Deployment {
    redis?: RedisSettings;
  }
}

declare module '../feature.ts' {
  interface Host {
    /** There when `redis` is configured. */
    redis?: Redis;
  }
}

export function joinFleet(host: Host, settings: RedisSettings): Part {
  const redis = new Redis(settings, host.journal.keyring, (entry) => host.runtime.services.log(entry));
  host.redis = redis;
  return { close: () => redis.close() };
}
