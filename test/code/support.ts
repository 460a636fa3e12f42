import { byStep, calling, openAgent, resultsSeen } from '../support/harness.ts';

export const program = (code: string) => calling(['run_program', { code }]);

/** An agent in code mode whose scripted model runs these programs in each turn, one after another. */
export async function openCoder(codes: string | string[], { agent = {}, ...config } = {}) {
  const script = byStep(...[codes].flat().map(program), 'Done.');
  const opened = await openAgent(script, { agent: { code: true, ...agent }, provenance: {}, ...config });
  return { ...opened, told: () => resultsSeen(opened.model) };
}

/** What the model is told of one program. */
export async function tell(code: string, config = {}) {
  const { harness, told } = await openCoder(code, config);
  const run = await harness.execute({ input: 'Go.' });
  if (run.status !== 'completed') throw new Error(`The run is ${run.status}: ${run.error?.message}`);
  return told()[0];
}

export const idsOf = (tool) => tool.execute.mock.calls.map(([{ id }]) => id);
