import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openAgent } from '../support/harness.ts';
import { onEachStore, TEST_KEY } from '../support/stores.ts';

const [SESSIONS, KEYS] = [64, 100];
/** How many of the keys each session asks for. */
const ASKED = Number(process.env.ONCE_ASKED ?? 25);
/** Longer than a lease. */
const FROZEN_MS = 12_000;

onEachStore('three workers that are killed and frozen', (newStore) => {
  test('refund each order once, though the bank drops no repeated request', { timeout: 300_000 }, async () => {
    const store = await newStore();
    const paid: { order: number; key: string }[] = [];
    const workers = new Map();
    const faults = new Map([
      [10, 'kill before'],
      [20, 'freeze after'],
      [35, 'kill after'],
      [50, 'freeze before'],
      [70, 'kill before'],
      [85, 'kill after'],
    ]);
    let requests = 0;

    function strike(fault: string, pid: number) {
      const worker = workers.get(pid);
      if (fault.startsWith('freeze')) {
        worker?.kill('SIGSTOP');
        setTimeout(() => worker?.kill('SIGCONT'), FROZEN_MS).unref();
      } else if (workers.delete(pid)) {
        worker.kill('SIGKILL');
        startWorker();
      }
    }

    const server = createServer((request, response) => {
      const { order, key, deadline, pid } = Object.fromEntries(new URL(request.url, 'http://bank').searchParams);
      const answer = (ok: boolean) => void response.writeHead(ok ? 200 : 404).end();
      if (request.method === 'GET') return answer(paid.some((payment) => payment.key === key));
      const fault = faults.get(++requests);
      if (fault) strike(fault, Number(pid));
      if (fault?.endsWith('before')) return void request.socket.destroy();
      if (Date.now() > Number(deadline)) return answer(false);
      paid.push({ order: Number(order), key });
      return answer(true);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');

    function startWorker() {
      const settings = JSON.stringify({ store, key: TEST_KEY, bank: `http://127.0.0.1:${server.address().port}` });
      const worker = fork(join(import.meta.dirname, 'once-worker.ts'), [settings], { execArgv: [] });
      workers.set(worker.pid, worker);
    }

    const { harness } = await openAgent([], { store });
    onTestFinished(() => {
      for (const worker of workers.values()) worker.kill('SIGKILL');
      server.close().closeAllConnections();
    });
    const limits = { toolCalls: Infinity, toolCallsPerMinute: Infinity, time: Infinity };
    for (let n = 0; n < SESSIONS; n++) {
      // Neighbours start at the same order, so that they meet at every one.
      const orders = Array.from({ length: ASKED }, (_, step) => (step + 25 * (n % 4)) % KEYS);
      await harness.submit({ session: `s${n}`, user: { id: `user${n % 16}` }, input: JSON.stringify(orders), limits });
    }
    for (let n = 0; n < 3; n++) startWorker();

    await vi.waitUntil(
      async () => {
        // A reconcile that was frozen past its time limit leaves the question to a person, who asks the bank.
        for (const { id, idempotencyKey } of await harness.waits.list()) {
          const happened = paid.some(({ key }) => key === idempotencyKey);
          const verdict = happened ? { action: 'resolve', result: 'Refunded.' } : { action: 'retry' };
          await harness.decide(id, { ...verdict, operator: true, drive: false }).catch(() => {});
        }
        return (await harness.runs.list({ status: 'completed', limit: SESSIONS })).length === SESSIONS;
      },
      { timeout: 280_000, interval: 500 },
    );
    expect(paid.map(({ order }) => order).toSorted((a, b) => a - b)).toEqual([...Array(KEYS).keys()]);
    const entries = await harness.effects.list({ limit: 10_000 });
    expect(entries.filter(({ outcome }) => outcome !== 'failed').map(({ outcome }) => outcome)).toEqual(
      Array(KEYS).fill('succeeded'),
    );
    expect((await harness.audit.verify()).ok).toBe(true);
  });
});
