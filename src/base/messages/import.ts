import { LongreinError } from '../errors.ts';
import { isRecord, toJson, toText } from '../json.ts';
import { findExcess, MOST_CALLS_IN_ANSWER } from '../size.ts';
import type { Message, ToolCall, ToolMessage } from './message.ts';

type Fields = Record<string, unknown>;
type ForeignCall = { foreignId: unknown; name: string; arguments: string; result?: Result };
type Result = Pick<ToolMessage, 'content' | 'isError'>;

const MOST_MESSAGES = 100_000;
const LONGEST_HISTORY = 32 * 2 ** 20;
const IGNORED_PARTS = new Set(['reasoning', 'step-start', 'source-url', 'source-document']);

const records = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isRecord) : []);

function refuse(index: number, problem: string, hint: string): never {
  throw new LongreinError('invalid_messages', `Message ${index} ${problem}.`, hint);
}

/** The AI SDK wraps a result as `{ type, value }`. */
function unwrapOutput(output: unknown): Result {
  if (!isRecord(output) || typeof output.type !== 'string') return { content: toText(output) };
  if (output.type === 'execution-denied') return { content: toText(output.reason ?? 'Denied.'), isError: true };
  if (!('value' in output)) return { content: toText(output) };
  return { content: toText(output.value), ...(output.type.startsWith('error') && { isError: true }) };
}

/** A UI message holds all steps of a turn, each with its results. */
function splitSteps(message: Fields): Fields[] {
  if (!Array.isArray(message.parts)) return [message];
  const steps: Fields[][] = [[]];
  for (const part of records(message.parts)) {
    if (part.type === 'step-start') steps.push([]);
    else steps.at(-1)?.push(part);
  }
  return steps.filter((parts) => parts.length > 0).map((content) => ({ role: message.role, content }));
}

function readParts(message: Fields, index: number) {
  const read = { text: '', calls: [] as ForeignCall[], results: [] as [unknown, Result][] };
  if (typeof message.content === 'string') read.text = message.content;
  else if (message.content != null && !Array.isArray(message.content)) {
    refuse(index, 'has content that is neither text nor a list of parts', 'Pass it as a string.');
  }
  for (const part of records(message.content)) {
    const type = String(part.type);
    const call = (name: unknown): ForeignCall => ({
      foreignId: part.toolCallId,
      name: String(name),
      arguments: toJson(part.input ?? part.args ?? {}),
    });
    if (type === 'text' || type === 'refusal') read.text += toText(part[type] ?? '');
    else if (type === 'tool-call') read.calls.push(call(part.toolName));
    else if (type === 'tool-result') read.results.push([part.toolCallId, unwrapOutput(part.output ?? part.result)]);
    else if (type.startsWith('tool-approval') || type.startsWith('data-') || IGNORED_PARTS.has(type)) continue;
    else if (type.startsWith('tool-') || type === 'dynamic-tool') {
      read.calls.push(call(part.toolName ?? type.slice('tool-'.length)));
      if (part.state === 'output-available') read.results.push([part.toolCallId, { content: toText(part.output) }]);
      else if (part.state === 'output-error' || part.state === 'output-denied') {
        read.results.push([part.toolCallId, { content: toText(part.errorText ?? 'Denied.'), isError: true }]);
      }
    } else refuse(index, `has a part of type "${type}", which cannot be imported`, 'Replace it with text.');
  }
  for (const call of records(message.tool_calls)) {
    if (!isRecord(call.function) || typeof call.function.name !== 'string') {
      refuse(index, 'has a tool call with no function name', 'Give each call `function: { name, arguments }`.');
    }
    read.calls.push({ foreignId: call.id, name: call.function.name, arguments: toText(call.function.arguments ?? {}) });
  }
  if (message.role === 'tool' && read.results.length === 0 && ('tool_call_id' in message || read.text)) {
    read.results.push([message.tool_call_id, { content: read.text.toWellFormed() }]);
  }
  return read;
}

/**
 * Reads OpenAI Chat messages or the AI SDK's model and UI messages. System messages are left out, since
 * instructions come from the agent. Calls are renumbered by `nextCallId`, since providers repeat ids.
 */
export function importMessages(foreign: readonly unknown[], nextCallId: () => string): Message[] {
  const excess = foreign.length > MOST_MESSAGES ? 'over 100,000 messages long' : findExcess(foreign, LONGEST_HISTORY);
  if (excess) throw new LongreinError('invalid_messages', `The history is ${excess}.`, 'Import its latest part.');
  const messages: Message[] = [];
  let open: (ForeignCall & ToolCall)[] = [];

  function closeCalls(): void {
    for (const { id, name, result } of open) {
      const missing: Result = { content: 'No result was recorded: this call may or may not have run.', isError: true };
      messages.push({ role: 'tool', callId: id, name, ...(result ?? missing) });
    }
    open = [];
  }

  for (const [index, whole] of foreign.entries()) {
    if (!isRecord(whole)) refuse(index, 'is not an object', 'Pass messages such as { role: "user", content: "Hi" }.');
    if (whole.role === 'system' || whole.role === 'developer') continue;
    for (const message of splitSteps(whole)) {
      const { text, calls, results } = readParts(message, index);
      if (calls.length > MOST_CALLS_IN_ANSWER) refuse(index, `has over ${MOST_CALLS_IN_ANSWER} calls`, 'Split it.');
      if (message.role === 'user') {
        closeCalls();
        messages.push({ role: 'user', content: text.toWellFormed() });
      } else if (message.role === 'assistant') {
        closeCalls();
        open = calls.map((call) => ({ ...call, id: nextCallId() }));
        const own = open.map(({ id, name, arguments: args }) => ({ id, name, arguments: args }));
        messages.push({ role: 'assistant', content: text.toWellFormed(), ...(own.length > 0 && { calls: own }) });
      } else if (message.role !== 'tool') {
        refuse(index, `has the role ${toJson(message.role)}`, 'Use "user", "assistant" or "tool".');
      }
      for (const [foreignId, result] of results) {
        const call = open.find((each) => !each.result && (foreignId === undefined || each.foreignId === foreignId));
        if (!call) refuse(index, 'is a result that answers no call', 'Put it right after the message with its call.');
        call.result = result;
      }
    }
  }
  closeCalls();
  return messages;
}
