// `sessions.hold`, `.say` and `.release`, and the right of staff to read a customer's data.
import { sleep } from '../../base/clock.ts';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User, userOf } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import { randomHex } from '../runtime/addresses.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Services } from '../runtime/scope.ts';
import type { SessionState } from '../runtime/state.ts';
import type { StaffMessage } from '../runtime/talk/events.ts';
import { holdVersion, runAfterHold, staffEvents } from '../runtime/talk/hold.ts';
import { sessionEvents } from '../runtime/talk/stream.ts';
import { recordAudit } from '../runtime/trail.ts';
import { identityOf } from '../runtime/views.ts';
import { Watcher } from '../runtime/watchers.ts';
import { forgetHold, noteHold } from '../stores/holds.ts';
import { recordingRefusal } from './refusals.ts';
import { checkKeys, checkName } from './tasks.ts';

export const READ_SESSIONS = 'sessions:read';
export const HOLD_SESSIONS = 'sessions:hold';

const LONGEST_TEXT = 20_000;
const POLL_MS = 25;
const OWN_KEYS = { hold: [], say: ['text'], release: ['seen'] };

/** `user` owns the session, and `by` is the member of staff. Under `harness.as(staff)`, leave `by` out. */
type Parties = { user?: User; by?: User };

export interface HandoverApi {
  /** Silences the agent until the release, and takes the session's transfer if it has one. */
  hold(session: string, parties: Parties): Promise<void>;
  /** Writes to the user, in a session that `by` holds. `id` is the reply's. */
  say(session: string, message: Parties & { text: string }): Promise<{ id: string }>;
  /**
   * Hands the session back, and resolves when the agent has answered what was left unanswered. `seen` is the `cursor` of
   * the last event that the person saw. If the user or a colleague has acted since, it throws `session_changed`.
   */
  release(session: string, parties: Parties & { seen?: string }): Promise<void>;
}

const isSameUser = (a: User, b: User): boolean => a.id === b.id && a.tenant === b.tenant;

export function requireStaff({ roles }: Services, staff: User, owner: User, permission: string): void {
  if (staff.tenant === owner.tenant && isGranted(roles, staff, permission)) return;
  const hint = `That takes the permission "${permission}", and holds only within one's own tenant.`;
  throw new LongreinError('forbidden', `"${staff.id}" may not do this with another user's data.`, hint);
}

/** Whose data a viewer reads: their own or, as staff and on the record, that of the `user` whom they name. */
export async function ownerToRead(
  services: Services,
  viewer: User,
  given: { user?: User },
  action: string,
  object: string,
): Promise<User> {
  const owner = 'user' in given ? checkUser(given.user) : viewer;
  if (isSameUser(owner, viewer)) return viewer;
  requireStaff(services, viewer, owner, READ_SESSIONS);
  await recordAudit(services, { who: viewer, action, object, verdict: 'allowed' }, owner);
  return identityOf(owner);
}

const changed = (session: string) =>
  new LongreinError(
    'session_changed',
    `The session "${session}" has gone on since you looked, so it was not released.`,
    'Read what is new, and release it again.',
  );

function refusal({ talk: { hold } }: SessionState, { action, session, by }: StaffMessage): LongreinError {
  if (action === 'release' && hold) return changed(session);
  const holder = hold?.by ? `"${hold.by.id}"` : 'Nobody';
  if (action === 'hold')
    return new LongreinError('session_held', `${holder} holds the session "${session}".`, 'Release it first.');
  const problem = `${holder} holds the session "${session}", so nothing was ${action === 'say' ? 'sent' : 'released'}.`;
  return new LongreinError('session_not_held', problem, `Call \`sessions.hold\` as "${by.id}" first.`);
}

async function requireSeen(services: Services, sessionId: string, { by, session }: StaffMessage, after: string) {
  for await (const event of sessionEvents(services, sessionId, { after, follow: false })) {
    const isColleague = 'by' in event && event.by !== undefined && event.by.id !== by.id;
    if (isColleague || event.type === 'message' || event.type === 'released') throw changed(session);
  }
}

/** Resolves when the session has read the message, in whichever process, and throws if it was refused there. */
async function deliver(runtime: Runtime, given: StaffMessage, seen?: string): Promise<void> {
  const { services, records, leases, outboxSender, database } = runtime;
  const { journal, clock, closing, addresses } = services;
  const sessionId = addresses.session(given.user, given.session);
  const [row, before] = [await journal.store.readSession(sessionId), await records.state(sessionId)];
  if (!row?.label || !before) {
    const problem = `"${given.user.id}" has no session "${given.session}".`;
    throw new LongreinError('session_not_found', problem, 'Pass its owner as `user`. `sessions.list` shows them.');
  }
  const nowMs = clock.nowMs();
  if (staffEvents(before, given, nowMs).length === 0) throw refusal(before, given);
  // The version covers what happens between this look and the session's own.
  if (seen !== undefined) await requireSeen(services, sessionId, given, seen);
  const message = seen === undefined ? given : { ...given, version: holdVersion(before) };
  if (message.action === 'hold') await noteHold(database, sessionId, addresses.owner(message.by), nowMs);
  const position = (await outboxSender.post(sessionId, await journal.keyring.keyById(row.keyId), message)) ?? 0;
  for (;;) {
    const lease = await leases.hold(sessionId);
    await lease?.ready;
    if (lease && lease.session.writer.taken < position) await lease.session.collect();
    // If the lease is lost, the message stays in the inbox for the next owner.
    await lease?.session.committed().catch(() => {});
    if (((await journal.store.readSession(sessionId))?.taken ?? position) >= position) break;
    if (closing.aborted) return;
    await sleep(clock, POLL_MS, closing);
  }
  const after = (await records.state(sessionId)) ?? before;
  if (!after.talk.applied.includes(message.id)) throw refusal(after, message);
  const holder = before.talk.hold?.by;
  if (message.action === 'release' && holder) await forgetHold(database, sessionId, addresses.owner(holder), nowMs);
  const runId = runAfterHold(message.id);
  if (message.action !== 'release' || !(await records.findRun(runId))) return;
  const watcher = new Watcher();
  const unwatch = services.watchers.add(runId, watcher);
  await outboxSender.follow(sessionId, runId, watcher).finally(unwatch);
}

function checkText(text: unknown): string {
  if (typeof text === 'string' && text.trim() && text.length <= LONGEST_TEXT) return text.toWellFormed();
  const problem = `\`text\` is not text of 1 to ${LONGEST_TEXT} characters.`;
  throw new LongreinError(
    'invalid_options',
    problem,
    'Pass what the user is to read, in several messages if it is long.',
  );
}

export function handoverApi(runtime: Runtime, viewer?: User): HandoverApi {
  const { services } = runtime;
  const act = (
    action: StaffMessage['action'],
    name: string,
    given: Parties & { text?: string; seen?: string },
  ): Promise<string> =>
    runtime.operate(async () => {
      if (!isRecord(given) || !(viewer ?? given.by)) {
        const problem = `\`sessions.${action}\` does not say which member of staff acts.`;
        throw new LongreinError('invalid_options', problem, 'Pass { user, by }, where `user` owns the session.');
      }
      checkKeys(given, ['user', 'by', ...OWN_KEYS[action]], 'The argument', 'invalid_options');
      const [session, owner, named] = [checkName(name, 'session'), userOf(given), checkUser(given.by ?? viewer)];
      const staff = viewer ?? named;
      await recordingRefusal(services, staff, `session.${action}`, session, async () => {
        if (!isSameUser(named, staff))
          throw new LongreinError('forbidden', `"${staff.id}" may not act as anybody else.`, 'Leave `by` out.');
        requireStaff(services, staff, owner, HOLD_SESSIONS);
      });
      const what = action === 'say' ? { action, text: checkText(given.text) } : { action };
      const id = randomHex(12);
      await deliver(
        runtime,
        { type: 'staff', id, by: identityOf(staff), user: identityOf(owner), session, ...what },
        given.seen,
      );
      return id;
    });
  return {
    hold: (session, parties) => act('hold', session, parties).then(() => {}),
    say: async (session, message) => ({ id: `reply_${await act('say', session, message)}` }),
    release: (session, parties) => act('release', session, parties).then(() => {}),
  };
}
