// Changing a restored store's sessions without driving any: no run may take a step before it has been held.
import { sleep } from '../../base/clock.ts';
import { codeOf } from '../../base/errors.ts';
import { NO_KEY } from '../../kernel/journal/store.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { takeUpAside } from '../../kernel/runtime/aside.ts';
import { INTERRUPTED } from '../../kernel/runtime/call/unknown-outcome.ts';
import { rejoinChildren } from '../../kernel/runtime/compensation.ts';
import { heldRunIds, restoreReview, reviewWaits } from '../../kernel/runtime/restored.ts';
import { RunScope } from '../../kernel/runtime/scope.ts';
import { Session } from '../../kernel/runtime/session.ts';
import { openRun } from '../../kernel/runtime/state.ts';
import { unfinishedSessions } from '../../kernel/stores/sessions.ts';

const SESSIONS_AT_ONCE = 100;
const LEASE_MS = 60_000;
/** A session that was rebuilt from Kafka dates from its first record, a moment after it was made. */
const SAME_SESSION_MS = 3_600_000;
const POLL_MS = 100;

/** `change` returns whether the session needs an owner afterwards. `now` takes it from a node that holds it. */
async function changeSession(
  { journal, runtime }: Host,
  id: string,
  change: (session: Session) => boolean,
  mode: 'now' | 'when free' = 'now',
) {
  const claim = () => journal.store.claim(id, runtime.leases.holder, LEASE_MS);
  let row = await claim();
  while (!row) {
    const { holder, keyId = NO_KEY } = (await journal.store.readSession(id)) ?? {};
    if (keyId === NO_KEY) return;
    if (holder && mode === 'now') await journal.store.expire(holder);
    else await sleep(journal.clock, POLL_MS);
    row = await claim();
  }
  const key = await journal.keyring.keyById(row.keyId);
  const session = new Session(runtime.services, row, key, await journal.load(row, runtime.services.folder));
  // Or the time since the backup would count as the run's active time.
  if (openRun(session.state)?.status === 'running') session.append({ type: 'run.recovered' });
  await session.collect();
  await session.committed();
  await session.release(change(session) ? 0 : null);
}

/** Returns whether the backup still had what was deleted before the record `seq`. */
export async function deleteAgain(host: Host, id: string, seq: number, createdAtMs = Infinity): Promise<boolean> {
  const { middleware } = host.runtime.services;
  const row = await host.journal.store.readSession(id);
  if (!row?.label || row.seq >= seq) return false;
  // Retention has removed that session, and this is a later one of the same name.
  if (row.createdAtMs > createdAtMs + SAME_SESSION_MS) return false;
  for (const handler of middleware.beforeDelete) await handler(id);
  // Twice: the first moves the inbox into the journal, without which a deletion leaves the session's name.
  await changeSession(host, id, () => false);
  await host.runtime.taskKeys.keepRunsOf(row);
  await changeSession(host, id, (session) => (session.append({ type: 'session.deleted' }), false));
  for (const forget of middleware.forgetSession) await forget(id);
  return true;
}

/** A ledger that was worked out from journals cannot tell which of two rivals got a key, so either may have run. */
function doubtRivals(session: Session): void {
  for (const { id: callId, phase, entry } of openRun(session.state)?.calls ?? [])
    if (phase === 'started' && entry?.keys.length) session.append({ type: 'tool.doubted', callId, cause: INTERRUPTED });
}

/** Opens the wait of the session's first run. Those behind it get theirs when their turn comes. */
function hold({ runtime }: Host, session: Session, backupAt: string): boolean {
  const { state } = session;
  session.append({ type: 'session.restored', backupAt });
  if (state.aside && !openRun(state)) takeUpAside(session, state.aside);
  const [queued] = state.queue;
  if (queued && !openRun(state)) session.append({ type: 'run.started', runId: queued.runId });
  const run = openRun(state);
  // One that is being cancelled starts nothing more.
  if (!run || run.halt) return false;
  // A child's report may have been lost with the store, so the run looks at its children again when it goes on.
  rejoinChildren(session, runtime.services.clock.nowMs());
  const review = restoreReview(state, run);
  if (review) new RunScope(runtime.services, session, run).openWait(review);
  if (run.status !== 'waiting') session.append({ type: 'run.paused' });
  return true;
}

async function forEachUnfinished({ database }: Host, visit: (id: string) => Promise<void>): Promise<void> {
  const visitOne = (id: string) =>
    visit(id).catch((error: unknown) => {
      // No worker can load it either, and the check of the chains names it.
      if (codeOf(error) !== 'store_corrupt') throw error;
    });
  for (let after: string | undefined = ''; after !== undefined;) {
    const ids: string[] = await unfinishedSessions(database, after, SESSIONS_AT_ONCE);
    await Promise.all(ids.map(visitOne));
    after = ids.at(-1);
  }
}

/** Returns how many runs now wait for a review. Failed and stopped ones are marked too, and wait if they are resumed. */
export async function holdUnfinished(host: Host, backupAt: string, isLedgerRebuilt: boolean): Promise<number> {
  let held = 0;
  function change(session: Session): boolean {
    if (isLedgerRebuilt) doubtRivals(session);
    held += Number(hold(host, session, backupAt));
    // Due at once, so that a worker announces the wait and sets the session's timers.
    return true;
  }
  await forEachUnfinished(host, (id) => changeSession(host, id, change));
  return held;
}

/** Lifts every hold, also from the runs that have yet to get their review. Returns how many runs that frees. */
export async function releaseHeld(host: Host): Promise<number> {
  const { records, leases, services } = host.runtime;
  let released = 0;
  function release(session: Session): boolean {
    released += heldRunIds(session.state).size;
    session.append({ type: 'session.accepted' });
    for (const { id: waitId, runId } of reviewWaits(session.state))
      session.append({ type: 'wait.closed', runId, waitId, verdict: { action: 'approve', by: 'operator' } });
    return true;
  }
  await forEachUnfinished(host, async (id) => {
    const state = await records.state(id);
    if (!state || heldRunIds(state).size === 0) return;
    const here = leases.find(id);
    if (here) release(here);
    await (here ? here.committed() : changeSession(host, id, release, 'when free'));
    services.wake(id);
  });
  return released;
}
