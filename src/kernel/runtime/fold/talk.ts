// The conversation's side of a session: joined messages, holds, and what each event says to the user.
import { digestText, toText } from '../../../base/json.ts';
import type { Message } from '../../../base/messages/message.ts';
import type { AcceptedTask, Ending, JournalEvent } from '../events.ts';
import type { RunState, SessionState, WaitState } from '../state.ts';
import type { Said } from '../talk/events.ts';
import { COULD_NOT_FINISH, NOBODY_CAME, noticeOf } from '../talk/notices.ts';
import { shownOf } from '../talk/shown-waits.ts';
import { remember, rememberNotes } from './history.ts';
import { startTurn } from './ledger.ts';

const KEPT_IDS = 50;

const talksToUser = ({ task }: Pick<RunState, 'task'>): boolean => task.kind === 'agent' && !task.parent;

export const messageOfLine = (line: SessionState['talk']['unread'][number]): Message =>
  'task' in line
    ? { role: 'user', content: toText(line.task.input) }
    : { role: 'assistant', content: line.text, by: line.by.id };

function say(state: SessionState, run: RunState, from: Said['from'], text: string, runId = run.task.runId): void {
  run.replies = (run.replies ?? 0) + 1;
  // After a restore, the same place may hold other words, which must not be dropped as a repeat.
  state.talk.said.push({ id: `reply_${digestText(`${run.task.runId}/${run.replies}/${text}`)}`, from, text, runId });
}

/** The latest answer, once. */
function sayAnswer(state: SessionState, run: RunState): void {
  if (run.steps > (run.saidStep ?? 0) && run.text.trim()) say(state, run, 'agent', run.text);
  run.saidStep = run.steps;
}

/** The notices that the user has yet to get of this wait. An unknown outcome is told to each run that it holds. */
function takeNotices(wait: WaitState, runId: string): string[] {
  const shown = shownOf(wait);
  const all = shown.length > 0 ? shown : [{ id: wait.id, notice: noticeOf(wait) }];
  const keyOf = ({ id }: { id: string }): string => (wait.call ? `${runId}/${id}` : id);
  const untold = all.filter((each) => !wait.told?.includes(keyOf(each)));
  wait.told = all.map(keyOf);
  return untold.map(({ notice }) => notice);
}

function sayWaits(state: SessionState, run: RunState, waits: WaitState[], runId = run.task.runId): void {
  for (const notice of new Set(waits.flatMap((wait) => takeNotices(wait, runId))))
    say(state, run, 'system', notice, runId);
}

function sayPause(state: SessionState, run: RunState): void {
  sayAnswer(state, run);
  sayWaits(
    state,
    run,
    [...state.waits.values()].filter(({ background }) => !background),
  );
}

function sayEnding(state: SessionState, run: RunState, { status, text }: Ending): void {
  if (status === 'completed') sayAnswer(state, run);
  else if (status !== 'cancelled') say(state, run, text ? 'agent' : 'system', text || COULD_NOT_FINISH);
  // It may have made way for another task before it paused, and that one need not speak to the user.
  const left = [...state.waits.values()].filter(({ runId }) => runId === run.task.runId);
  sayWaits(state, run, left);
}

function join(state: SessionState, run: RunState, event: { task: AcceptedTask; input?: unknown }): void {
  const [line] = state.talk.unread;
  if (line && 'task' in line && line.task.runId === event.task.runId) state.talk.unread.shift();
  rememberNotes(state);
  remember(state, { role: 'user', content: toText('input' in event ? event.input : event.task.input) });
  run.conclusion = undefined;
  run.repeats.clear();
  startTurn(state, run);
}

function readLine(state: SessionState, withheld: string | undefined): void {
  const line = state.talk.unread.shift();
  if (!line) return;
  state.notes.push(
    'task' in line
      ? `Note: the user wrote a message here that ${withheld}, so it is left out. If it is their last, tell them so.`
      : `Note: the next message is not yours. A member of staff, ${JSON.stringify(line.by.id)}, wrote it to the user.`,
  );
  rememberNotes(state);
  if ('task' in line) return;
  remember(state, messageOfLine(line));
  // Many providers refuse a history that ends with the assistant's words.
  if (state.run?.prepared && state.talk.unread.length === 0)
    remember(state, { role: 'user', content: 'Note: the conversation is back with you. Go on.', note: true });
}

function noteApplied({ talk: { applied } }: SessionState, id: string | undefined): void {
  if (id !== undefined && applied.push(id) > KEPT_IDS) applied.shift();
}

function foldHold(state: SessionState, event: JournalEvent): void {
  const { talk, run } = state;
  switch (event.type) {
    case 'session.held':
      // What the agent said as it asked for a person is its last word. Anything else of it is cut off.
      if (run && !talk.hold && !event.by) sayAnswer(state, run);
      else if (run?.status === 'running' && talksToUser(run) && !talk.hold) {
        Object.assign(run, { text: '', saidStep: run.steps });
        talk.hold = { unanswered: run.task, untold: run.task.followUp && run.task };
      } else if (run?.status === 'waiting') run.pausedInHold = true;
      if (run?.status === 'running' && talksToUser(run)) run.isSilenced = true;
      talk.hold = { ...talk.hold, by: event.by };
      return noteApplied(state, event.id);
    case 'message.held': {
      const task = state.queue.find(({ runId }) => runId === event.runId);
      if (!task || !talk.hold) return;
      talk.unread.push({ task });
      talk.hold.unanswered = task;
      return;
    }
    case 'staff.said': {
      const { id, by, text } = event;
      talk.unread.push({ by, text });
      talk.said.push({ id: `reply_${id}`, from: 'staff', text, by });
      if (talk.hold) talk.hold.unanswered = undefined;
      return noteApplied(state, id);
    }
    case 'session.released':
      if (!talk.hold?.by) state.notes.push('Note: nobody took the transfer, so the conversation is still yours.');
      if (!talk.hold?.by && run) say(state, run, 'system', NOBODY_CAME);
      talk.hold = undefined;
      return noteApplied(state, event.id);
  }
}

/** Sees every event, after the kernel's own fold has. */
export function foldTalk(state: SessionState, event: JournalEvent): void {
  const { talk, run } = state;
  talk.said.length = 0;
  switch (event.type) {
    case 'message.joined':
      return run && join(state, run, event);
    case 'message.deferred':
      state.queue = state.queue.map((task) => (task.runId === event.runId ? { ...task, joins: false } : task));
      return;
    case 'held.read':
      return readLine(state, event.withheld);
    case 'wait.opened': {
      const wait = state.waits.get(event.wait.id);
      if (run && wait?.kind === 'transfer') sayWaits(state, run, [wait]);
      // The model goes on, and tells of it in its own words.
      else if (wait?.background) takeNotices(wait, wait.runId);
      return;
    }
    case 'child.waited': {
      const wait = state.waits.get(event.waitId);
      if (run && wait && talksToUser(wait) && !talk.hold) sayWaits(state, run, [wait], wait.runId);
      return;
    }
    case 'run.paused':
      if (!run || !talksToUser(run)) return;
      run.isSilenced = false;
      if (talk.hold) run.pausedInHold = true;
      else sayPause(state, run);
      return;
    case 'run.ended':
      if (run?.task.runId !== event.runId || !talksToUser(run)) return;
      if (!talk.hold) sayEnding(state, run, event.ending);
      else if (event.ending.status !== 'cancelled' && (run.task.followUp || run.pausedInHold))
        talk.hold.untold = run.task;
      return;
    case 'reply.queued':
      talk.undelivered.push({ reply: event.reply, to: [...event.to] });
      return;
    case 'reply.delivered':
      talk.undelivered = talk.undelivered
        .map(({ reply, to }) => ({
          reply,
          to: reply.id === event.replyId ? to.filter((name) => name !== event.to) : to,
        }))
        .filter(({ to }) => to.length > 0);
      return;
    default:
      return foldHold(state, event);
  }
}
