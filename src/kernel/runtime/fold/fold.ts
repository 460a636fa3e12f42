import { addUsage } from '../../../models/model.ts';
import type { JournalEvent } from '../events.ts';
import { markAccepted, markRestored } from '../restored.ts';
import { hasEnded } from '../run.ts';
import { attemptKey, mustMakeWay, type SessionState, waitsForPerson } from '../state.ts';
import { foldAside } from './aside.ts';
import { foldCall, propose } from './calls.ts';
import { foldFlow } from './flow.ts';
import { remember, rememberNotes } from './history.ts';
import { askToGoOn, rejectAnswer } from './lapses.ts';
import { noteLateSuccess, passOnSettled } from './ledger.ts';
import { rejectOutput } from './output.ts';
import { proposeInnerCall } from './programs.ts';
import { endRun, foldAnswer, foldInterruption, prepareRun, startRun } from './runs.ts';
import { suspendProgram } from './suspended.ts';
import { foldTalk } from './talk.ts';
import { cancelChild, foldTeam, noteChildWaits, reportToParent, reportWaits } from './team.ts';
import { closeWait, foldOpenWait, hearTask, openWait } from './waits.ts';

/** Raise it whenever the state's shape or a rule of the fold changes: that drops the stored snapshots. */
export const FOLD_VERSION = 19;

export function foldKernel(state: SessionState, event: JournalEvent): void {
  state.ledger.nowMs = event.atMs;
  state.ledger.changes.length = 0;
  foldEvent(state, event);
  foldFlow(state, event);
  foldTalk(state, event);
}

function foldEvent(state: SessionState, event: JournalEvent): void {
  const { run } = state;
  state.startedAtMs ??= event.atMs;
  if (run) {
    const wasActive = run.status === 'running' && event.type !== 'run.recovered';
    if (wasActive) run.activeMs += Math.max(0, event.atMs - run.lastEventAtMs);
    run.lastEventAtMs = event.atMs;
  }

  switch (event.type) {
    case 'task.accepted':
      // The user comes before the tasks that have queued during a hold.
      if (event.task.afterHold) state.queue.unshift(event.task);
      else state.queue.push(event.task);
      hearTask(state, event.task);
      if (event.task.kind === 'agent' && !event.task.followUp) state.addressed = event.task.name;
      if (state.talk.hold && !event.task.followUp) return;
      if (run?.status === 'waiting' && (waitsForPerson(state, run) || mustMakeWay(state, run))) run.status = 'running';
      return;
    case 'run.started':
      return startRun(state, event);
    case 'run.ended':
      return endRun(state, event);
    case 'run.setAside':
    case 'run.recalled':
    case 'run.takenUp':
      return foldAside(state, event);
    case 'plan.set':
      state.plan = event.plan;
      if (run) run.planIsStale = false;
      // What the new agent has recalled comes before its first request.
      if (run?.hasNewAgent) rememberNotes(state);
      delete run?.hasNewAgent;
      return;
    case 'context.replaced':
      state.history = [];
      for (const message of event.messages) remember(state, message);
      return;
    case 'messages.imported':
      for (const message of event.messages) {
        remember(state, message);
        if (message.role !== 'tool') continue;
        state.callsNumbered++;
        state.hasImportedResults = true;
      }
      return;
    case 'context.measured':
      state.measurement = event.measurement;
      return;
    case 'untrusted.entered':
      state.untrustedBy ??= event.tool;
      return;
    case 'session.accepted':
      return markAccepted(state);
    case 'session.restored':
      return markRestored(state, event.backupAt, event.atMs);
    case 'tool.duplicated':
      noteLateSuccess(state, event);
      state.writtenOff.delete(attemptKey(event.callId, event.attempt));
      state.notes.push(
        `Note: an earlier try of call ${event.callId} (${event.tool}) took effect after all. Do not repeat it, and tell the user. Result: ${event.result.content}`,
      );
      return;
    case 'wait.announced':
    case 'wait.detached':
    case 'wait.approved':
    case 'wait.reminded':
    case 'wait.escalated':
      return foldOpenWait(state, event);
    case 'letter.sent':
      state.outbox.delete(event.letterId);
      return;
    // These are a record only, or are folded elsewhere: by the folder, `foldFlow` or `foldTalk`.
    case 'note.added':
    case 'model.failed':
    case 'model.routed':
    case 'request.changed':
    case 'session.deleted':
    case 'signal.received':
    case 'signal.taken':
    case 'task.delayed':
    case 'message.joined':
    case 'message.deferred':
    case 'message.held':
    case 'held.read':
    case 'session.held':
    case 'staff.said':
    case 'session.released':
    case 'reply.queued':
    case 'reply.delivered':
      return;
  }

  // All other events belong to the run that was started last.
  if (!run) return;
  switch (event.type) {
    case 'run.prepared':
      return prepareRun(state, run, event);
    case 'run.recovered':
      run.status = 'running';
      return;
    case 'run.revised':
      run.task = { ...run.task, revision: event.revision };
      return;
    case 'run.paused':
      run.status = 'waiting';
      // The parent has seen the first waits for itself.
      if (state.waitsOpened > state.waits.size) reportWaits(state, run);
      return;
    case 'child.waited':
      return noteChildWaits(state, run, event);
    case 'run.handedBack':
      run.status = 'queued';
      return;
    case 'run.resumed':
      Object.assign(run, {
        status: 'running',
        limits: event.limits,
        ending: undefined,
        endedAtMs: undefined,
        resumedAtMs: hasEnded(run.status) ? event.atMs : run.resumedAtMs,
        userIsStale: true,
      });
      return askToGoOn(state, run);
    case 'run.halted':
      run.halt ??= event.ending;
      if (run.status === 'waiting') run.status = 'running';
      return;
    case 'model.answered':
      return foldAnswer(state, run, event);
    case 'tool.startedEarly':
      // If its answer is lost, no other call may have its id: the tool has been given keys and tokens for it.
      state.callsNumbered = Math.max(state.callsNumbered, event.number);
      return;
    case 'model.interrupted':
      return foldInterruption(state, run, event);
    case 'step.proposed': {
      if (event.parent) return proposeInnerCall(state, run, event);
      const call = propose(state, run, { id: event.callId, name: event.key, arguments: event.arguments ?? '' });
      Object.assign(call, { effect: event.effect, tool: event.tool ?? event.key });
      return;
    }
    case 'workflow.unwinding':
      if (event.cancelled) for (const child of run.children.values()) cancelChild(state, run, child);
      return;
    case 'tool.suspended':
      return suspendProgram(state, run, event.callId);
    case 'wait.opened':
      return openWait(state, run, event);
    case 'wait.closed':
      // A parent stays parked until its child has no wait left.
      if (hasEnded(run.status)) reportToParent(state, run.task);
      return closeWait(state, run, event);
    case 'outcome.settled':
      return passOnSettled(state, run);
    case 'model.consulted':
      run.usage = addUsage(run.usage, event.usage);
      return;
    case 'user.refreshed':
      run.task = { ...run.task, user: { ...run.task.user, roles: event.roles, claims: event.claims } };
      run.userIsStale = false;
      run.planIsStale = true;
      return;
    case 'stage.entered':
    case 'agent.handedOver':
    case 'child.started':
    case 'child.ended':
    case 'child.cleared':
      return foldTeam(state, run, event);
    case 'tool.answered':
    case 'tool.screened':
    case 'tool.started':
    case 'tool.failed':
    case 'tool.doubted':
    case 'tool.rerouted':
    case 'tool.finished':
      return foldCall(state, run, event);
    case 'answer.rejected':
      return rejectAnswer(state, run, event.lapse, event.tool);
    case 'output.accepted':
      run.conclusion = { status: 'completed', output: event.output };
      return;
    case 'output.rejected':
      return rejectOutput(state, run, event.issues);
    default:
      // A plug-in's event. One of the kernel's that nothing folds fails to compile here.
      event satisfies never;
  }
}
