// The CPU of a step with memory, guardrails and two budgets, against the plain agent's. A run's start and end count too.
import { FEATURES, openAgent, turn, userOf } from '../agent.mjs';
import { cpuMsFor, inTurns } from '../measure.mjs';

const [STEPS, USERS] = [10, 20];

export async function measure(setting) {
  const harnesses = [await openAgent(setting), await openAgent(setting, FEATURES)];
  let count = 0;
  const stepOf = (harness) => async () =>
    (await cpuMsFor(() => turn(harness, STEPS, { user: userOf((count++ >> 1) % USERS) }))) / STEPS;
  const { plain, featured } = await inTurns(
    { plain: stepOf(harnesses[0]), featured: stepOf(harnesses[1]) },
    { warmUp: 60, rounds: 60 },
  );
  await Promise.all(harnesses.map((harness) => harness.close()));
  const from = `${featured.toFixed(2)} ms, ${plain.toFixed(2)} ms`;
  return [{ path: 'CPU for a step with features, against the plain agent', figure: featured / plain, goal: 1.3, from }];
}
