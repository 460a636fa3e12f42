import { TestClock } from '../support/clock.ts';
import { OPERATOR, openTestHarness } from '../support/harness.ts';

/** A harness with one workflow, `w`, and time that moves only while a request is under way. */
export async function openFlow(run, { clock = new TestClock(), version = undefined, ...config } = {}) {
  const { harness, logged } = await openTestHarness({ workflows: [{ name: 'w', version, run }], ...config }, clock);
  return {
    harness,
    logged,
    clock,
    start: (input?, task = {}) => clock.until(harness.execute({ workflow: 'w', input, ...task })),
    resume: ({ id }) => clock.until(harness.resume(id)),
    decide: ({ waits }, action, more = {}) =>
      clock.until(harness.decide(waits[0].id, { action, ...OPERATOR, ...more })),
  };
}
