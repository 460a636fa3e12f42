import type { SharedRate } from '../../../base/resilience/rate.ts';
import type { Redis } from './connection.ts';

// `TokenBucket`, on Redis's clock, so that a limit means the same with and without it. Fixed windows would let twice
// the rate through around their edges. The key holds the time at which the bucket is full, and lives until then.
const RESERVE = `
local cost, period, longestWait = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local owed = math.max(0, (tonumber(redis.call('GET', KEYS[1])) or 0) - now)
local wait = math.max(0, math.floor(owed + cost - period + 0.5))
if wait <= longestWait then
  owed = math.max(0, owed + cost)
  redis.call('SET', KEYS[1], string.format('%.3f', now + owed), 'PX', math.ceil(owed) + 1)
end
return {wait, math.floor(owed)}`;

/** The fleet's bucket for what `parts` name. */
export function sharedRate(redis: Redis, ...parts: (string | undefined)[]): SharedRate {
  const name = redis.name('rate', ...parts);
  return async ({ count, perMs }, tokens, longestWaitMs) => {
    const terms = [(tokens * perMs) / count, perMs, Math.min(longestWaitMs, Number.MAX_SAFE_INTEGER)];
    const reply = await redis.ask((client) => client.eval(RESERVE, 1, name, ...terms) as Promise<[number, number]>);
    return reply && { waitMs: reply[0], owedMs: reply[1] };
  };
}
