import type { Host, NoKeys, Started } from '../../kernel/plugin/plugin.ts';
import type { Middleware } from '../../kernel/runtime/scope.ts';
import type { Route } from '../../models/route.ts';
import type { Health } from '../../models/traffic.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { ToolHealth } from '../../tools/traffic.ts';
import type { Masker } from '../masking/masker.ts';
import { Board } from './client/board.ts';
import { Redis, type RedisSettings } from './client/connection.ts';
import { sharedPlaces } from './client/places.ts';
import { sharedRate } from './client/rates.ts';
import { LiveText } from './live-text.ts';
import type { Fleet } from './shared.ts';

export { clientsOf } from './client/clients.ts';

const EXCHANGE_EVERY_MS = 500;

const REPORT_LIFETIME_MS = 3000;

/** Nodes tell each other how the models fare, beside the runs. Returns a function that makes one exchange. */
function sharingHealth(redis: Redis, routes: ReadonlyMap<string, Route>): () => Promise<void> {
  const board = new Board<Record<string, Health>>(redis, 'health', REPORT_LIFETIME_MS);
  // While nodes are replaced, one name may stand for two models.
  const named = [...routes.values()].map(({ name, served, traffic }) => [`${name}/${served?.model}`, traffic] as const);
  return async () => {
    const others = await board.exchange(Object.fromEntries(named.map(([name, traffic]) => [name, traffic.health])));
    for (const [name, traffic] of named)
      traffic.hear(others.flatMap(({ report: { [name]: health }, ageMs }) => (health ? [{ ...health, ageMs }] : [])));
  };
}

/** The same for the tools that have a breaker. */
function sharingToolHealth(redis: Redis, tools: ToolRegistry): () => Promise<void> {
  const board = new Board<Record<string, ToolHealth | undefined>>(redis, 'breakers', REPORT_LIFETIME_MS);
  return async () => {
    const named = tools.all.flatMap(({ name, traffic }) => (traffic?.hasBreaker ? [[name, traffic] as const] : []));
    if (named.length === 0) return;
    const others = await board.exchange(Object.fromEntries(named.map(([name, traffic]) => [name, traffic.health])));
    for (const [name, traffic] of named)
      traffic.hear(
        others.flatMap(({ report: { [name]: health }, ageMs }) =>
          health ? [{ triedAgoMs: health.triedAgoMs + ageMs, restMs: health.restMs - ageMs }] : [],
        ),
      );
  };
}

export function joinFleet(
  host: Host,
  settings: RedisSettings,
  masker: Masker | undefined,
): Started<NoKeys, NoKeys> & { fleet: Fleet } {
  const { journal, deployment } = host;
  const redis = new Redis(settings, journal.keyring, (entry) => host.runtime.services.log(entry));
  const liveText = new LiveText(host, redis, masker);
  const fleet: Fleet = { redis, liveText, sharedRate: sharedRate.bind(null, redis) };
  for (const { name, traffic } of deployment.routes.values())
    if (traffic.limiter.bucket) traffic.limiter.bucket.shared = sharedRate(redis, 'model', name);

  redis.listen(
    () => liveText.channel,
    (message) => liveText.receive(message),
  );
  const shareHealth = sharingHealth(redis, deployment.routes);
  const shareToolHealth = sharingToolHealth(redis, deployment.tools);
  const timer = setInterval(() => void Promise.all([shareHealth(), shareToolHealth()]), EXCHANGE_EVERY_MS).unref();

  const middleware: Middleware = {
    ask: (scope, question, next) =>
      question.purpose === 'step' ? liveText.offer(scope, () => next(question)) : next(question),
    // Not at the start, since tools come and go.
    beforeStart(_scope, _call, { tool: { name, traffic } }) {
      if (traffic?.bucket) traffic.bucket.shared ??= sharedRate(redis, 'tool', name);
      if (traffic) traffic.places ??= sharedPlaces(redis, name);
      return undefined;
    },
    forgetSession: (sessionId) => journal.dropCopy(sessionId),
  };
  return { fleet, middleware, copies: redis, close: () => (clearInterval(timer), redis.close()) };
}
