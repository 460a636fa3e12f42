// The statements that stand in a row before the model's first request, and from one request to the next.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { inLockstep } from '../../../test/support/lockstep.ts';
import { FEATURES, openAgent, turn } from '../agent.mjs';
import { median } from '../measure.mjs';

const [RUNS, STEPS] = [15, 4];

async function count(setting, features) {
  const harness = await openAgent(setting, features);
  await turn(harness, STEPS);
  const database = inLockstep(pg.Client.prototype, ['query']);
  let requests = [];
  const note = () => requests.push(database.rounds);
  subscribe('undici:request:create', note);
  const [first, step] = [[], []];
  for (let index = 0; index < RUNS; index++) {
    // Memory learns from a turn after it has ended. Meanwhile another caller keeps the checks of the keys fresh.
    await sleep(100);
    await harness.runs.list({ limit: 1 });
    const before = database.rounds;
    requests = [];
    await turn(harness, STEPS);
    first.push(requests[0] - before);
    step.push(...requests.slice(1).map((rounds, at) => rounds - requests[at]));
  }
  unsubscribe('undici:request:create', note);
  database.stop();
  await harness.close();
  return { first: median(first), step: median(step) };
}

export async function measure(setting) {
  const [plain, featured] = [await count(setting), await count(setting, FEATURES)];
  const line = (path, name) => ({ path, figure: featured[name], goal: 2, from: `${plain[name]} for the plain agent` });
  return [
    line("Round trips in a row before the model's request, with features", 'first'),
    line('The same, for each step', 'step'),
  ];
}
