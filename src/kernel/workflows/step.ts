// Every kind of step is a tool, so it goes through the call pipeline and follows the effect table.
import { messageOf, ToolError } from '../../base/errors.ts';
import { digestValue, toJson, toStorable } from '../../base/json.ts';
import type { RetryPolicy } from '../../base/resilience/retry.ts';
import { findExcess } from '../../base/size.ts';
import { suggest } from '../../base/spelling.ts';
import { toMs } from '../../base/units.ts';
import { Parked, WithFiles } from '../../tools/outcomes.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import { DEFAULT_TIMEOUT_MS, type Effect, EFFECTS, type Tool } from '../../tools/tool.ts';
import type { CallResult, EventOf, CallState } from '../runtime/events.ts';
import { Halt } from '../runtime/scope.ts';
import type { StepOptions, ToolOptions, Work } from './workflow.ts';

export type Step = {
  /** What the step is, then a line with a digest of what must not change. */
  what: string;
  /** What it was under its tool's other names. */
  alsoKnownAs?: readonly string[];
  undoable?: true;
  /** Asked for only when the journal does not have the step. */
  propose(): Pick<EventOf<'step.proposed'>, 'effect' | 'tool' | 'arguments' | 'onlyReads'>;
  toolFor(call: CallState): Tool | CallResult;
};

/** A mistake in the workflow's code. It fails the run and undoes nothing, so mended code can go on. */
export const misuse = (key: unknown, problem: string, hint: string): Halt =>
  new Halt({
    status: 'failed',
    error: {
      code: 'invalid_step',
      message: `The step ${JSON.stringify(key)} ${problem}.`,
      hint: `${hint} Then resume the run.`,
    },
  });

export function durationOf(key: string, name: string, duration: unknown): number {
  const ms = toMs(duration);
  if (ms !== undefined && Number.isFinite(ms)) return ms;
  throw misuse(key, `has a ${name} that is not a finite duration`, "Write milliseconds, or text such as '30s'.");
}

/** What is wrong with the result, if the step's check finds anything. */
async function faultOf(options: ToolOptions, result: unknown): Promise<string | undefined> {
  try {
    return (await options.check?.(toStorable(result))) ? undefined : 'Its result did not pass the check.';
  } catch (error) {
    return `Its result did not pass the check: ${messageOf(error)}`;
  }
}

/** A call that acts and then returns a wrong result may have had its effect, so only a read has surely failed. */
async function checked(options: ToolOptions, effect: Effect, result: unknown): Promise<unknown> {
  if (result instanceof Parked) return result;
  const fault = await faultOf(options, result instanceof WithFiles ? result.value : result);
  if (fault === undefined) return result;
  throw effect === 'read' ? new ToolError(fault, { retryable: true }) : new Error(fault);
}

/** Checks a step's options, and gives the function that lays them over a tool. */
export function applyOptions(key: string, options: ToolOptions): (tool: Tool) => Tool {
  const { timeout, retry, escalate } = options;
  const timeoutMs = timeout === undefined ? undefined : durationOf(key, 'timeout', timeout);
  const delayMs = retry?.delay === undefined ? undefined : durationOf(key, 'delay', retry.delay);
  if (timeoutMs === 0) throw misuse(key, 'has a timeout of 0', 'Give it time to run.');
  if (retry?.attempts !== undefined && !(Number.isInteger(retry.attempts) && retry.attempts >= 0))
    throw misuse(key, 'has a wrong `retry.attempts`', 'Write a whole number, 0 or more.');
  if (!timeoutMs && !retry && !options.check && !options.reconcile && escalate !== false) return (tool) => tool;

  return (tool) => {
    const reconcile: Tool['reconcile'] = options.reconcile ? (_, call) => options.reconcile!(call) : tool.reconcile;
    const changed: Tool = {
      ...tool,
      reconcile,
      escalates: escalate,
      timeoutMs: timeoutMs ?? tool.timeoutMs,
      retry: { attempts: retry?.attempts ?? tool.retry.attempts, delayMs: delayMs ?? tool.retry.delayMs },
    };
    if (!options.check) return changed;
    changed.findFault = (result) => faultOf(options, result);
    changed.execute = async (args, call) => checked(options, tool.effect, await tool.execute(args, call));
    changed.reconcile &&= async (args, call) => {
      const answer = await reconcile!(args, call);
      if (answer.happened) await checked(options, tool.effect, answer.result);
      return answer;
    };
    return changed;
  };
}

export const stepTool = (key: string, effect: Effect, retry: RetryPolicy, execute: Tool['execute']): Tool => ({
  name: key,
  effect,
  spec: { name: key, description: '', inputSchema: {} },
  validate: (value) => ({ value }),
  execute,
  timeoutMs: DEFAULT_TIMEOUT_MS,
  retry,
  repeatable: true,
  isStep: true,
});

export function codeStep(key: string, work: Work, options: StepOptions, retry: RetryPolicy): Step {
  const { effect = 'write' } = options;
  if (!EFFECTS.includes(effect)) throw misuse(key, `has the effect "${effect}"`, `Use one of: ${EFFECTS.join(', ')}.`);
  const tool = applyOptions(key, options)(stepTool(key, effect, retry, (_, call) => work(call)));
  return { what: 'a function', propose: () => ({ effect }), toolFor: () => tool };
}

export function storable(key: string, value: unknown): unknown {
  const excess = findExcess(value);
  if (excess) throw misuse(key, `was given what cannot be stored: it is ${excess}`, 'Pass less, as plain data.');
  return toStorable(value);
}

export function toolStep(key: string, name: string, given: unknown, options: ToolOptions, tools: ToolRegistry): Step {
  const args = storable(key, given ?? {});
  const withOptions = applyOptions(key, options);
  const [named, digest] = [tools.find(name), digestValue(args)];
  const whatOf = (each: string): string => `the tool ${each}\n${digest}`;
  return {
    what: whatOf(name),
    alsoKnownAs: [named?.name ?? name, ...(named?.aliases ?? [])].map(whatOf),
    propose() {
      const tool = tools.find(name);
      if (!tool) throw misuse(key, `calls "${name}", which is not a tool`, suggest(`${name}`, tools.names()));
      return { effect: tool.effect, tool: tool.name, arguments: toJson(args) };
    },
    toolFor(call) {
      const tool = tools.find(call.tool);
      return tool ? withOptions(tool) : { outcome: 'invalid', content: `Not run: ${call.tool} is no longer a tool.` };
    },
  };
}
