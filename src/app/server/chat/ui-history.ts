// A session's runs as the AI SDK's UI messages.
import { jsonOrText, toText } from '../../../base/json.ts';
import type { EventOf, OpenedWait } from '../../../kernel/runtime/events.ts';
import type { Run } from '../../../kernel/runtime/run.ts';
import { isFailure } from '../../../kernel/runtime/state.ts';
import { NOBODY_CAME } from '../../../kernel/runtime/talk/notices.ts';
import type { SessionEvent } from '../../../kernel/runtime/talk/stream.ts';
import { callOf, isAskedInChat, metadataOf, noticesInChat, sourcePartOf } from '../../../kernel/runtime/ui-chunks.ts';
import type { RunEvent, Harness } from '../../api.ts';
import { liveFormsFor } from '../streams/stored.ts';

type Part = { type: string } & Record<string, unknown>;

const outcomeOf = (result: string, isError: boolean) =>
  isError ? { state: 'output-error', errorText: result } : { state: 'output-available', output: jsonOrText(result) };

/** What a decision alone makes of a call. Nothing if the call goes on, and so has events of its own. */
function verdictOn({ id, kind, args }: OpenedWait, { action, result }: EventOf<'wait.closed'>['verdict']) {
  if (result) return outcomeOf(result.content, isFailure(result));
  if (action !== 'deny' && action !== 'expire') return undefined;
  if (kind === 'approval') return { state: 'output-denied', input: args, approval: { id, approved: false } };
  return kind === 'timer' ? outcomeOf('null', false) : outcomeOf('Denied.', true);
}

function partsOf(run: Run, journal: readonly RunEvent[]): Part[] {
  const parts: Part[] = [];
  const [calls, waits, liveFormsOf] = [new Map<string, Part>(), new Map<string, OpenedWait>(), liveFormsFor(run)];
  const addText = (text: string) => parts.push({ type: 'text', text, state: 'done' });
  function updateCall(toolCallId: string, tool: string, fields: object): void {
    const part = calls.get(toolCallId) ?? { type: `tool-${tool}`, toolCallId, input: {}, providerExecuted: true };
    if (!calls.has(toolCallId)) parts.push(part);
    calls.set(toolCallId, Object.assign(part, fields));
  }

  for (const stored of journal) {
    if (stored.type === 'model.answered') parts.push({ type: 'step-start' });
    if (stored.type === 'wait.opened') waits.set(stored.wait.id, stored.wait);
    if (stored.type === 'wait.closed') {
      const wait = waits.get(stored.waitId);
      const outcome = wait && verdictOn(wait, stored.verdict);
      if (outcome && wait.callId && wait.tool) updateCall(wait.callId, wait.tool, outcome);
    }
    for (const event of liveFormsOf(stored)) {
      if (event.type === 'text.delta') addText(event.text);
      if (event.type === 'tool.started')
        updateCall(event.callId, event.tool, { state: 'input-available', input: event.args ?? {} });
      if (event.type === 'tool.finished') updateCall(event.callId, event.tool, outcomeOf(event.result, event.isError));
    }
  }
  if (run.text && !parts.some(({ type }) => type === 'text')) addText(run.text);
  parts.push(...run.sources.map(sourcePartOf));
  const asked = run.waits.filter(isAskedInChat);
  // As in the stream, a delegated run's approvals have a step of their own.
  if (asked.some((wait) => wait.runId !== run.id)) parts.push({ type: 'step-start' });
  for (const wait of asked)
    updateCall(callOf(wait, run.id), wait.tool, {
      state: 'approval-requested',
      input: wait.args,
      approval: { id: wait.id },
    });
  noticesInChat(run).forEach(addText);
  return parts;
}

export type UiMessage = { id: string; role: string; parts: Part[]; metadata?: object };

async function uiMessagesOf(harness: Harness, run: Run): Promise<UiMessage[]> {
  const journal = await harness.runs.events(run.id);
  const parts = partsOf(run, journal);
  // The turn that a background call starts has no message of the user's.
  const wasAsked = !journal.some(
    (event) => event.type === 'task.accepted' && (event.task.followUp ?? event.task.afterHold ?? event.task.reviews),
  );
  return [
    ...(wasAsked ? [{ id: `${run.id}_input`, role: 'user', parts: [{ type: 'text', text: toText(run.input) }] }] : []),
    ...(parts.length > 0 ? [{ id: run.id, role: 'assistant', parts, metadata: metadataOf(run) }] : []),
  ];
}

/** What is part of no run's message: the words of staff, and the news that a transfer has expired. */
const isBetweenRuns = (event: SessionEvent): event is SessionEvent & { type: 'reply' } =>
  event.type === 'reply' && (event.from === 'staff' || event.text === NOBODY_CAME);

/** `runs` are one page, oldest first. */
export async function uiHistoryOf(harness: Harness, runs: readonly Run[]): Promise<UiMessage[]> {
  if (!runs[0]) return [];
  const following = new Map<string, UiMessage[]>();
  let latest: UiMessage[] = [];
  for await (const event of harness.sessions.events(runs[0].session, { follow: false })) {
    const isNew = (event.type === 'message' || event.type === 'run.started') && !following.has(event.runId);
    if (isNew) following.set(event.runId, (latest = []));
    if (!isBetweenRuns(event)) continue;
    const { id, text, from, by } = event;
    latest.push({ id, role: 'assistant', parts: [{ type: 'text', text, state: 'done' }], metadata: { from, by } });
  }
  const messages: UiMessage[] = [];
  for (const run of runs) {
    // A message that has joined a run comes before that run's answer.
    const answerAt = run.joinedRunId ? messages.findLastIndex(({ id }) => id === run.joinedRunId) : -1;
    messages.splice(answerAt < 0 ? messages.length : answerAt, 0, ...(await uiMessagesOf(harness, run)));
    messages.push(...(following.get(run.id) ?? []));
  }
  return messages;
}
