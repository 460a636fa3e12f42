import type { Clock } from '../base/clock.ts';
import { Breaker } from '../base/resilience/breaker.ts';
import { watchHealth } from './health.ts';
import type { Implementation } from './kinds/kind.ts';

export type Endpoint = { implementation: Implementation; tags: readonly string[] };

// One failure is enough to prefer another endpoint, so that the call's retry goes elsewhere. The rest outlasts its pause.
const HEALTH = { failures: 1, restMs: 10_000, longestRestMs: 60_000 };

/**
 * Gives each try to one endpoint: a healthy one, then with most of the tool's tags, then with the fewest calls in
 * flight, then the one used longest ago. It never tries a second itself, since the first may have taken effect.
 */
export function balance(
  endpoints: readonly Endpoint[],
  wantedTags: () => Promise<readonly string[]>,
  clock: Clock,
): Implementation['execute'] {
  const states = endpoints.map((endpoint) => ({ ...endpoint, health: new Breaker(clock, HEALTH), load: 0, turn: 0 }));
  let turns = 0;
  return async (args, call) => {
    const wanted = endpoints.some(({ tags }) => tags.length > 0) ? await wantedTags() : [];
    const fit = ({ tags }: Endpoint): number => tags.filter((tag) => wanted.includes(tag)).length;
    const chosen = states.reduce((a, b) =>
      (a.health.waitMs - b.health.waitMs || fit(b) - fit(a) || a.load - b.load || a.turn - b.turn) <= 0 ? a : b,
    );
    // Makes this try the probe of an endpoint that has rested.
    chosen.health.allows();
    chosen.turn = ++turns;
    chosen.load++;
    try {
      return await watchHealth(chosen.health, call.signal, () => chosen.implementation.execute(args, call));
    } finally {
      chosen.load--;
    }
  };
}
