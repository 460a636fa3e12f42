import { LongreinError } from '../errors.ts';
import type { RetryPolicy } from '../resilience/retry.ts';
import { type CallContext, DEFAULT_TIMEOUT_MS, EFFECTS, type Tool } from '../tools/tool.ts';
import { toMs } from '../units.ts';
import type { StepOptions } from './workflow.ts';

const LONGEST_KEY = 256;

export const invalidStep = (key: unknown, problem: string, hint: string): LongreinError =>
  new LongreinError('invalid_step', `The step ${JSON.stringify(key)} ${problem}.`, hint);

/** A step is a tool with no arguments, so it takes the one way of a call and follows the effect table. */
export function stepAsTool(
  key: string,
  work: (call: CallContext) => unknown,
  options: StepOptions,
  retry: RetryPolicy,
): Tool {
  const { effect = 'write', timeout = DEFAULT_TIMEOUT_MS } = options;
  const [timeoutMs, delayMs] = [toMs(timeout), toMs(options.retry?.delay ?? retry.delayMs)];
  if (typeof key !== 'string' || key === '' || key.length > LONGEST_KEY || typeof work !== 'function') {
    throw invalidStep(
      key,
      `needs a key of 1 to ${LONGEST_KEY} characters and a function`,
      "Write flow.step('charge', () => …).",
    );
  }
  if (!EFFECTS.includes(effect))
    throw invalidStep(key, `has the effect "${effect}"`, `Use one of: ${EFFECTS.join(', ')}.`);
  if (!timeoutMs || timeoutMs === Infinity || delayMs === undefined) {
    throw invalidStep(
      key,
      'has a timeout or delay that is not a finite duration',
      "Write milliseconds, or text such as '30s'.",
    );
  }
  return {
    name: key,
    effect,
    spec: { name: key, description: '', inputSchema: {} },
    validate: (value) => ({ value }),
    execute: (_, call) => work(call),
    reconcile: options.reconcile && ((_, call) => options.reconcile!(call)),
    timeoutMs,
    retry: { attempts: options.retry?.attempts ?? retry.attempts, delayMs },
    repeatable: true,
  };
}
