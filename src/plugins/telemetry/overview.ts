// The figures of the console's first page.
import type { Scope } from '../../kernel/journal/store.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { openWaits, runsOfTheDay } from '../../kernel/stores/counts.ts';
import type { Trouble } from '../../models/traffic.ts';
import { readAlerts } from './alerts.ts';
import type { Metrics } from './metrics/catalog.ts';
import type { Station } from './station.ts';
import { memoryUse } from './vitals.ts';

export type Overview = Awaited<ReturnType<typeof overviewOf>>;

const FAILING_SHARE = 0.25;
const FAILURES = ['failed', 'retried', 'unknown', 'unrecordable'];

/** Counts every try. The gateway's own rate leaves out the requests that a provider refuses, as no fault of the model. */
function recordOf({ modelRequests }: Metrics, model: string, trouble: Trouble | undefined) {
  const tries = modelRequests.total({ model }) - modelRequests.total({ model, outcome: 'cached' });
  const failures = tries - modelRequests.total({ model, outcome: 'ok' });
  const health = trouble ?? (tries === 0 ? 'unused' : failures > tries * FAILING_SHARE ? 'failing' : 'ok');
  return { health, tries, failures, successRate: tries > 0 ? 1 - failures / tries : undefined };
}

function processFigures({ deployment }: Host, { metrics, observer, sinceMs }: Station) {
  const { toolTime, toolCalls, memoryRecalls } = metrics;
  return {
    since: new Date(sinceMs).toISOString(),
    cost: metrics.cost.total(),
    activeRuns: observer.active().length,
    models: [...deployment.routes].map(([model, { traffic }]) => ({
      name: model,
      ...recordOf(metrics, model, traffic.trouble),
      latencyMs: traffic.latencyMs,
      queued: traffic.limiter.queued,
      inputTokens: metrics.inputTokens.total({ model }),
      outputTokens: metrics.outputTokens.total({ model }),
      cachedTokens: metrics.cachedTokens.total({ model }),
      cost: metrics.cost.total({ model }),
    })),
    toolLatency: {
      boundsMs: toolTime.bounds.map((seconds) => seconds * 1000),
      tools: toolTime.series.map(({ labels: [tool = ''], counts }) => ({
        name: tool,
        counts: [...counts],
        calls: toolCalls.total({ tool }),
        failures: FAILURES.reduce((sum, outcome) => sum + toolCalls.total({ tool, outcome }), 0),
      })),
    },
    memory: {
      ...memoryUse(),
      recalls: { hits: memoryRecalls.total({ result: 'hit' }), misses: memoryRecalls.total({ result: 'miss' }) },
    },
  };
}

/** Alerts and the process's own figures cover every tenant, so they are left out unless a `station` is given. */
export async function overviewOf(host: Host, scope: Scope, station: Station | undefined) {
  const { database, journal } = host;
  const [runs, waits] = await Promise.all([
    runsOfTheDay(database, scope, journal.clock.nowMs()),
    openWaits(database, scope),
  ]);
  return {
    runs,
    openWaits: Object.fromEntries(waits.map(({ kind, count }) => [kind, count])),
    alerts: station && (await readAlerts(host)),
    process: station && processFigures(host, station),
  };
}
