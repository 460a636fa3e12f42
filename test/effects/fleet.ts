import { onTestFinished } from 'vitest';
import { SimulatedNode } from '../simulation/node.ts';
import { World } from '../simulation/world.ts';
import { OPERATOR } from '../support/harness.ts';
import { ANN, shopConfig } from './support.ts';

/** The shop on the simulation's clock and store, with no faults but those that the test makes. */
export async function openFleet(tools, config = {}) {
  const world = await new World(1).open();
  const { clock, store } = world;
  world.faultsLeft = 0;
  const logged = [];
  const start = (given) =>
    new SimulatedNode(world).start({ ...shopConfig(given), log: (entry) => logged.push(entry), ...config });
  let node = await start(tools);
  onTestFinished(() => (node.kill(), store.close()));
  let sent = 0;

  /** The function that it returns sends the same task each time. */
  function task(answers, session = 's', user = ANN) {
    const given = { agent: 'front', session, user, input: JSON.stringify(answers), idempotencyKey: `task${sent++}` };
    return () =>
      node.harness.execute(given).then((run) => ({ ...run, told: run.status === 'completed' && JSON.parse(run.text) }));
  }
  const use = <T>(request: (harness) => Promise<T>) => clock.until(request(node.harness), 3_600_000);

  return {
    clock,
    store,
    logged,
    task,
    use,
    chat: (...given) => use(task(...given)),
    decide: (wait, decision) => use((harness) => harness.decide(wait.id, { ...OPERATOR, ...decision })),
    outcomes: async () => (await use((harness) => harness.effects.list())).map(({ outcome }) => outcome),
    /** The process dies. Its successor, perhaps with other tools, sees that at once and does not wait for the lease. */
    async crash(nextTools = tools) {
      node.kill();
      await store.expire(node.host.runtime.leases.holder);
      node = await start(nextTools);
    },
  };
}
