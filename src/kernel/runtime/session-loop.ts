import { escalationAtMs, reminderAtMs } from './approval-policy.ts';
import { nextToPass, takeUpAside } from './aside.ts';
import { driveRun } from './driver.ts';
import { closingEvents } from './follow-ups.ts';
import type { Notifier } from './notifier.ts';
import type { Services } from './scope.ts';
import type { Session } from './session.ts';
import { openRun, type Aside, type WaitState } from './state.ts';
import { endUntakenTransfer } from './talk/transfer.ts';

const ANNOUNCE_AGAIN_MS = 60_000;

/** How a session was left: when it next needs an owner, and the tag that the owner should have. */
export type Rest = { dueInMs: number | null; tag: string | undefined };

const timesOf = (wait: WaitState): number[] => [wait.expiresAtMs ?? Infinity, escalationAtMs(wait), reminderAtMs(wait)];

/** When the run that is set aside must be recalled, unless it has been. */
const recallTimes = (aside: Aside | undefined): number[] =>
  aside?.run.status === 'waiting' ? [...aside.waits.values()].flatMap(timesOf) : [];

/** Closes, escalates or recalls the waits, and queues the delayed tasks, whose time has come. */
export function catchUpWithClock({ clock }: Services, session: Session): void {
  const { waits, flow, aside } = session.state;
  if (!session.isWritable || (waits.size + flow.delayed.length === 0 && !aside)) return;
  const nowMs = clock.nowMs();
  if (aside && recallTimes(aside).some((atMs) => atMs <= nowMs))
    session.append({ type: 'run.recalled', runId: aside.run.task.runId });
  for (const wait of [...waits.values()].filter(({ expiresAtMs = Infinity }) => expiresAtMs <= nowMs)) {
    for (const event of closingEvents(wait, { action: 'expire', by: 'clock' }, nowMs)) session.append(event);
  }
  for (const wait of waits.values()) {
    const { runId, id: waitId } = wait;
    if (escalationAtMs(wait) <= nowMs) session.append({ type: 'wait.escalated', runId, waitId });
    if (reminderAtMs(wait) <= nowMs) session.append({ type: 'wait.reminded', runId, waitId });
  }
  for (const task of flow.delayed.filter(({ startAtMs = 0 }) => startAtMs <= nowMs))
    session.append({ type: 'task.accepted', task });
}

function nextExpiryInMs({ clock }: Services, { state }: Session): number {
  const times = [
    ...state.waits.values().flatMap(timesOf),
    ...recallTimes(state.aside),
    ...state.flow.delayed.map((task) => task.startAtMs),
  ];
  return times.reduce<number>((soonest, atMs) => Math.min(soonest, atMs ?? Infinity), Infinity) - clock.nowMs();
}

/** Lets waits expire while the session is held, as a sleep beside a long step must. Returns a way to stop. */
function watchExpiry(services: Services, session: Session): () => void {
  let cancel = (): void => {};
  function arm(): void {
    cancel();
    const delayMs = nextExpiryInMs(services, session);
    if (!Number.isFinite(delayMs)) return;
    cancel = services.clock.after(delayMs, () => {
      catchUpWithClock(services, session);
      if (session.isWritable) arm();
    });
  }
  session.observers.add((event) => (event.type === 'wait.opened' || event.type === 'task.delayed') && arm());
  arm();
  return () => cancel();
}

/** A message may go twice after a crash, which does no harm, but it never goes before its cause is committed. */
async function emptyOutbox(services: Services, session: Session): Promise<void> {
  for (const [letterId, { sessionId, message }] of session.state.outbox) {
    await session.committed();
    await services.send(sessionId, message, session.keyId);
    session.append({ type: 'letter.sent', letterId });
  }
}

/** When the session next needs an owner, if no message comes first. */
function dueInMs(services: Services, session: Session, notifier: Notifier, hasWork: boolean): number | null {
  if (hasWork) return 0;
  const announceInMs = notifier.unannounced().length > 0 || notifier.replies.owesAny ? ANNOUNCE_AGAIN_MS : Infinity;
  const soonestMs = Math.min(announceInMs, nextExpiryInMs(services, session));
  return Number.isFinite(soonestMs) ? soonestMs : null;
}

async function driveRuns(services: Services, session: Session, notifier: Notifier): Promise<Rest> {
  const { state } = session;
  for (let reservedFor: string | undefined; ;) {
    if (session.writer.failure) throw session.writer.failure.error;
    catchUpWithClock(services, session);
    endUntakenTransfer(services, session);
    if (state.outbox.size > 0) await emptyOutbox(services, session);
    if (state.aside && !openRun(state)) takeUpAside(session, state.aside);
    const run = openRun(state);
    const passing = run?.status === 'waiting' ? nextToPass(state, run) : undefined;
    // While a person holds the session, only a call that has been decided goes on.
    const queued = state.talk.hold ? state.queue.find((task) => task.followUp) : state.queue[0];
    const hasWork = run ? run.status !== 'waiting' || passing !== undefined : queued !== undefined;
    const [tag] = run?.status === 'queued' ? session.awaitedTags.values() : [];

    if (run && passing && !services.closing.aborted) {
      session.append({ type: 'run.setAside', runId: run.task.runId });
      session.append({ type: 'run.started', runId: passing.runId });
    } else if (run && hasWork && !passing && (run.halt || (!services.closing.aborted && tag === undefined))) {
      session.awaitedTags.clear();
      await driveRun(services, session, run);
    } else if (queued && !run && !services.closing.aborted) {
      session.append({ type: 'run.started', runId: queued.runId });
    } else if (run?.status === 'running') {
      session.append({ type: 'run.handedBack' });
    } else if (tag !== undefined && tag !== reservedFor) {
      await services.workerRegistry.reserve(session, (reservedFor = tag));
    } else {
      notifier.catchUp();
      const rest = { dueInMs: dueInMs(services, session, notifier, hasWork), tag };
      if (notifier.holdsLease > 0) await session.changed();
      else if (await session.release(rest.dueInMs)) return rest;
    }
  }
}

/** Drives a session's runs one after another, and gives up its lease when nothing is left to do. */
export async function keepSession(services: Services, session: Session, notifier: Notifier): Promise<Rest> {
  const stopWatching = watchExpiry(services, session);
  try {
    return await driveRuns(services, session, notifier);
  } finally {
    stopWatching();
  }
}
