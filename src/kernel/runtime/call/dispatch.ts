import { sleep } from '../../../base/clock.ts';
import { ToolError } from '../../../base/errors.ts';
import { type Attempt, attempt } from '../../../base/resilience/deadline.ts';
import { isTransient } from '../../../base/resilience/retry.ts';
import { MissingCredential, MissingInput, Parked } from '../../../tools/outcomes.ts';
import type { Tool } from '../../../tools/tool.ts';
import type { Head } from '../../journal/chain.ts';
import type { CallResult, CallState } from '../events.ts';
import type { Stamp } from '../ledger/ledger.ts';
import { nextCallSlotMs } from '../limits.ts';
import type { Admitted } from '../middleware.ts';
import { type RunScope, unlessRefused } from '../scope.ts';
import { askUser } from './ask-user.ts';
import { callContext } from './context.ts';
import type { EarlyTry } from './early-read.ts';
import { causeOf, isOutrun, retryOrFallBack, TimedOut } from './failure.ts';
import { park } from './parking.ts';
import { isProgram } from './program.ts';
import { shapeResult } from './result.ts';

const UNSTARTED = 'Its process lost the session before it could start.';

/** How long the call must still wait: for its retry, for the tool's rate, or for a written-off try's deadline. */
function remainingPauseMs({ session, run, services }: RunScope, tool: Tool, call: CallState): number {
  const heldUntilMs = tool.effect === 'read' ? 0 : session.state.writesHeldUntilMs;
  return Math.max(call.retryAtMs, nextCallSlotMs(run, tool.name), heldUntilMs) - services.clock.nowMs();
}

/** Sleeps if the call may not start yet, and returns whether it did. */
export async function pauseIfEarly(scope: RunScope, tool: Tool, call: CallState): Promise<boolean> {
  const { clock, hooks, log } = scope.services;
  let delayMs = remainingPauseMs(scope, tool, call);
  if (delayMs <= 0) return false;
  if (nextCallSlotMs(scope.run, tool.name) > clock.nowMs()) {
    const message = `${tool.name} was called ${scope.run.limits.toolCallsPerMinute} times in a minute, so the run is slowed.`;
    log({ level: 'warn', code: 'call_flood', alert: true, message, runId: scope.context.id });
    const guarded = await hooks.guard('onRateLimit', { tool: tool.name, delayMs }, scope.context, scope.stopping);
    delayMs = Math.max(delayMs, unlessRefused(guarded).delayMs || 0);
  }
  await sleep(clock, delayMs, scope.stopping);
  return true;
}

export const mayStart = (scope: RunScope, tool: Tool, call: CallState): boolean =>
  !scope.stopping.aborted && remainingPauseMs(scope, tool, call) <= 0;

/** One try, until the call's deadline. */
export function runTool(scope: RunScope, call: CallState, { tool, args }: Admitted, interrupt?: AbortSignal) {
  const { leaseKeeper, clock } = scope.services;
  return leaseKeeper.during(call.deadlineMs, () =>
    attempt(
      (controller) => tool.execute(args, callContext(scope, call, controller)),
      clock,
      call.deadlineMs - clock.nowMs(),
      interrupt,
    ),
  );
}

function finish(scope: RunScope, call: CallState, result: CallResult): void {
  if (call.phase === 'started') scope.append({ type: 'tool.finished', callId: call.id, result });
  // The result's commit overlaps the next model call.
  if (scope.run.task.kind === 'agent' && scope.run.calls.length === 0) scope.session.writer.overlap();
}

/** Makes a read that started early the call's first try. Its intent was committed then. */
export async function adopt(scope: RunScope, call: CallState, admitted: Admitted, early: EarlyTry): Promise<void> {
  const { tool, input, fingerprint } = admitted;
  const [callId, earlyAtMs] = [call.id, early.atMs];
  const deadlineMs = earlyAtMs + tool.timeoutMs;
  scope.append({
    type: 'tool.started',
    callId,
    tool: tool.name,
    effect: 'read',
    input,
    fingerprint,
    deadlineMs,
    earlyAtMs,
  });
  early.keep();
  const outcome = await early.outcome;
  if (call.phase !== 'started') return;
  if (outcome.ended !== 'returned') return recordFailure(scope, tool, call, outcome);
  if (!(outcome.value instanceof Parked))
    return finish(scope, call, await shapeResult(scope, call, tool, outcome.value));
  const cause = 'It was started early, and its callback may have come before the session knew of it.';
  scope.append({ type: 'tool.failed', callId, cause, retryAtMs: 0, recovered: true });
}

/** Commits the intent, runs one try under its deadline, and records what came of it. */
export async function dispatch(scope: RunScope, call: CallState, admitted: Admitted, stamp: Stamp): Promise<void> {
  const { session, services } = scope;
  const { tool, input, fingerprint } = admitted;
  const { effect, name } = tool;
  const deadlineMs = services.clock.nowMs() + tool.timeoutMs;
  // Record the intent first. After a crash, the next owner finds a start with no end and knows that it may have run.
  scope.append({ type: 'tool.started', callId: call.id, tool: name, effect, input, fingerprint, deadlineMs, ...stamp });
  if (isProgram(tool)) return;
  const tryNumber = call.attempts;
  const intentSeq = session.writer.head.seq + 1;

  // Without a word from this owner, the next one would leave a person a write that is known to have done nothing.
  const sendFailure = (cause: string, ifStored?: Head): void => {
    const message = {
      type: 'late-failure',
      runId: scope.context.id,
      callId: call.id,
      attempt: tryNumber,
      cause,
    } as const;
    if (effect === 'write') services.sendEventually(session.id, message, ifStored);
  };
  async function recordNoEffect(error: ToolError, record: () => Promise<void>): Promise<void> {
    try {
      await record();
    } finally {
      session.committed().catch(() => sendFailure(causeOf(error)));
    }
  }

  let isIntentStored = false;
  try {
    await session.committed();
    isIntentStored = true;
    if (stamp.keys && (await isOutrun(scope, call)))
      return void session.committed().catch(() => sendFailure(UNSTARTED));
  } catch (error) {
    // Only the answer may have been lost. If the intent itself was, the next owner's try has the same number.
    if (isIntentStored) sendFailure(UNSTARTED);
    else if (session.writer.head.seq === intentSeq) sendFailure(UNSTARTED, session.writer.head);
    throw error;
  }

  // A process that was frozen past the deadline must not act: by now another may have judged that it never did.
  const leftMs = deadlineMs - services.clock.nowMs();
  if (call.phase !== 'started') return;
  if (leftMs <= 0 || scope.halted.aborted) {
    const error = new ToolError(`${name} was not started in time.`);
    return recordNoEffect(error, () =>
      retryOrFallBack(scope, tool, call, { error, retryable: true, inDoubt: call.inDoubt }),
    );
  }

  const outcome = await runTool(scope, call, admitted, effect === 'read' ? scope.halted : undefined);
  const sendLate = (result: CallResult): void => {
    const message = {
      type: 'late-result',
      runId: scope.context.id,
      callId: call.id,
      tool: name,
      attempt: tryNumber,
      result,
    } as const;
    if (effect !== 'read') services.sendEventually(session.id, message);
  };
  if (outcome.ended === 'abandoned')
    outcome.late
      .then(async (value) => value instanceof Parked || sendLate(await shapeResult(scope, call, tool, value)))
      .catch(() => {});
  if (outcome.ended === 'threw' && outcome.error instanceof ToolError && call.phase === 'started')
    return recordNoEffect(outcome.error, () => recordFailure(scope, tool, call, outcome));
  if (outcome.ended !== 'returned')
    return call.phase === 'started' ? recordFailure(scope, tool, call, outcome) : undefined;

  if (outcome.value instanceof Parked)
    return call.phase === 'started' ? park(scope, call, outcome.value.parking) : undefined;
  const result = await shapeResult(scope, call, tool, outcome.value);
  if (!session.isWritable) return sendLate(result);
  finish(scope, call, result);
  // If its commit fails, the result is all that can settle the call.
  if (effect !== 'read') session.writer.outcome().catch(() => sendLate(result));
}

/** The effect table: what a throw or a timeout means for each effect. */
async function recordFailure(
  scope: RunScope,
  tool: Tool,
  call: CallState,
  outcome: Exclude<Attempt<unknown>, { ended: 'returned' }>,
): Promise<void> {
  if (tool.effect === 'read' && scope.halted.aborted) return;
  const threw = outcome.ended === 'threw';
  const error = threw ? outcome.error : new TimedOut(tool);
  if (threw && !(error instanceof ToolError)) {
    const message = `${tool.name} threw: ${causeOf(error)}`;
    scope.services.log({ level: 'warn', code: 'tool_threw', message, runId: scope.context.id, error });
  }

  if (error instanceof MissingCredential && !call.inDoubt) {
    const message = `${tool.name} needs the user to authorize "${error.credential}".`;
    return scope.openWait({
      kind: 'authorization',
      message,
      callId: call.id,
      tool: tool.name,
      credential: error.credential,
    });
  }
  if (error instanceof MissingInput && !call.inDoubt) return askUser(scope, call, error.request);
  if (error instanceof ToolError) {
    // It speaks for this try only: a 401 or a 409 says nothing of an earlier try that got no answer.
    return retryOrFallBack(scope, tool, call, { error, retryable: error.retryable, inDoubt: call.inDoubt });
  }
  if (tool.effect === 'read') return retryOrFallBack(scope, tool, call, { error, retryable: isTransient(error) });
  if (tool.effect === 'idempotent')
    return retryOrFallBack(scope, tool, call, { error, retryable: true, inDoubt: true });
  scope.append({ type: 'tool.doubted', callId: call.id, cause: causeOf(error), threw: threw || undefined });
}
