// Calls that go on elsewhere: timers, questions to a person, callbacks and children.
import { timingSafeEqual } from 'node:crypto';
import { toStorable } from '../../../base/json.ts';
import type { Parking } from '../../../tools/outcomes.ts';
import type { Tool } from '../../../tools/tool.ts';
import type { Keyring } from '../../journal/keyring.ts';
import { askStaff, askToConfirm, countFor } from '../approval-policy.ts';
import type { CallResult, CallState } from '../events.ts';
import { reasonOf } from '../reason.ts';
import type { RunScope } from '../scope.ts';
import { takeEarlySignal } from '../signals.ts';
import { UNREAD, valueOf } from '../state.ts';
import { transfer } from '../talk/transfer.ts';
import { retryOrFallBack } from './failure.ts';
import { shapeResult } from './result.ts';

export type CallbackAddress = { sessionId: string; runId: string; callId: string; attempt: number };

const partsOf = ({ sessionId, runId, callId, attempt }: CallbackAddress): string[] => [
  sessionId,
  runId,
  callId,
  String(attempt),
];

const proofOf = (keyring: Keyring, address: CallbackAddress): string =>
  keyring.pseudonym('callback', ...partsOf(address));

/** It names one try of the call and proves that Longrein gave it out, so nothing needs storing for it. */
export const callbackToken = (keyring: Keyring, address: CallbackAddress): string =>
  [...partsOf(address), proofOf(keyring, address)].join('.');

export function readCallbackToken(keyring: Keyring, token: string): CallbackAddress | undefined {
  const [sessionId = '', runId = '', callId = '', attempt, proof = ''] = token.slice(0, 200).split('.');
  const address = { sessionId, runId, callId, attempt: Number(attempt) };
  const [given, right] = [Buffer.from(proof), Buffer.from(proofOf(keyring, address))];
  return given.length === right.length && timingSafeEqual(given, right) ? address : undefined;
}

/** Only a conversation can go on without a result. A workflow, a program, or a run that another awaits, waits for it. */
export const mayGoOnWithout = ({ run }: RunScope, call: CallState): boolean =>
  run.task.kind === 'agent' && !run.task.parent && !call.parent;

export function park(scope: RunScope, call: CallState, parking: Parking): void {
  const {
    kind,
    message,
    withinMs = Infinity,
    untilMs = scope.services.clock.nowMs() + withinMs,
    policy,
    childRunId,
  } = parking;
  if (kind === 'transfer') return transfer(scope, call, parking);
  if (call.woken)
    return scope.append({
      type: 'tool.failed',
      callId: call.id,
      cause: 'Its child has ended meanwhile.',
      retryAtMs: 0,
      recovered: true,
    });
  scope.openWait({
    kind,
    message,
    callId: call.id,
    tool: call.tool,
    args: kind === 'callback' ? call.input : toStorable(parking.args),
    expiresAtMs: Number.isFinite(untilMs) ? untilMs : undefined,
    ...(policy && {
      ...(policy.confirm ? askToConfirm(scope, policy) : askStaff(scope, policy, countFor(policy, undefined))),
      reason: reasonOf(scope),
    }),
    background: (parking.background && mayGoOnWithout(scope, call)) || undefined,
    childRunId,
    signal: parking.signal,
  });
  if (parking.signal === undefined) return;
  for (const event of takeEarlySignal(scope.session.state, scope.run.task.runId, parking.signal)) scope.append(event);
}

/** A callback's or a person's result passes the middleware like any other. "Nothing happened" is retried as usual. */
export async function takeAnswer(scope: RunScope, tool: Tool, call: CallState): Promise<void> {
  const { answer } = call;
  if (answer && call.vouched) {
    const result =
      answer.outcome === 'ok'
        ? await shapeResult(scope, call, { ...tool, checkOutput: undefined }, valueOf(answer))
        : answer;
    return scope.append({ type: 'tool.finished', callId: call.id, result });
  }
  if (answer?.outcome !== 'ok')
    return retryOrFallBack(scope, tool, call, { error: new Error(answer?.content), retryable: false });
  const cause = await tool.findFault?.(valueOf(answer));
  if (cause && tool.effect === 'read')
    return retryOrFallBack(scope, tool, call, { error: new Error(cause), retryable: true });
  if (cause) return scope.append({ type: 'tool.doubted', callId: call.id, cause, threw: true });
  const result = await shapeResult(scope, call, tool, valueOf(answer));
  scope.append({ type: 'tool.finished', callId: call.id, result });
}

export const unread = ({ answer }: CallState): CallResult =>
  answer && answer.outcome !== 'failed' ? UNREAD : { outcome: 'failed', content: 'The call failed.' };
