import { Redis, type RedisSettings } from './client/connection.ts';
import { sharedRate } from './client/rates.ts';
import type { SharedRate } from '../../base/resilience/rate.ts';
import type { Middleware } from '../../kernel/runtime/middleware.ts';
import type { Host, Part } from '../../kernel/plugin/plugin.ts';
import { sharingHealth } from './health.ts';
import { LiveText } from './live-text.ts';

export { clientsOf } from './client/clients.ts';

// Declared here, so that the package's public types do not need those of ioredis.
declare module '../../kernel/deployment.ts' {
  interface Deployment {
    redis?: RedisSettings;
  }
}

declare module '../../kernel/plugin/plugin.ts' {
  /** These are there when `redis` is configured. */
  interface Host {
    redis?: Redis;
    liveText?: LiveText;
    sharedRate?: (...parts: (string | undefined)[]) => SharedRate;
  }
}

const EXCHANGE_EVERY_MS = 500;

export function joinFleet(host: Host, settings: RedisSettings): Part {
  const { journal, deployment } = host;
  const redis = new Redis(settings, journal.keyring, (entry) => host.runtime.services.log(entry));
  const liveText = new LiveText(host, redis);
  Object.assign(host, { redis, liveText, sharedRate: sharedRate.bind(null, redis) });
  journal.copies = redis;
  for (const { name, traffic } of deployment.routes.values())
    if (traffic.limiter.bucket) traffic.limiter.bucket.shared = sharedRate(redis, 'model', name);

  redis.listen(
    () => liveText.channel,
    (message) => liveText.receive(message),
  );
  const shareHealth = sharingHealth(redis, deployment.routes);
  const timer = setInterval(() => void shareHealth(), EXCHANGE_EVERY_MS).unref();

  const layer: Middleware = {
    ask: (scope, question, next) =>
      question.purpose === 'step' ? liveText.offer(scope, () => next(question)) : next(question),
    // Not at the start, since tools come and go.
    beforeStart(_scope, _call, { tool: { name, traffic } }) {
      if (traffic?.bucket) traffic.bucket.shared ??= sharedRate(redis, 'tool', name);
      return undefined;
    },
    forgetSession: (sessionId) => journal.dropCopy(sessionId),
  };
  return { layer, close: () => (clearInterval(timer), redis.close()) };
}
