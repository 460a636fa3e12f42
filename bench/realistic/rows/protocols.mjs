// The CPU of a step on Anthropic and on OpenAI Responses, against Chat Completions. A run's start and end count too.
import { openAgent, turn } from '../agent.mjs';
import { cpuMsFor, inTurns } from '../measure.mjs';

const STEPS = 10;
const MODELS = {
  'Chat Completions': {},
  Anthropic: { provider: 'anthropic', model: 'claude-sonnet-5-5', apiKey: 'none' },
  'OpenAI Responses': { provider: 'openai', model: 'gpt-6-luna', apiKey: 'none' },
};

export async function measure(setting) {
  const [harnesses, cases] = [[], {}];
  for (const [name, model] of Object.entries(MODELS)) {
    const harness = await openAgent(setting, { model });
    harnesses.push(harness);
    cases[name] = async () => (await cpuMsFor(() => turn(harness, STEPS))) / STEPS;
  }
  const { 'Chat Completions': chatMs, ...others } = await inTurns(cases, { warmUp: 60, rounds: 60 });
  await Promise.all(harnesses.map((harness) => harness.close()));
  return Object.entries(others).map(([name, ms]) => ({
    path: `CPU for a step on ${name}, against Chat Completions`,
    figure: ms / chatMs,
    goal: 1.3,
    from: `${ms.toFixed(2)} ms, ${chatMs.toFixed(2)} ms`,
  }));
}
