import type { Announcer } from './announcer.ts';
import { driveRun } from './driver.ts';
import type { Services } from './services.ts';
import type { Session } from './session.ts';
import { openRun } from './state.ts';

const ANNOUNCE_AGAIN_MS = 60_000;

function expireWaits({ clock }: Services, session: Session): void {
  for (const { id: waitId, runId, expiresAtMs = Infinity } of session.state.waits.values()) {
    if (expiresAtMs <= clock.nowMs()) {
      session.append({ type: 'wait.closed', runId, waitId, verdict: { action: 'expire', by: 'clock' } });
    }
  }
}

/** When the session next needs an owner, if no letter comes first. */
function dueInMs({ clock }: Services, session: Session, announcer: Announcer, hasWork: boolean): number | null {
  if (hasWork) return 0;
  let soonestMs = announcer.unannounced().length > 0 ? ANNOUNCE_AGAIN_MS : Infinity;
  for (const { expiresAtMs = Infinity } of session.state.waits.values()) {
    soonestMs = Math.min(soonestMs, expiresAtMs - clock.nowMs());
  }
  return Number.isFinite(soonestMs) ? soonestMs : null;
}

/** Drives a session's runs one after another, and gives up its lease when nothing is left to do. */
export async function keepSession(services: Services, session: Session, announcer: Announcer): Promise<void> {
  const { state } = session;
  for (;;) {
    if (session.writer.failure) throw session.writer.failure.error;
    if (state.waits.size > 0) expireWaits(services, session);
    const run = openRun(state);
    const [queued] = state.queue;
    const hasWork = run ? run.status !== 'waiting' : queued !== undefined;

    if (run && hasWork && (run.halt || !services.closing.aborted)) {
      await driveRun(services, session, run);
    } else if (queued && !run && !services.closing.aborted) {
      session.append({ type: 'run.started', runId: queued.runId });
    } else if (run?.status === 'running') {
      session.append({ type: 'run.handedBack' });
    } else {
      announcer.catchUp();
      if (announcer.holdsLease > 0) await session.changed();
      else if (await session.release(dueInMs(services, session, announcer, hasWork))) return;
    }
  }
}
