// Runs a second through `submit` and a worker, against `execute`, with 64 under way. One process does all of it.
import { inputFor, openAgent, turn, userOf } from '../agent.mjs';
import { cpuMsFor, median } from '../measure.mjs';

const [AT_ONCE, USERS, WARM_UP, ROUNDS] = [64, 50, 2, 5];

/** The wall time and the CPU time of a run. */
async function timesOf(runs, run) {
  let next = 0;
  async function caller() {
    while (next < runs) await run(userOf(next++ % USERS));
  }
  const startMs = performance.now();
  const cpuMs = await cpuMsFor(() => Promise.all(Array.from({ length: AT_ONCE }, caller)));
  return { wallMs: (performance.now() - startMs) / runs, cpuMs: cpuMs / runs };
}

export async function measure(setting) {
  const ends = new Map();
  const endOf = (id) => ends.get(id) ?? ends.set(id, Promise.withResolvers()).get(id);
  const hooks = { onTaskComplete: ({ result }) => endOf(result.id).resolve(result.status) };
  const harness = await openAgent(setting, { config: { hooks } });
  void harness.work({ concurrency: AT_ONCE });

  async function submit(steps, user) {
    const { id } = await harness.submit({ input: inputFor(steps), user });
    const status = await endOf(id).promise;
    if (status !== 'completed') throw new Error(`A run is ${status}.`);
  }

  async function compare(steps, runs) {
    const rounds = [];
    for (let round = 0; round < WARM_UP + ROUNDS; round++) {
      const direct = await timesOf(runs, (user) => turn(harness, steps, { user }));
      rounds.push({ direct, queued: await timesOf(runs, (user) => submit(steps, user)) });
    }
    const of = (figure) => median(rounds.slice(WARM_UP).map(figure));
    const [direct, queued] = ['direct', 'queued'].map(
      (way) =>
        `${of((it) => 1000 / it[way].wallMs).toFixed(0)} a second at ${of((it) => it[way].cpuMs).toFixed(2)} ms of CPU`,
    );
    return {
      path: `Runs a second through submit and a worker, against execute, with ${steps} calls in a run`,
      figure: of((it) => it.direct.wallMs / it.queued.wallMs),
      goal: 0.85,
      from: `${queued}, ${direct}`,
    };
  }
  const lines = [await compare(2, 320), await compare(10, 128)];
  await harness.close();
  return lines;
}
