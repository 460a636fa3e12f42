// What the desk shows of one wait or one conversation, besides the transcript.
import { LongreinError } from '../../../base/errors.ts';
import type { User } from '../../../base/identity.ts';
import { isGranted } from '../../../base/permissions.ts';
import { HOLD_SESSIONS, READ_SESSIONS, requireStaff } from '../../../kernel/api/handover.ts';
import type { StoredWait } from '../../../kernel/journal/store.ts';
import { labelPlace, type SessionLabel } from '../../../kernel/runtime/addresses.ts';
import { isDryRun } from '../../../kernel/runtime/dry-runs.ts';
import { waitNotFound } from '../../../kernel/runtime/records.ts';
import type { Wait } from '../../../kernel/runtime/run.ts';
import type { Runtime } from '../../../kernel/runtime/runtime.ts';
import type { SessionState } from '../../../kernel/runtime/state.ts';
import { checkRight } from '../../../kernel/runtime/verdicts.ts';
import { waitsOf } from './queue.ts';

export type CaseName = { wait: string } | { user: string; session: string };

export type Request = {
  wait: Wait;
  /** Those of the wait's actions that the viewer may take. */
  allowed: Wait['actions'];
  /** The tool's input schema. An approver may lack the right to call the tool, and so to list it. */
  schema?: object;
  /** The arguments that were approved, if the approver changed them. */
  editedTo?: unknown;
  /** What the call answered, if it failed after the decision. */
  failure?: string;
};

export type Case = SessionLabel & {
  isFork: boolean;
  /** Where the session's stream stands. */
  cursor: string;
  /** Without `by`, the agent has asked for a person. */
  hold?: { by?: string };
  request?: Request;
  /** The conversation's other open waits that the viewer may see. */
  others: Pick<Wait, 'id' | 'kind' | 'tool'>[];
};

/** `sessionId` is the conversation's, which for a sub-agent's wait is not the wait's own. */
export type Place = { sessionId: string; row?: StoredWait };

/** Throws unless the viewer may see the case. */
export async function locate(runtime: Runtime, viewer: User, name: CaseName): Promise<Place> {
  const { records, addresses, services } = runtime;
  if ('wait' in name) {
    const row = await records.findWait(name.wait, waitsOf(runtime, viewer));
    if (!row) throw waitNotFound(name.wait);
    const state = await records.state(row.session);
    const parent = (state?.waits.get(row.id) ?? state?.run)?.task.parent;
    return { sessionId: parent?.root ?? parent?.sessionId ?? row.session, row };
  }
  const owner = { id: name.user, tenant: viewer.tenant };
  if (owner.id !== viewer.id && !isGranted(services.roles, viewer, HOLD_SESSIONS))
    requireStaff(services, viewer, owner, READ_SESSIONS);
  return { sessionId: addresses.session(owner, name.session) };
}

/** What the journal adds to a closed wait, masked. */
async function aftermathOf({ records, services }: Runtime, state: SessionState, wait: Wait) {
  const masked = <T>(value: T): T => services.middleware.show.reduce((so, show) => show({ state }, so), value);
  const runs = await Promise.all(
    [...new Set([wait.runId, wait.outcome?.runId ?? wait.runId])].map((id) => records.findRun(id)),
  );
  const events = (await Promise.all(runs.flatMap((run) => (run ? records.events(run) : [])))).flat();
  const found: Pick<Request, 'editedTo' | 'failure'> = {};
  for (const event of events) {
    if (event.type === 'wait.closed' && event.waitId === wait.id) found.editedTo = masked(event.verdict.args);
    if (event.type === 'tool.finished' && event.callId === wait.callId && wait.outcome?.status === 'failed')
      found.failure = masked(event.result.content);
  }
  return found;
}

async function requestOf(runtime: Runtime, viewer: User, row: StoredWait): Promise<Request> {
  const { records, services } = runtime;
  const [wait, state] = await Promise.all([records.waitWithHistory(row), records.state(row.session)]);
  const open = state?.waits.get(row.id);
  function mayTake(action: string): boolean {
    try {
      if (open) checkRight(services, viewer, open, action);
      return open !== undefined;
    } catch (error) {
      if (error instanceof LongreinError) return false;
      throw error;
    }
  }
  return {
    wait,
    allowed: wait.actions.filter(mayTake),
    schema: wait.kind === 'approval' ? services.tools.find(wait.tool)?.spec.inputSchema : undefined,
    ...(state && wait.closed && (await aftermathOf(runtime, state, wait))),
  };
}

export async function conversationOf({ services, records }: Runtime, id: string) {
  const { store, keyring } = services.journal;
  // The row first, so that the state is never older than it.
  const [session, state] = [await store.readSession(id), await records.state(id)];
  if (!session?.label || !state) return undefined;
  const label = (await keyring.keyById(session.keyId)).unsealJson<SessionLabel>(labelPlace(id), session.label);
  return { session, state, label };
}

export async function caseOf(runtime: Runtime, viewer: User, name: CaseName): Promise<Case> {
  const { sessionId, row } = await locate(runtime, viewer, name);
  const found = await conversationOf(runtime, sessionId);
  if (!found)
    throw new LongreinError('session_not_found', 'There is no such conversation.', 'It may have been deleted.');
  const { session, state, label } = found;
  const { owner = session.owner } = waitsOf(runtime, viewer);
  const others = owner === session.owner ? [...state.waits.values()] : [];
  const { hold } = state.talk;
  return {
    ...label,
    isFork: isDryRun(label),
    cursor: `${session.seq + 1}.0`,
    hold: hold && { by: hold.by?.id },
    request: row && (await requestOf(runtime, viewer, row)),
    others: others.flatMap(({ id, kind, tool }) =>
      id === row?.id || kind === 'child' || kind === 'timer' ? [] : { id, kind, tool },
    ),
  };
}
