// When a user's further message, or a person who has stepped in, overtakes what the agent is doing.
import { isDeepStrictEqual } from 'node:util';
import type { Tool } from '../../../tools/tool.ts';
import type { AcceptedTask, CallResult, CallState } from '../events.ts';
import { findSpentLimit } from '../limits.ts';
import type { RunScope } from '../scope.ts';
import type { RunState, SessionState } from '../state.ts';

/** Further messages wait for the next run, so that no stream of them can keep a run from answering. */
export const MOST_JOINS = 20;

export const isSilent = ({ talk }: SessionState, run: RunState): boolean =>
  talk.hold !== undefined || run.isSilenced === true;

/** A message must gain nothing by joining: no other agent, roles or memories. */
function fits({ handOver }: SessionState, { task: host }: RunState, task: AcceptedTask): boolean {
  const name = task.name === handOver?.from ? handOver.to : task.name;
  const termsOf = ({ user: { roles = [], claims }, memoryScope }: AcceptedTask) => [roles, claims, memoryScope];
  return name === host.name && isDeepStrictEqual(termsOf(task), termsOf(host));
}

/** The queued message that is to enter the run next. It never passes an earlier message that cannot. */
export function nextToJoin(state: SessionState, run: RunState): AcceptedTask | undefined {
  if (state.queue.length === 0 || state.aside || run.task.kind !== 'agent' || run.task.parent || isSilent(state, run))
    return undefined;
  const task = state.queue.find((each) => each.joins !== undefined);
  const goesOn = (run.conclusion?.status ?? 'completed') === 'completed' && !findSpentLimit(run);
  return task?.joins && goesOn && (run.joins ?? 0) < MOST_JOINS && fits(state, run, task) ? task : undefined;
}

/** Whether something has been said that the model must read before it is asked again. */
export const hasNews = (state: SessionState, run: RunState): boolean =>
  (state.talk.unread.length > 0 && !run.conclusion) || nextToJoin(state, run) !== undefined;

/** Whether the answer in progress comes too late. */
export const isOvertaken = (state: SessionState, run: RunState): boolean => isSilent(state, run) || hasNews(state, run);

const isDroppable = (run: RunState, call: CallState, tool: Tool): boolean =>
  run.task.kind === 'agent' &&
  call.phase === 'proposed' &&
  call.attempts === 0 &&
  !call.approved &&
  (tool.effect !== 'read' || tool.delegates === true);

function dropped(isHeld: boolean, advice: string): CallResult {
  const cause = isHeld ? 'a person took the conversation over' : 'more was said in the conversation';
  return { outcome: 'dropped', content: `Not run: ${cause} before this call started. ${advice}` };
}

/** The result of a write that was overtaken before it started or waited for anyone. */
export function droppedResult(state: SessionState, run: RunState, call: CallState, tool: Tool): CallResult | undefined {
  if (!isDroppable(run, call, tool) || !isOvertaken(state, run)) return undefined;
  return dropped(isSilent(state, run), 'Read on, and make it again only if it is still wanted.');
}

async function currentState({ services }: RunScope, sessionId: string): Promise<SessionState | undefined> {
  const session = services.heldSession(sessionId);
  if (session?.hasUnread) await session.collect();
  return session?.state ?? services.records.state(sessionId);
}

/** The same for a delegated agent, whose conversation goes on in another session. A workflow on the way is finished whole. */
export async function droppedAbove(scope: RunScope, call: CallState, tool: Tool): Promise<CallResult | undefined> {
  if (!isDroppable(scope.run, call, tool)) return undefined;
  const advice = 'Make no further call. Answer now with what you have done, and with what you have not.';
  for (let { task } = scope.run; task.parent;) {
    const state = await currentState(scope, task.parent.sessionId);
    const run = state?.run;
    // A child that stays suspended on an approval outlives the run that started it.
    const isAwaited = run?.children.values().some(({ runId }) => runId === task.runId);
    if (!state || (isAwaited && run?.task.kind !== 'agent')) return undefined;
    if (state.talk.hold) return dropped(true, advice);
    if (!run || !isAwaited) return undefined;
    if (isOvertaken(state, run)) return dropped(isSilent(state, run), advice);
    ({ task } = run);
  }
  return undefined;
}
