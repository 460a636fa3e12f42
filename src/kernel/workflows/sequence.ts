// A workflow written as data: a straight list of steps.
import { LongreinError } from '../../base/errors.ts';
import { toText } from '../../base/json.ts';
import type { Duration } from '../../base/units.ts';
import type { Retry } from '../../tools/tool.ts';
import { fill, valueAt } from './template.ts';
import type { Action, AskOptions, Flow, Work, WorkflowDefinition } from './workflow.ts';

type Failure = {
  /** Fields of the result that must not be empty. */
  expect?: string[];
  /** Laid over the tool's or the config's. */
  retry?: Retry;
  /** Tried in order once the step has surely failed. */
  fallback?: Call[];
  /** Undoes the step if the run later fails or is cancelled. */
  compensate?: {
    /** The tool that undoes it. */
    tool: string;
    /** Its arguments, which may also use `{{result}}`. */
    args?: unknown;
  };
};

type Call = Failure &
  (
    | {
        /** Calls this tool, as the task's user. */
        tool: string;
        /** The tool's arguments, with placeholders such as `{{input.order}}`. */
        args?: unknown;
        /** A business key, such as `'{{input.order}}'`, with which the tool succeeds at most once. */
        once?: string;
        /** For each try, in place of the tool's. */
        timeout?: Duration;
      }
    | {
        /** Runs this agent as a child. */
        agent: string;
        /** The input of the agent or the workflow, with placeholders. */
        input: unknown;
      }
    | {
        /** Runs this workflow as a child. */
        workflow: string;
        /** The input of the agent or the workflow, with placeholders. */
        input?: unknown;
      }
  );

export type SequenceAction =
  | Call
  | ({
      /** A question for a person. Anything but `approve` fails the run. */
      ask: string;
    } & AskOptions)
  | {
      /** Pauses, and holds no process meanwhile. */
      sleep: Duration;
    }
  | {
      /** Waits for this signal. Its data is the step's result. */
      receive: string;
      /** The run fails if the signal has not come by then. */
      within?: Duration;
    };

export type Sequence = {
  /** Done one after another. */
  steps: readonly (SequenceAction & {
    /** Names the step, and its result as `{{steps.KEY}}`. */
    key: string;
  })[];
  /** The run's output, with placeholders. By default the last step's result. */
  output?: unknown;
};

type Values = { input: unknown; user: unknown; steps: Record<string, unknown> };

const requiring = (fields: string[]) => (result: unknown) => {
  const empty = fields.find((field) => (valueAt(result, field.split('.')) ?? '') === '');
  if (empty !== undefined) throw new Error(`"${empty}" is empty.`);
  return true;
};

function specOf(call: Call, values: Values): Exclude<Action, Work | { run: Work }> {
  const { expect, fallback, compensate, ...rest } = call;
  const recovery = {
    check: expect && requiring(expect),
    fallback: fallback?.map((each) => specOf(each, values)),
    compensate: compensate && {
      tool: compensate.tool,
      args: (result: unknown) => fill(compensate.args, { ...values, result }),
    },
  };
  return 'tool' in rest
    ? {
        ...rest,
        ...recovery,
        args: fill(rest.args, values),
        ...('once' in rest && { once: fill(rest.once, values) as string }),
      }
    : { ...rest, ...recovery, input: fill(rest.input, values) };
}

async function take(flow: Flow, key: string, action: SequenceAction, values: Values): Promise<unknown> {
  if ('sleep' in action) return flow.sleep(key, action.sleep);
  if ('receive' in action) {
    const data = await flow.receive(key, action.receive, { within: action.within });
    if (data !== undefined) return data;
    throw new LongreinError('step_failed', `The signal "${action.receive}" did not come in time.`, 'Start a new run.');
  }
  if (!('ask' in action)) {
    const spec = specOf(action, values);
    if ('workflow' in spec) return flow.workflow(key, spec.workflow, spec.input, spec);
    return 'tool' in spec ? flow.tool(key, spec.tool, spec.args, spec) : flow.agent(key, spec.agent, spec.input, spec);
  }
  const reply = await flow.ask(key, toText(fill(action.ask, values)), action);
  if (reply.approved) return reply;
  // A sequence has no branch to take, so it must not go on as if the answer were yes.
  const note = reply.note ? ` Their note: ${reply.note}` : '';
  throw new LongreinError('step_denied', `The step "${key}" was not approved.${note}`, 'Start a new run.');
}

/** Its output is the last step's result, unless it names another. */
export function runSequence({ steps, output }: Sequence): WorkflowDefinition['run'] {
  return async (flow, input: unknown) => {
    const values: Values = { input, user: flow.run.user, steps: Object.create(null) as Values['steps'] };
    let last: unknown;
    for (const { key, ...action } of steps) last = values.steps[key] = await take(flow, key, action, values);
    return output === undefined ? last : fill(output, values);
  };
}
