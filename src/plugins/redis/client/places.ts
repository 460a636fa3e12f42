import { randomUUID } from 'node:crypto';
import { sleep, systemClock } from '../../../base/clock.ts';
import type { SharedPlaces } from '../../../tools/traffic.ts';
import type { Redis } from './connection.ts';

const LIFETIME_MS = 10_000;
const RENEW_EVERY_MS = 2000;
const ASK_EVERY_MS = 20;

// The calls that run or wait stand in one line, each with its number and the time at which it is given up for dead.
// It returns how many stand ahead. One that runs and was lost in a flush comes back at the front.
const STAND = `
local time = redis.call('TIME')
local now, lifetime = time[1] * 1000 + math.floor(time[2] / 1000), tonumber(ARGV[2])
local all, numbers, own, last = redis.call('HGETALL', KEYS[1]), {}, nil, 0
for at = 1, #all, 2 do
  local number, ends = all[at + 1]:match('^(%d+) (%d+)$')
  if all[at] == ARGV[1] then own = tonumber(number)
  elseif not ends or tonumber(ends) < now then redis.call('HDEL', KEYS[1], all[at])
  else numbers[#numbers + 1] = tonumber(number); last = math.max(last, tonumber(number)) end
end
own = own or (ARGV[3] == 'runs' and 0 or last + 1)
redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f %.0f', own, now + lifetime))
redis.call('PEXPIRE', KEYS[1], lifetime)
local ahead = 0
for _, number in ipairs(numbers) do if number < own then ahead = ahead + 1 end end
return ahead`;

/** The fleet's places for the calls of one tool, given out in the order in which they were asked for. */
export function sharedPlaces(redis: Redis, tool: string): SharedPlaces {
  const name = redis.name('places', tool);
  return async (concurrency, signal) => {
    const id = randomUUID();
    const stand = (state: 'runs' | 'waits') =>
      redis.ask((client) => client.eval(STAND, 1, name, id, LIFETIME_MS, state) as Promise<number>);
    const leave = (): void => void redis.ask((client) => client.hdel(name, id));
    while (((await stand('waits')) ?? 0) >= concurrency) {
      if (signal) await sleep(systemClock, ASK_EVERY_MS, signal);
      if (signal && !signal.aborted) continue;
      leave();
      signal?.throwIfAborted();
      return undefined;
    }
    const timer = setInterval(() => void stand('runs'), RENEW_EVERY_MS).unref();
    return () => (clearInterval(timer), leave());
  };
}
