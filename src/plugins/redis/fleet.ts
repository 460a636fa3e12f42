import { Redis, type RedisSettings } from './client/connection.ts';
import { sharedRate } from './client/rates.ts';
import type { Masker } from '../masking/masker.ts';
import type { Fleet } from './shared.ts';
import type { Host, NoKeys, Started } from '../../kernel/plugin/plugin.ts';
import { sharingHealth } from './health.ts';
import { LiveText } from './live-text.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';

export { clientsOf } from './client/clients.ts';

const EXCHANGE_EVERY_MS = 500;

export function joinFleet(
  host: Host,
  settings: RedisSettings,
  masker: Masker | undefined,
): Started<NoKeys, NoKeys> & { fleet: Fleet } {
  const { journal, deployment } = host;
  const redis = new Redis(settings, journal.keyring, (entry) => host.runtime.services.log(entry));
  const liveText = new LiveText(host, redis, masker);
  const fleet: Fleet = { redis, liveText, sharedRate: sharedRate.bind(null, redis) };
  journal.copies = redis;
  for (const { name, traffic } of deployment.routes.values())
    if (traffic.limiter.bucket) traffic.limiter.bucket.shared = sharedRate(redis, 'model', name);

  redis.listen(
    () => liveText.channel,
    (message) => liveText.receive(message),
  );
  const shareHealth = sharingHealth(redis, deployment.routes);
  const timer = setInterval(() => void shareHealth(), EXCHANGE_EVERY_MS).unref();

  const middleware: Middleware = {
    ask: (scope, question, next) =>
      question.purpose === 'step' ? liveText.offer(scope, () => next(question)) : next(question),
    // Not at the start, since tools come and go.
    beforeStart(_scope, _call, { tool: { name, traffic } }) {
      if (traffic?.bucket) traffic.bucket.shared ??= sharedRate(redis, 'tool', name);
      return undefined;
    },
    forgetSession: (sessionId) => journal.dropCopy(sessionId),
  };
  return { fleet, middleware, close: () => (clearInterval(timer), redis.close()) };
}
