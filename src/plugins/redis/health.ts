// Nodes tell each other how the models fare. It happens beside the runs, which only read what was last heard.
import { Board } from './client/board.ts';
import type { Redis } from './client/connection.ts';
import type { Route } from '../../models/route.ts';
import type { Health } from '../../models/traffic.ts';

const REPORT_LIFETIME_MS = 3000;

/** Returns a function that makes one exchange. */
export function sharingHealth(redis: Redis, routes: ReadonlyMap<string, Route>): () => Promise<void> {
  const board = new Board<Record<string, Health>>(redis, 'health', REPORT_LIFETIME_MS);
  // While nodes are replaced, one name may stand for two models.
  const named = [...routes.values()].map(({ name, served, traffic }) => [`${name}/${served?.model}`, traffic] as const);
  return async () => {
    const others = await board.exchange(Object.fromEntries(named.map(([name, traffic]) => [name, traffic.health])));
    for (const [name, traffic] of named)
      traffic.hear(others.flatMap(({ report: { [name]: health }, ageMs }) => (health ? [{ ...health, ageMs }] : [])));
  };
}
