// When a user's further message, or a person who has stepped in, overtakes what the agent is doing.
import { isDeepStrictEqual } from 'node:util';
import type { Tool } from '../../../tools/tool.ts';
import type { AcceptedTask, CallResult, CallState } from '../events.ts';
import { findSpentLimit } from '../limits.ts';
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
  if (state.queue.length === 0 || run.task.kind !== 'agent' || run.task.parent || isSilent(state, run))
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

/** The result of a write that was overtaken before it started or waited for anyone. */
export function droppedResult(state: SessionState, run: RunState, call: CallState, tool: Tool): CallResult | undefined {
  const isFresh = call.phase === 'proposed' && call.attempts === 0 && !call.approved;
  const mayWrite = tool.effect !== 'read' || tool.delegates;
  if (!isFresh || !mayWrite || run.task.kind !== 'agent' || !isOvertaken(state, run)) return undefined;
  const cause = isSilent(state, run) ? 'a person took the conversation over' : 'more was said in the conversation';
  const content = `Not run: ${cause} before this call started. Read on, and make it again only if it is still wanted.`;
  return { outcome: 'dropped', content };
}
