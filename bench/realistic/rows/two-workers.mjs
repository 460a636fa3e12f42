// Turn 200 of a session that stays with one worker, and of one that alternates between two, as behind a load balancer.
import { openAgent, turn } from '../agent.mjs';
import { cpuMsFor, inTurns, median } from '../measure.mjs';

const [TURNS, MEASURED, NEWCOMERS] = [200, 40, 5];

export async function measure(setting) {
  const workers = [await openAgent(setting), await openAgent(setting)];
  let count = 0;
  const { one, two } = await inTurns(
    {
      one: () => cpuMsFor(() => turn(workers[0], 1, { session: 'one' })),
      two: () => cpuMsFor(() => turn(workers[count++ % 2], 1, { session: 'two' })),
    },
    { warmUp: TURNS - MEASURED / 2, rounds: MEASURED },
  );
  const firstTurns = [];
  for (let index = 0; index < NEWCOMERS; index++) {
    const newcomer = await openAgent(setting);
    await turn(newcomer, 1);
    firstTurns.push(await cpuMsFor(() => turn(newcomer, 1, { session: 'two' })));
    workers.push(newcomer);
  }
  await Promise.all(workers.map((worker) => worker.close()));
  const line = (path, ms, goal) => ({
    path,
    figure: ms / one,
    goal,
    from: `${ms.toFixed(1)} ms, ${one.toFixed(1)} ms`,
  });
  return [
    line('CPU for turn 200 on two workers, against one', two, 1.5),
    line('The same, on a worker that never saw the session', median(firstTurns), ''),
  ];
}
