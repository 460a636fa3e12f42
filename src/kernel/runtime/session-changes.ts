// Changes to a session that are no run: importing a history, and deleting one.
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { importMessages } from '../../base/messages/import.ts';
import { AppendRefused } from '../journal/writer.ts';
import type { Addresses } from './addresses.ts';
import { sessionBusy } from './intake.ts';
import type { Leases } from './leases.ts';
import type { RunControl } from './run-control.ts';
import type { Services } from './scope.ts';
import type { Session } from './session.ts';
import { callIdOf, openRun } from './state.ts';
import type { TaskKeys } from './task-keys.ts';

type Parts = { services: Services; addresses: Addresses; leases: Leases; runControl: RunControl; taskKeys: TaskKeys };

const MOST_OPEN_RUNS = 10_000;

async function changeIdleSession(
  { addresses, leases }: Parts,
  user: User,
  name: string,
  change: (session: Session) => void,
) {
  const { seed } = await addresses.seed(user, name);
  let changed = false;
  const lease = await leases.hold(seed, (session) => {
    const { state } = session;
    if (session.hasUnread || state.queue.length > 0 || state.aside || openRun(state)) return;
    change(session);
    changed = true;
  });
  if (!changed) throw sessionBusy(name, 'Let that run end, or cancel it, and try again.');
  await lease?.session.committed().catch((error: unknown) => {
    throw error instanceof AppendRefused ? sessionBusy(name, 'Another process took it over. Try again.') : error;
  });
}

export async function importSession(
  parts: Parts,
  user: User,
  name: string,
  foreign: readonly unknown[],
): Promise<void> {
  // A dry run, so that wrong messages are refused before a session is made for them.
  importMessages(foreign, () => '');
  await changeIdleSession(parts, user, name, (session) => {
    let number = session.state.callsNumbered;
    session.append({ type: 'messages.imported', messages: importMessages(foreign, () => callIdOf(++number)) });
  });
}

/** Cancels the session's runs and blanks its records. Its chain still verifies, and its task keys stay used. */
export async function deleteSession(parts: Parts, user: User, name: string): Promise<void> {
  const { services, addresses, runControl } = parts;
  const { store } = services.journal;
  const row = await store.readSession(addresses.session(user, name));
  if (!row?.label) return;
  const place = { owner: addresses.owner(user), nameId: addresses.name(name) };
  const open = await store.listRuns({ ...place, statuses: ['queued', 'running', 'waiting'], limit: MOST_OPEN_RUNS });
  // Newest first, so that no queued run starts when the one before it ends.
  for (const run of open) await runControl.cancel(run.id);
  for (const child of (await services.records.state(addresses.session(user, name)))?.childSessions ?? []) {
    await deleteSession(parts, user, child);
  }
  for (const handler of services.middleware.beforeDelete) await handler(addresses.session(user, name));
  const before = await services.records.state(row.id);
  await parts.taskKeys.keepRunsOf(row);
  await changeIdleSession(parts, user, name, (session) => {
    // The key of a run that came in between would be forgotten.
    if (session.state.runsStarted !== before?.runsStarted) throw sessionBusy(name, 'Try again.');
    const wait = session.state.waits.values().find(({ kind }) => kind === 'unknown-outcome' || kind === 'callback');
    if (wait) {
      const problem = `The session "${name}" has a call of ${wait.tool} whose outcome is unknown.`;
      throw new LongreinError(
        'outcome_unknown',
        problem,
        `Decide ${wait.id} first: deleting would lose the only record of it.`,
      );
    }
    session.append({ type: 'session.deleted' });
  });
  for (const forget of services.middleware.forgetSession) await forget(addresses.session(user, name));
}
