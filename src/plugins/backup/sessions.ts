// Changing a restored store's sessions without driving any: no run may take a step before it has been held.
import { codeOf } from '../../base/errors.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { rejoinChildren } from '../../kernel/runtime/compensation.ts';
import { restoreReview } from '../../kernel/runtime/restored.ts';
import { RunScope } from '../../kernel/runtime/scope.ts';
import { Session } from '../../kernel/runtime/session.ts';
import { openRun } from '../../kernel/runtime/state.ts';
import { unfinishedSessions } from '../../kernel/stores/sessions.ts';

const SESSIONS_AT_ONCE = 100;
const LEASE_MS = 60_000;

/** `change` returns whether the session needs an owner afterwards. */
async function changeSession({ journal, runtime }: Host, id: string, change: (session: Session) => boolean) {
  const row = await journal.store.claim(id, runtime.leases.holder, LEASE_MS);
  if (!row) return;
  const key = await journal.keyring.keyById(row.keyId);
  const session = new Session(runtime.services, row, key, await journal.load(row, runtime.services.folder));
  // Or the time since the backup would count as the run's active time.
  if (openRun(session.state)?.status === 'running') session.append({ type: 'run.recovered' });
  await session.collect();
  await session.committed();
  await session.release(change(session) ? 0 : null);
}

/** Returns whether the backup still had what was deleted before the record `seq`. */
export async function deleteAgain(host: Host, id: string, seq: number): Promise<boolean> {
  const { middleware } = host.runtime.services;
  const row = await host.journal.store.readSession(id);
  if (!row?.label || row.seq >= seq) return false;
  for (const handler of middleware.beforeDelete) await handler(id);
  // Twice: the first moves the inbox into the journal, without which a deletion leaves the session's name.
  await changeSession(host, id, () => false);
  await host.runtime.taskKeys.keepRunsOf(row);
  await changeSession(host, id, (session) => (session.append({ type: 'session.deleted' }), false));
  for (const forget of middleware.forgetSession) await forget(id);
  return true;
}

/** Opens the wait of the session's first run. Those behind it get theirs when their turn comes. */
function hold({ runtime }: Host, session: Session, backupAt: string): boolean {
  const { state } = session;
  session.append({ type: 'session.restored', backupAt });
  const [queued] = state.queue;
  if (queued && !openRun(state)) session.append({ type: 'run.started', runId: queued.runId });
  const run = openRun(state);
  // One that is being cancelled starts nothing more.
  if (!run || run.halt) return false;
  // A child's report may have been lost with the store, so the run looks at its children again when it goes on.
  rejoinChildren(session);
  const review = restoreReview(state, run);
  if (review) new RunScope(runtime.services, session, run).openWait(review);
  if (run.status !== 'waiting') session.append({ type: 'run.paused' });
  return true;
}

/** Returns how many runs now wait for a review. Failed and stopped ones are marked too, and wait if they are resumed. */
export async function holdUnfinished(host: Host, backupAt: string): Promise<number> {
  let held = 0;
  async function holdOne(id: string): Promise<void> {
    try {
      // Due at once, so that a worker announces the wait and sets the session's timers.
      await changeSession(host, id, (session) => ((held += Number(hold(host, session, backupAt))), true));
    } catch (error) {
      // No worker can load it either, and the check of the chains names it.
      if (codeOf(error) !== 'store_corrupt') throw error;
    }
  }
  for (let after: string | undefined = ''; after !== undefined;) {
    const ids: string[] = await unfinishedSessions(host.database, after, SESSIONS_AT_ONCE);
    await Promise.all(ids.map(holdOne));
    after = ids.at(-1);
  }
  return held;
}
