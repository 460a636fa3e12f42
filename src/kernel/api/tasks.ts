// Checks a caller's task against the config, before anything is stored.
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { userOf } from '../../base/identity.ts';
import { isRecord, toStorable } from '../../base/json.ts';
import { findExcess } from '../../base/size.ts';
import { suggest } from '../../base/spelling.ts';
import type { Agent } from '../agents/agent.ts';
import { requirePrices } from '../agents/config.ts';
import type { Deployment } from '../deployment.ts';
import { randomHex } from '../runtime/addresses.ts';
import type { AcceptedTask, LimitChanges } from '../runtime/events.ts';
import type { Order } from '../runtime/intake.ts';
import { changeLimits } from '../runtime/limits.ts';
import type { Task } from '../runtime/run.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { signalContent } from '../runtime/signals.ts';
import { WORK_FIELDS } from '../runtime/task-keys.ts';

export const TASK_KEYS = [
  'agent',
  'workflow',
  'input',
  'user',
  'session',
  'idempotencyKey',
  'limits',
  'signal',
  'whenBusy',
  'selfApproval',
];
const WHEN_BUSY: unknown[] = [undefined, 'queue', 'join', 'interrupt', 'reject'];
const LONGEST_NAME = 512;

const invalid = (problem: string, hint: string): LongreinError => new LongreinError('invalid_task', problem, hint);

export function checkName(value: unknown, what: string): string {
  if (typeof value === 'string' && value !== '' && value.length <= LONGEST_NAME) return value;
  throw invalid(
    `\`${what}\` is not text of 1 to ${LONGEST_NAME} characters.`,
    'Pass a string, such as your own id for it.',
  );
}

/** A misspelt key must not pass as an absent one: it may be a person's edit, or a limit. */
export function checkKeys(given: object, keys: readonly string[], what: string, code: string): void {
  const stray = Object.keys(given).find((key) => !keys.includes(key));
  if (stray) throw new LongreinError(code, `${what} has the unknown key "${stray}".`, suggest(stray, keys));
}

export function limitsToResumeWith(options: { limits?: unknown }): LimitChanges | undefined {
  checkKeys(options, ['limits', 'onEvent'], 'The second argument of `resume`', 'invalid_options');
  return checkLimits(options.limits);
}

export const checkLimits = (limits: unknown): LimitChanges | undefined =>
  limits === undefined ? undefined : check(field.limits, limits, objectSource('limits'), 'invalid_task');

export function findAgent({ agents }: Deployment, name: string): Agent {
  const agent = agents.get(name);
  if (agent) return agent;
  throw new LongreinError('unknown_agent', `There is no agent "${name}" in this config.`, suggest(name, agents.keys()));
}

export function findWorkflow({ workflows }: Deployment, name: string) {
  const workflow = workflows.get(name);
  if (workflow) return workflow;
  throw new LongreinError(
    'unknown_workflow',
    `There is no workflow "${name}" in this config.`,
    suggest(name, workflows.keys()),
  );
}

export function signalOf(runId: string, name: string, data: unknown, options: { id?: string } = {}) {
  checkKeys(options, ['id'], 'The last argument of `signal`', 'invalid_options');
  const id = options.id === undefined ? undefined : checkName(options.id, 'id');
  return { runId: checkName(runId, 'runId'), name: checkName(name, 'signal'), id, content: signalContent(data) };
}

export function targetOf(deployment: Deployment, { agent, workflow }: Task): Pick<AcceptedTask, 'kind' | 'name'> {
  const { agents, workflows } = deployment;
  if (agent !== undefined && workflow !== undefined)
    throw invalid('The task names an agent and a workflow.', 'Keep one of them.');
  if (workflow !== undefined)
    return { kind: 'workflow', name: findWorkflow(deployment, checkName(workflow, 'workflow')).name };
  if (agent !== undefined) return { kind: 'agent', name: findAgent(deployment, checkName(agent, 'agent')).name };
  const [only] = agents.keys();
  if (only !== undefined && agents.size === 1) return { kind: 'agent', name: only };
  const names = [
    ...agents.keys().map((name) => `agent: '${name}'`),
    ...workflows.keys().map((name) => `workflow: '${name}'`),
  ];
  throw invalid(
    'The task does not say who is to do it.',
    names.length > 0 ? `Add one of: ${names.join(', ')}.` : 'Add an agent to the config.',
  );
}

/** A copy as the journal will hold it. */
function checkInput(input: unknown, kind: AcceptedTask['kind']): unknown {
  if (kind === 'agent' && (input ?? '') === '')
    throw invalid('The task has no `input`.', "Pass what the user said, as in { input: 'Hello' }.");
  if (input === undefined) return undefined;
  const excess = findExcess(input);
  if (excess)
    throw invalid(`The \`input\` is ${excess}.`, 'Pass text or plain data, and let a tool read more in parts.');
  return typeof input === 'string' ? input.toWellFormed() : toStorable(input);
}

function checkShape(task: Task, keys: readonly string[]): void {
  if (!isRecord(task)) throw invalid('The task is not an object.', "Pass one, as in { input: 'Hello' }.");
  checkKeys(task, keys, 'The task', 'invalid_task');
  if (!WHEN_BUSY.includes(task.whenBusy))
    throw invalid('`whenBusy` is wrong.', "Use 'queue', 'join', 'interrupt' or 'reject'.");
  if (task.signal !== undefined && !(task.signal instanceof AbortSignal)) {
    throw invalid('`signal` is not an AbortSignal.', 'Pass `controller.signal`.');
  }
}

let lastCreatedAtMs = 0;

/** Rises with every call, so that lists show tasks of one millisecond in their order. */
function creationTime(nowMs: number): number {
  const isSameInstant = nowMs <= lastCreatedAtMs && lastCreatedAtMs - nowMs < 1;
  return (lastCreatedAtMs = isSameInstant ? lastCreatedAtMs + 0.001 : nowMs);
}

export function orderFor(
  task: Task,
  deployment: Deployment,
  { addresses, services }: Runtime,
  pluginKeys: readonly string[],
): Order {
  checkShape(task, [...TASK_KEYS, ...pluginKeys]);
  const { kind, name } = targetOf(deployment, task);
  const user = userOf(task);
  const agent = kind === 'agent' ? findAgent(deployment, name) : undefined;
  const limits = changeLimits((agent ?? deployment).limits, checkLimits(task.limits));
  if (agent) requirePrices(agent, limits, 'invalid_task');
  const key = task.idempotencyKey === undefined ? undefined : checkName(task.idempotencyKey, 'idempotencyKey');
  const runId = addresses.run(user, key);
  // Named after the run, so that two senders of one key meet in one session.
  const session = task.session === undefined ? runId.replace('run_', 'session_') : checkName(task.session, 'session');
  const input = checkInput(task.input, kind);
  const createdAtMs = creationTime(services.clock.nowMs());
  return {
    task: {
      runId,
      session,
      kind,
      name,
      input,
      user,
      limits,
      traceId: randomHex(16),
      stableKeys: true,
      ...(task.selfApproval === true && { selfApproval: true }),
      createdAtMs,
      ...(task.whenBusy === 'join' && kind === 'agent' && { joins: true }),
    },
    hasIdempotencyKey: key !== undefined,
    given: key === undefined ? undefined : WORK_FIELDS.filter((each) => task[each] !== undefined),
    whenBusy: task.whenBusy,
    signal: task.signal,
  };
}
