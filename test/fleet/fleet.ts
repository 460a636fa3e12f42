// Real `longrein` processes on one PostgreSQL, and a client that sends them orders.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished, vi } from 'vitest';
import { project } from '../support/cli.ts';
import { openAgent } from '../support/harness.ts';
import { TEST_KEY } from '../support/stores.ts';

const CONFIG = join(import.meta.dirname, 'shop.config.ts');

export const eventually = (check, timeout = 120_000) => vi.waitUntil(check, { timeout, interval: 50 });

/** The writes that an order's run makes. */
export const writesOf = (order: number) =>
  ['refund', 'notify', ...(order % 10 === 0 ? ['render'] : [])].map((tool) => `${tool}/${order}`);

export const tally = (words: string[]) =>
  Object.fromEntries([...Map.groupBy(words, String)].map(([word, { length }]) => [word, length]));

export async function allRuns(harness) {
  const runs = [];
  for (let page; (page = await harness.runs.list({ limit: 500, before: runs.at(-1)?.id })).length > 0;)
    runs.push(...page);
  return runs;
}

export function openFleet(services: { store: string; redis?: string; kafka?: string }) {
  const { folder, start } = project();
  const ledger = join(folder, 'ledger');
  writeFileSync(ledger, '');
  const pool = new pg.Pool({ connectionString: services.store }).on('error', () => {});
  onTestFinished(() => pool.end());
  const query = async (text, ...values) => (await pool.query(text, values)).rows;

  const nodes = [];
  function startNodeOn({ launcher = [], store = services.store }, ...args: string[]) {
    const FLEET = JSON.stringify({ ...services, store, key: TEST_KEY, ledger });
    const node = start([...args, '--concurrency', '16', '--config', CONFIG], { FLEET }, launcher);
    const held = () => query(`SELECT id, epoch FROM longrein_sessions WHERE holder LIKE $1`, `%:${node.child.pid}:%`);
    nodes.push({ ...node, args, held });
    return nodes.at(-1);
  }

  async function openClient() {
    const { harness } = await openAgent([], { store: services.store });
    // As a caller would, it sends an order again until it is acknowledged.
    const submit = (number: number) =>
      vi.waitFor(
        () =>
          harness.submit({
            input: String(number),
            idempotencyKey: `order-${number}`,
            user: { id: `user-${number % 50}` },
          }),
        { timeout: 120_000, interval: 250 },
      );
    const acknowledged = new Set<string>();
    let orders = 0;
    async function order(count: number) {
      const last = orders + count;
      const sender = async () => {
        while (orders < last) acknowledged.add((await submit(orders++)).id);
      };
      await Promise.all(Array.from({ length: 8 }, sender));
    }
    return { harness, order, acknowledged };
  }

  return {
    nodes,
    query,
    startNode: (...args: string[]) => startNodeOn({}, ...args),
    startNodeOn,
    openClient,
    atRest: () =>
      eventually(
        async () =>
          (
            await query(`SELECT FROM longrein_sessions WHERE due_at IS NOT NULL AND label IS NOT NULL LIMIT 1`).catch(
              () => [{}],
            )
          ).length === 0,
        600_000,
      ),
    /** By write, the ids of the processes that noted this of it. */
    noted(what: 'dispatched' | 'not-happened') {
      const found = new Map<string, number[]>();
      for (const line of readFileSync(ledger, 'utf8').split('\n')) {
        const [verb, write, pid] = line.split(' ');
        if (verb === what) found.set(write, [...(found.get(write) ?? []), Number(pid)]);
      }
      return found;
    },
  };
}
