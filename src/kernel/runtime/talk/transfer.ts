// The agent asks for a person.
import type { Parking } from '../../../tools/outcomes.ts';
import { isDryRun } from '../dry-runs.ts';
import type { CallResult, CallState } from '../events.ts';
import type { RunScope, Services } from '../scope.ts';
import type { Session } from '../session.ts';
import { holdEvents, isTransferOver, releaseEvents } from './hold.ts';

const ASKED: CallResult = {
  outcome: 'ok',
  encoding: 'text',
  content: 'A person was asked for, and the user was told.',
};
const NO_USER: CallResult = {
  outcome: 'refused',
  content:
    'Not run: only the agent that talks with the user can transfer them. Say in your answer that a person is needed.',
};

/** The wait belongs to the session and to no call: the run ends, and the wait stays until staff take the session. */
export function transfer(scope: RunScope, call: CallState, { message, withinMs = 0 }: Parking): void {
  const { run, session, services } = scope;
  const talksToUser = run.task.kind === 'agent' && !run.task.parent;
  if (talksToUser && !session.state.talk.hold) {
    for (const event of holdEvents(session.state)) scope.append(event);
    const expiresAtMs = services.clock.nowMs() + withinMs;
    scope.openWait({ kind: 'transfer', message, tool: call.tool, background: true, expiresAtMs });
  }
  scope.append({ type: 'tool.finished', callId: call.id, result: talksToUser ? ASKED : NO_USER });
}

/** Gives the session back to the agent if its transfer has closed without a person. */
export function endUntakenTransfer({ clock, log }: Services, session: Session): void {
  const { state } = session;
  if (!isTransferOver(state)) return;
  const runId = state.run?.task.runId;
  const message = 'A user was transferred to a person, and nobody took the session. The agent has it again.';
  if (!isDryRun(session.label())) log({ level: 'error', code: 'transfer_untaken', alert: true, message, runId });
  for (const event of releaseEvents(state, clock.nowMs())) session.append(event);
}
