import { expect, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { Journal } from '../../src/kernel/journal/journal.ts';
import { assembleHost, openHost } from '../../src/kernel/plugin/host.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, never, OPERATOR, testTool } from '../support/harness.ts';
import { onEachStore, TEST_KEY } from '../support/stores.ts';
import { program } from './support.ts';

const IDS = Array.from({ length: 20 }, (_, n) => `n${n}`);
const CODE = `const receipts = [];
for (const id of ${JSON.stringify(IDS)}) receipts.push(await tools.pay({ id }));
return receipts.join();`;

onEachStore('a program of 20 writes and one approval', (newStore) => {
  test('repeats no write and keeps its approval, at whichever commit it is killed', { timeout: 300_000 }, async () => {
    let paid: string[] = [];
    const reply = byStep(program(CODE), undefined);
    const config = {
      store: await newStore(),
      key: TEST_KEY,
      log() {},
      models: { model: scriptedModel((request) => reply(request) ?? request.messages.at(-1).content) },
      tools: [
        testTool('pay', 'write', ({ id }) => (paid.push(id), `paid ${id}`), {
          approval: { when: ({ id }) => id === 'n10' },
        }),
      ],
      agents: { main: { model: 'model', instructions: 'Pay.', tools: ['pay'], code: true } },
    };
    const project = await deploy(config);
    const host = await openHost(project);
    const survivor = host.harness();

    /** A harness whose store falls silent at that commit, just before it or just after. */
    function doomed(commit: number, isAfter: boolean) {
      const death = Promise.withResolvers<undefined>();
      let [commits, isDead] = [0, false];
      const inFlight = new Set();
      const die = () => {
        isDead = true;
        void Promise.allSettled(inFlight).then(() => death.resolve(undefined));
        return never();
      };
      const call = async (name: string, args: unknown[]) => {
        if (isDead) return never();
        const isFatal = name === 'append' && ++commits === commit;
        if (isFatal && !isAfter) return die();
        const work = host.journal.store[name](...args);
        inFlight.add(work);
        const result = await work;
        return isFatal ? die() : isDead ? never() : result;
      };
      const store = new Proxy(
        {},
        {
          get:
            (_, name: string) =>
            (...args) =>
              call(name, args),
        },
      );
      const journal = new Journal(store, host.journal.keyring, host.journal.clock);
      const { harness, runtime } = assembleHost(project, journal, host.database);
      // It is never closed, so it must start no thread or connection of its own.
      const { wakeups, leaseKeeper } = host.runtime.services;
      Object.assign(runtime.services, { wakeups, leaseKeeper });
      return { harness: harness(), death: death.promise };
    }

    /** Drives the task as its caller and a truthful person would. */
    async function finish(harness, task, approvals: Set<string>) {
      for (let run = await harness.execute(task); ;) {
        const [wait] = run.waits;
        if (!wait) return run;
        const { id } = wait.args;
        if (wait.kind === 'approval') approvals.add(wait.id);
        const decision =
          wait.kind === 'approval'
            ? { action: 'approve' }
            : // The person does by hand what the dead process never sent.
              { action: 'resolve', result: `paid ${paid.includes(id) ? id : (paid.push(id), id)}` };
        run = await harness.decide(wait.id, { ...decision, ...OPERATOR });
      }
    }

    let kills = 0;
    try {
      for (let hasSurvived = false; !hasSurvived; kills++) {
        paid = [];
        const [commit, isAfter] = [1 + (kills >> 1), kills % 2 === 1];
        const task = { input: 'Pay.', idempotencyKey: `task ${kills}` };
        const approvals = new Set<string>();
        const { harness, death } = doomed(commit, isAfter);
        let run = await Promise.race([finish(harness, task, approvals), death]);
        hasSurvived = run !== undefined;
        await host.database.query(sql`UPDATE longrein_sessions SET holder = NULL, due_at = 0 WHERE holder IS NOT NULL`);
        run ??= await finish(survivor, task, approvals);
        expect({ text: run.text, paid, approvals: approvals.size }, `commit ${commit}`).toEqual({
          text: IDS.map((id) => `paid ${id}`).join(),
          paid: IDS,
          approvals: 1,
        });
      }
      expect(kills).toBeGreaterThan(2 * IDS.length);
      expect((await survivor.audit.verify()).ok).toBe(true);
    } finally {
      await survivor.close();
    }
  });
});
