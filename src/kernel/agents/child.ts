// Delegation. A child is a run in a session of its own, for the same user, and the call that started it parks while it waits.
import { ToolError } from '../../base/errors.ts';
import { missingPermission } from '../../base/permissions.ts';
import { Parked } from '../../tools/outcomes.ts';
import type { Validation } from '../../tools/schema.ts';
import type { CallContext, RunLimits, Tool } from '../../tools/tool.ts';
import type { AcceptedTask, Child } from '../runtime/events.ts';
import { familyOf } from '../runtime/fold/ledger.ts';
import { reasonOf } from '../runtime/reason.ts';
import { hasEnded, type Run } from '../runtime/run.ts';
import type { RunScope } from '../runtime/scope.ts';
import { findCall } from '../runtime/state.ts';
import { noticeOf } from '../runtime/talk/notices.ts';
import { argsForChild } from '../runtime/talk/shown-waits.ts';
import type { Agent, Colleague, CallableWorkflow } from './agent.ts';
import { ownTool, textSpec } from './own-tool.ts';

export const DEEPEST_CHILD = 3;
export const DEFAULT_SHARE = 0.5;
// The parent's limit of active time bounds the call, and not a deadline of its own.
const NO_DEADLINE_MS = 365 * 86_400_000;

/** A share of what the parent has neither spent nor set aside for its other children. */
function allot({ run }: RunScope, what: 'tokens' | 'cost', share: number): number | undefined {
  const limit = run.limits[what];
  if (limit === undefined) return undefined;
  const spent = what === 'cost' ? (run.usage.cost ?? 0) : run.usage.inputTokens + run.usage.outputTokens;
  const setAside = run.children.values().reduce((sum, child) => sum + (child[what] ?? 0), 0);
  const part = Math.max(0, limit - spent - setAside) * share;
  return what === 'cost' ? part : Math.floor(part);
}

function startChild(scope: RunScope, call: CallContext, agent: string, share: number): Child {
  const { addresses } = scope.services;
  const { user, session: parentSession } = scope.run.task;
  const { strayChildren, childSessions } = scope.session.state;
  // Counted in, so that a step that is tried again gets a new run, and not the one that failed or was cancelled.
  const count = scope.run.task.stableKeys
    ? (findCall(scope.session.state, call.callId)?.childrenStarted ?? 0)
    : childSessions.length + strayChildren.size;
  const runId = addresses.run(user, `\0${call.idempotencyKey}/${count}`);
  const session = `${parentSession.slice(0, 400)}/${runId}`;
  const child = {
    agent,
    runId,
    session,
    sessionId: addresses.session(user, session),
    tokens: allot(scope, 'tokens', share),
    cost: allot(scope, 'cost', share),
  };
  scope.append({ type: 'child.started', callId: call.callId, child });
  return child;
}

function childLimits({ run }: RunScope, own: RunLimits, { tokens, cost }: Child): RunLimits {
  const time = run.limits.time === undefined ? undefined : run.limits.time - run.activeMs;
  const limits = { ...own };
  for (const [name, most] of [
    ['tokens', tokens],
    ['cost', cost],
    ['time', time],
  ] as const) {
    if (most !== undefined) limits[name] = Math.min(limits[name] ?? Infinity, most);
  }
  return limits;
}

export async function mayHaveWritten({ services }: RunScope, child: Child | undefined): Promise<boolean> {
  if (!child) return false;
  const state = await services.records.state(child.sessionId).catch(() => undefined);
  return !state || state.run?.lastWrite !== undefined || state.childSessions.length > 0;
}

/** Calls of one answer run side by side, so the check for a duplicate write cannot see that two are the same. */
function refuseTwin({ run, session }: RunScope, { callId }: CallContext): void {
  if (run.children.has(callId)) return;
  const { fingerprint } = findCall(session.state, callId) ?? {};
  const twin = run.calls.find((each) => each.fingerprint === fingerprint && (run.children.has(each.id) || each.wrote));
  if (twin) throw new ToolError(`Not run: ${twin.id} has given the same task to this agent. Use its result.`);
}

function resultOfChild({ kind, name }: AcceptedTask, run: Run): unknown {
  if (run.status === 'completed') return kind === 'workflow' ? run.output : (run.output ?? run.text);
  const said = run.text?.trim() ? ` Its last words: ${JSON.stringify(run.text)}` : '';
  throw new ToolError(
    `The ${kind} "${name}" did not finish (${run.status}): ${run.error?.message} Part of its task may have been done.${said}`,
  );
}

/** The body of a tool that has `target` do `input`. Such a tool is a `read` that `delegates`; see `delegating`. */
export async function runChild(
  scope: RunScope,
  call: CallContext,
  target: Agent | CallableWorkflow,
  input: unknown,
  share = DEFAULT_SHARE,
): Promise<unknown> {
  const { run, session, services } = scope;
  const depth = (run.task.parent?.depth ?? 0) + 1;
  if (depth > DEEPEST_CHILD)
    throw new ToolError(`Delegation goes ${DEEPEST_CHILD} levels deep at most. Do this yourself.`);
  const isWorkflow = 'versions' in target;
  const kind = isWorkflow ? 'workflow' : 'agent';
  const missing = run.children.has(call.callId) ? undefined : missingPermission(services.roles, run.task.user, target);
  if (missing)
    throw new ToolError(`Not run: the user lacks the permission "${missing}" for the ${kind} "${target.name}".`);
  const child = run.children.get(call.callId) ?? startChild(scope, call, target.name, share);
  const task: AcceptedTask = {
    runId: child.runId,
    session: child.session,
    kind,
    name: target.name,
    version: isWorkflow ? target.version : undefined,
    input,
    user: run.task.user,
    limits: childLimits(scope, target.limits, child),
    traceId: run.task.traceId,
    createdAtMs: services.clock.nowMs(),
    stableKeys: run.task.stableKeys,
    unattended: run.task.unattended,
    selfApproval: run.task.selfApproval,
    reason: reasonOf(scope),
    parent: { sessionId: session.id, runId: run.task.runId, callId: call.callId, depth, ...familyOf(run) },
  };
  for (const handler of services.middleware.delegate) handler(scope, task);
  // A child that the journal does not know of could be neither joined nor cancelled.
  await session.committed();
  call.signal.throwIfAborted();

  // Only a halt goes down. When the lease is lost, the next owner joins the child.
  const halt = new AbortController();
  const goDown = (): void => (run.halt ? halt.abort() : undefined);
  call.signal.addEventListener('abort', goDown);
  const outcome = await services.runChild(task, session.keyId, halt.signal).catch((error: unknown) => {
    // "Failed" would make the model delegate again while this child may be at work.
    session.writer.failed(error);
    throw error;
  });
  call.signal.throwIfAborted();
  if (!hasEnded(outcome.status) || outcome.waits.length > 0) {
    const message = `The ${kind} "${target.name}" is waiting.`;
    const args = argsForChild(outcome.waits.map((wait) => ({ id: wait.id, kind: wait.kind, notice: noticeOf(wait) })));
    return new Parked({ kind: 'child', message, args, childRunId: child.runId });
  }
  for (const handler of services.middleware.childEnded) await handler(scope, child);
  const wrote = (run.task.kind === 'agent' && (await mayHaveWritten(scope, child))) || undefined;
  scope.append({ type: 'child.ended', callId: call.callId, usage: outcome.usage, wrote });
  return resultOfChild(task, outcome);
}

/** Makes a tool whose `execute` calls `runChild` fit for that. */
export const delegating = (tool: Tool): Tool => ({
  ...tool,
  effect: 'read',
  delegates: true,
  timeoutMs: NO_DEADLINE_MS,
});

export function delegateTool(scope: RunScope, agent: Agent, { description = '', share }: Partial<Colleague>): Tool {
  const spec = textSpec(
    `ask_${agent.name}`,
    `Has the agent "${agent.name}" do one task, and gives its answer. ${description}`.trim(),
    {
      task: { description: 'All that it needs to know: it does not see this conversation.' },
    },
  );
  return delegating(
    ownTool<'task'>(spec, ({ task }, call) => {
      refuseTwin(scope, call);
      return runChild(scope, call, agent, task, share);
    }),
  );
}

export const workflowToolName = (workflow: string): string => workflow.replaceAll(/[^\w-]/g, '_').slice(0, 64);

/** The workflow gets real values, like any tool, and reads its input with its own schema. */
export function workflowTool(scope: RunScope, workflow: CallableWorkflow): Tool {
  const { description = '', input = { json: {}, validate: (value: unknown) => ({ value }) } } = workflow;
  const name = workflowToolName(workflow.name);
  return delegating({
    name,
    workflow: workflow.name,
    spec: { name, description, inputSchema: input.json },
    effect: 'read',
    timeoutMs: NO_DEADLINE_MS,
    retry: { attempts: 0, delayMs: 0 },
    async validate(value) {
      const { issues } = (await input.validate(structuredClone(value))) as Validation;
      return issues ? { issues } : { value };
    },
    execute(args, call) {
      refuseTwin(scope, call);
      return runChild(scope, call, workflow, args);
    },
  });
}
