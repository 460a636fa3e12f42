// A workflow written as data: a straight list of steps.
import { LongreinError } from '../errors.ts';
import { toText } from '../json.ts';
import type { Retry } from '../tools/tool.ts';
import type { Duration } from '../units.ts';
import { fill, valueAt } from './template.ts';
import type { AskOptions, Flow, StepSpec, WorkflowDefinition } from './workflow.ts';

type Failure = {
  /** Fields of the result that must not be empty. */
  expect?: string[];
  retry?: Retry;
  fallback?: SequenceAction[];
  compensate?: { tool: string; args?: unknown };
};

export type SequenceAction =
  | ({ tool: string; args?: unknown; timeout?: Duration } & Failure)
  | ({ agent: string; input: unknown } & Failure)
  | ({ ask: string } & AskOptions)
  | { sleep: Duration };

export type Sequence = { steps: (SequenceAction & { key: string })[]; output?: unknown };

type Values = { input: unknown; user: unknown; steps: Record<string, unknown> };

const requiring = (fields: string[]) => (result: unknown) => {
  const empty = fields.find((field) => (valueAt(result, field.split('.')) ?? '') === '');
  if (empty !== undefined) throw new Error(`"${empty}" is empty.`);
  return true;
};

function specOf(action: SequenceAction, values: Values): StepSpec {
  if ('sleep' in action) return action;
  if ('ask' in action) return { ...action, ask: toText(fill(action.ask, values)) };
  const { expect, fallback, compensate, ...rest } = action;
  const recovery = {
    check: expect && requiring(expect),
    fallback: fallback?.map((each) => specOf(each, values)),
    compensate: compensate && {
      tool: compensate.tool,
      args: (result: unknown) => fill(compensate.args, { ...values, result }),
    },
  };
  return 'tool' in rest
    ? { ...rest, ...recovery, args: fill(rest.args, values) }
    : { ...rest, ...recovery, input: fill(rest.input, values) };
}

async function take(flow: Flow, key: string, spec: StepSpec): Promise<unknown> {
  if ('sleep' in spec) return flow.sleep(key, spec.sleep);
  if ('tool' in spec) return flow.tool(key, spec.tool, spec.args, spec);
  if ('agent' in spec) return flow.agent(key, spec.agent, spec.input, spec);
  const reply = 'ask' in spec ? await flow.ask(key, spec.ask, spec) : undefined;
  if (reply?.approved) return reply;
  // A sequence has no branch to take, so it must not go on as if the answer were yes.
  const note = reply?.note ? ` Their note: ${reply.note}` : '';
  throw new LongreinError('step_denied', `The step "${key}" was not approved.${note}`, 'Start a new run.');
}

/** Its output is the last step's result, unless it names another. */
export function runSequence({ steps, output }: Sequence): WorkflowDefinition['run'] {
  return async (flow, input: unknown) => {
    const values: Values = { input, user: flow.run.user, steps: Object.create(null) as Values['steps'] };
    let last: unknown;
    for (const { key, ...action } of steps) last = values.steps[key] = await take(flow, key, specOf(action, values));
    return output === undefined ? last : fill(output, values);
  };
}
