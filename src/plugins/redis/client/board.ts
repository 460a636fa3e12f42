import { randomUUID } from 'node:crypto';
import type { Redis } from './connection.ts';

// Ages are taken on Redis's clock, since the nodes' own may differ.
const EXCHANGE = `
local time = redis.call('TIME')
local now, lifetime = time[1] * 1000 + math.floor(time[2] / 1000), tonumber(ARGV[3])
redis.call('HSET', KEYS[1], ARGV[1], string.format('%015d', now) .. ARGV[2])
redis.call('PEXPIRE', KEYS[1], lifetime)
local all, others = redis.call('HGETALL', KEYS[1]), {}
for at = 1, #all, 2 do
  local node, age = all[at], now - (tonumber(all[at + 1]:sub(1, 15)) or 0)
  if math.abs(age) > lifetime then redis.call('HDEL', KEYS[1], node)
  elseif node ~= ARGV[1] then others[#others + 1] = {node, age, all[at + 1]:sub(16)} end
end
return others`;

type Posted = [node: Buffer, ageMs: number, sealed: Buffer];

/** Where each node posts its latest report and reads the others'. One that is not renewed is soon gone. */
export class Board<Report> {
  readonly #redis: Redis;
  readonly #name: string;
  readonly #lifetimeMs: number;
  readonly #node = randomUUID();

  constructor(redis: Redis, kind: string, lifetimeMs: number) {
    this.#redis = redis;
    this.#name = redis.name(kind);
    this.#lifetimeMs = lifetimeMs;
  }

  async exchange(own: Report): Promise<{ report: Report; ageMs: number }[]> {
    const [redis, name] = [this.#redis, this.#name];
    const sealed = redis.keyFor(this.#node).seal(name, JSON.stringify(own));
    const others = await redis.ask(
      (client) =>
        client.callBuffer('eval', EXCHANGE, 1, name, this.#node, sealed, this.#lifetimeMs) as Promise<Posted[]>,
    );
    return (others ?? []).flatMap(([node, ageMs, theirs]) => {
      const text = redis.keyFor(node.toString()).tryUnseal(name, theirs)?.toString();
      return text === undefined ? [] : [{ report: JSON.parse(text) as Report, ageMs }];
    });
  }
}
