// What must hold of a chat at the desk, as its customer and its staff can read it.
import type { Chat, DeskHistory } from './desk-history.ts';

const eventsOf = (history: DeskHistory, { session, user }: Chat) =>
  history.read((harness) => Array.fromAsync(harness.sessions.events(session, { user, follow: false })));

/** Whether the customer has cancelled the run or replaced it. */
async function wasCalledOff(history: DeskHistory, chat: Chat, runId: string) {
  const { status, error } = await history.read((harness) => harness.runs.get(runId));
  return status === 'cancelled' && (error.code === 'replaced' ? chat.hasInterrupted : chat.cancelled.size > 0);
}

/** A call has run if and only if it was approved. `fault` names what it means now that one has not. */
export async function checkApprovals(history: DeskHistory, chat: Chat, fault: string) {
  const { world } = history;
  const events = await eventsOf(history, chat);
  for (const { waitId } of events.filter(({ type, kind }) => type === 'wait.opened' && kind === 'approval')) {
    const { args, closed, outcome, runId } = await history.read((harness) => harness.waits.get(waitId));
    const { op } = args;
    if (closed?.action !== 'approve') {
      world.check(!world.happened(op), `${op} ran, and its approval was ${closed?.action ?? 'open'}`);
      const isAskedFor = closed?.by !== 'run' || (await wasCalledOff(history, chat, runId));
      world.check(isAskedFor, `the approval of ${op} ended with its run`);
    } else if (world.happened(op)) {
      world.saw(outcome.runId === runId ? 'an approved call in its own run' : 'an approved call in a later run');
    } else if (!world.decided.has(`deny ${op}`)) {
      const isExcused = chat.cancelled.has(runId) || (await wasCalledOff(history, chat, outcome.runId));
      world.check(isExcused, `${op} was approved, and ${fault}`);
    }
  }
}

/** The messages that a reviewer has refused, or that their customer called off before or during the review. */
async function refusedIn(history: DeskHistory, chat: Chat, events) {
  const refused = new Set<string>();
  for (const { waitId } of events.filter(({ type, kind }) => type === 'wait.opened' && kind === 'review')) {
    const { args, closed, background } = await history.read((harness) => harness.waits.get(waitId));
    if (!args?.input) continue;
    if (background) history.world.saw('a review that outlived its turn');
    const isCalledOff =
      closed.action === 'withdraw' && closed.by !== 'run' && (chat.hasInterrupted || chat.cancelled.size > 0);
    if (closed.action === 'deny' || isCalledOff) refused.add(JSON.parse(args.input).id);
  }
  // A message that must be reviewed may move to a second run, and a cancel then ends that one, and not its first.
  const runs = await history.read((harness) =>
    harness.runs.list({ session: chat.session, user: chat.user, limit: 1000 }),
  );
  for (const [runId, letter] of chat.letters) {
    const later = runs.filter(({ id, input }) => id !== runId && input === JSON.stringify(letter));
    for (const { id } of later) if (await wasCalledOff(history, chat, id)) refused.add(letter.id);
  }
  return refused;
}

/** A message is answered by an agent that has read it, or by staff who held it, or the customer is told why not. */
async function checkAnswered(history: DeskHistory, chat: Chat, events, refused: Set<string>) {
  const { world } = history;
  for (const [runId, { id }] of chat.letters) {
    const places = events.flatMap((event, place) => (event.type === 'message' && event.runId === runId ? [place] : []));
    world.check(places.length === 1, `the message ${id} is in the conversation ${places.length} times`);
    const { joinedRunId, held } = await history.read((harness) => harness.runs.get(runId));
    if (joinedRunId) world.saw('a message that joined a run');
    if (held) world.saw('a message during a hold');
    const answers = ({ type, from, text }) =>
      type === 'reply' && (from === 'system' || from === 'staff' || text.includes(`<${id}>`));
    const after = events.slice(places[0]);
    if (refused.has(id) || after.some(answers)) continue;
    const ended = after.filter(({ type }) => type === 'run.ended').map((event) => event.runId);
    const calledOff = await Promise.all([runId, ...ended].map((each) => wasCalledOff(history, chat, each)));
    world.check(calledOff.includes(true), `the message ${id} was never answered`);
  }
}

/** Each message is in the transcript once, unless it was called off, or was for a person to judge and one has. */
async function checkKept(history: DeskHistory, chat: Chat, events, refused: Set<string>) {
  const { world } = history;
  const { session, user } = chat;
  const transcript = JSON.stringify(await history.read((harness) => harness.sessions.messages(session, { user })));
  for (const [runId, { id, risky }] of chat.letters) {
    const times = transcript.split(`\\"id\\":\\"${id}\\"`).length - 1;
    world.check(times <= 1, `the message ${id} is in the transcript ${times} times`);
    if (times > 0 || refused.has(id) || (await wasCalledOff(history, chat, runId))) continue;
    const { held } = await history.read((harness) => harness.runs.get(runId));
    const after = events.slice(events.findIndex((event) => event.runId === runId));
    const staffAnswered = held && risky === 'input' && after.some(({ from }) => from === 'staff');
    world.check(staffAnswered, `the message ${id} was lost`);
  }
}

export async function checkConversation(history: DeskHistory, chat: Chat) {
  const { world, log } = history;
  const events = await eventsOf(history, chat);
  let isHeld = false;
  for (const { type, from, text, by } of events) {
    if (type === 'held') world.saw(by ? 'a hold' : 'a transfer');
    if (type === 'held' || type === 'released') isHeld = type === 'held';
    world.check(!(isHeld && from === 'agent'), `the agent spoke in a held session: ${text}`);
  }
  const replies = events.filter(({ type }) => type === 'reply').map(({ id }) => id);
  const delivered = [...log.replies].flatMap(([id, { session }]) => (session === chat.session ? [id] : []));
  world.check(`${replies}` === `${delivered}`, `onReply got ${delivered.length} of ${replies.length} replies in order`);
  for (const id of chat.said) world.check(replies.includes(id), 'what staff said was lost');
  const refused = await refusedIn(history, chat, events);
  await checkAnswered(history, chat, events, refused);
  await checkKept(history, chat, events, refused);
}
