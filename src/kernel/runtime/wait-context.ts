// What an approver needs besides the call: why it was asked, and what has happened around it since.
import type { Wait } from './run.ts';
import {
  allWaits,
  isApproval,
  isQuestion,
  LONGEST_QUOTE,
  type SessionState,
  stateWith,
  type WaitState,
} from './state.ts';
import { isoTime, versionOf } from './views.ts';

type Load = (sessionId: string) => Promise<SessionState | undefined>;
export type Show = <T>(state: SessionState, value: T) => T;
type Placed = { sessionId: string; wait: WaitState };

/** Masking comes before the last cut, since half a value may go unrecognised. */
export const quote = (text: string, show: (text: string) => string): string =>
  show(text.slice(0, 2 * LONGEST_QUOTE))
    .slice(0, LONGEST_QUOTE)
    .toWellFormed();

/** The open waits of a session and of the children that it waits for. */
export async function waitsUnder(sessionId: string, load: Load): Promise<Placed[]> {
  const state = await load(sessionId);
  const found: Placed[] = [];
  for (const wait of state?.waits.values() ?? []) {
    found.push({ sessionId, wait });
    const child = wait.child ?? state?.run?.children.get(wait.callId ?? '');
    if (child) found.push(...(await waitsUnder(child.sessionId, load)));
  }
  return found;
}

/** The customer writes to the session at the top, where a wait stands for that of a child. */
async function findAtTop(state: SessionState, wait: WaitState, load: Load) {
  let top = { state, wait };
  for (let { parent } = wait.task; parent; parent = top.wait.task.parent) {
    const { callId } = parent;
    const above = await load(parent.sessionId);
    const standIn = above && allWaits(above).find((each) => each.callId === callId);
    if (!above || !standIn) break;
    top = { state: above, wait: standIn };
  }
  return top;
}

/** The other calls of its tool, or the questions of its workflow's other runs, of which one may be meant to replace it. */
async function findRelated({ sessionId, wait }: Placed, load: Load): Promise<NonNullable<Wait['related']>> {
  const { parent, name, runId } = wait.task;
  const family = await waitsUnder(parent?.root ?? parent?.sessionId ?? sessionId, load);
  const others = family.map((each) => each.wait).filter(({ id }) => id !== wait.id);
  if (isApproval(wait))
    return others
      .filter((other) => isApproval(other) && other.tool === wait.tool)
      .map(({ id, args }) => ({ id, args: structuredClone(args) }));
  return others
    .filter((other) => isQuestion(other) && other.task.name === name && other.task.runId !== runId)
    .map(({ id, message }) => ({ id, args: { question: message } }));
}

export type WaitContext = Pick<Wait, 'version' | 'since' | 'related'>;

export async function contextOf(sessionId: string, waitId: string, load: Load, show: Show): Promise<WaitContext> {
  const state = await load(sessionId);
  const wait = state && stateWith(state, waitId).waits.get(waitId);
  if (!state || !wait || !(wait.reason ?? wait.mayGoOn ?? isApproval(wait))) return {};
  const top = await findAtTop(state, wait, load);
  const since = (top.wait.heard ?? []).map(({ text, atMs }) => ({
    text: quote(text, (each) => show(top.state, each)),
    at: isoTime(atMs),
  }));
  // Only an agent's user can ask a workflow for the same thing anew.
  const mayHaveRival = isApproval(wait) || (isQuestion(wait) && top.wait.task.kind === 'agent');
  const related = mayHaveRival ? await findRelated({ sessionId, wait }, load) : [];
  return {
    version: versionOf(wait, top.wait),
    ...(since.length > 0 && { since }),
    ...(related.length > 0 && { related }),
  };
}
