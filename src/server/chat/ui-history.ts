// A session's runs as the AI SDK's UI messages.
import type { Harness } from '../../api/harness.ts';
import { jsonOrText, toText } from '../../json.ts';
import type { LiveEvent, Run } from '../../runtime/run.ts';
import { callOf, isAskedInChat, metadataOf } from '../../runtime/ui-chunks.ts';
import { closingEvents, liveFormsOf } from '../streams/stored.ts';

type Part = { type: string } & Record<string, unknown>;

function partsOf(runId: string, events: readonly LiveEvent[]): Part[] {
  const parts: Part[] = [];
  const calls = new Map<string, Part>();
  let text = '';
  function updateCall(toolCallId: string, tool: string, fields: object): void {
    const part = calls.get(toolCallId) ?? { type: `tool-${tool}`, toolCallId, input: {}, providerExecuted: true };
    if (!calls.has(toolCallId)) parts.push(part);
    calls.set(toolCallId, Object.assign(part, fields));
  }
  for (const event of events) {
    if (event.type === 'text.delta') text += event.text;
    if (event.type === 'step.finished' || (event.type === 'run.finished' && text)) {
      parts.push({ type: 'step-start' }, ...(text ? [{ type: 'text', text, state: 'done' }] : []));
      text = '';
    }
    if (event.type === 'tool.started')
      updateCall(event.callId, event.tool, { state: 'input-available', input: event.args ?? {} });
    if (event.type === 'tool.finished') {
      const failed = { state: 'output-error', errorText: event.result };
      updateCall(event.callId, event.tool, event.isError ? failed : { state: 'output-available', output: jsonOrText(event.result) });
    }
    if (event.type === 'wait.opened' && isAskedInChat(event.wait)) {
      const { id, tool, args } = event.wait;
      updateCall(callOf(event.wait, runId), tool, { state: 'approval-requested', input: args, approval: { id } });
    }
  }
  return parts;
}

export async function uiMessagesOf(harness: Harness, run: Run): Promise<object[]> {
  const journal = await harness.runs.events(run.id);
  const events = [...liveFormsOf(run, journal)];
  events.push(...closingEvents(run, events.some(({ type }) => type === 'text.delta')));
  const parts = partsOf(run.id, events);
  // The turn that a background call starts has no message of the user's.
  const wasAsked = !journal.some((event) => event.type === 'task.accepted' && event.task.followUp);
  return [
    ...(wasAsked ? [{ id: `${run.id}_input`, role: 'user', parts: [{ type: 'text', text: toText(run.input) }] }] : []),
    ...(parts.length > 0 ? [{ id: run.id, role: 'assistant', parts, metadata: metadataOf(run) }] : []),
  ];
}
