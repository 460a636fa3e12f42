// Answers that would end a run with nothing said or nothing done.
import { isRecord, parseJson } from '../../base/json.ts';
import { repairJson } from '../../base/messages/repair.ts';
import { fitName } from '../../models/fit/calls.ts';
import { isForced, type ModelAnswer, type ModelRequest } from '../../models/model.ts';
import type { Lapse } from '../runtime/events.ts';

const NAME_KEYS = ['name', 'tool', 'tool_name', 'function', 'action'];
const ARGUMENT_KEYS = ['arguments', 'parameters', 'args', 'input', 'action_input'];
const CALL_KEYS = new Set([...NAME_KEYS, ...ARGUMENT_KEYS, 'id', 'type']);

/** What chat templates put before a call, and a server is meant to take out. */
const MARKUP =
  /(?:<tool_call>|<\|tool_call\|>|<\|python_tag\|>)\s*(?:[{[<]|[\w.-]+\s*[({<])|\[TOOL_CALLS\]\s*(?:\[|[\w.-]+[[{])|<function=[\w.-]+>|<invoke name="|<｜tool▁call▁begin｜>|<\|tool_call_begin\|>|\bto=functions\.\w/;
/** Models make up tags of their own, such as `<tool_response>`, so any tag counts. */
const TAG = /<[\w|/][^<>\n]{0,80}>/;
const AS_CODE = /^\[?(?:functions\.)?(?<name>[\w.-]+) ?(?:\(\s*(?:\)|(?:[{"']|\w+ ?[=:])[^]*\))|\{[^]*\})[\];]?$/;

function isJsonCall(value: unknown, names: ReadonlySet<unknown>): boolean {
  const calls = isRecord(value) ? (value.tool_calls ?? value.tool_call ?? value.function_call ?? value) : value;
  const first: unknown = Array.isArray(calls) ? calls[0] : calls;
  const call = isRecord(first) && isRecord(first.function) ? first.function : first;
  return (
    isRecord(call) &&
    Object.keys(call).every((key) => CALL_KEYS.has(key)) &&
    NAME_KEYS.some((key) => names.has(call[key])) &&
    ARGUMENT_KEYS.some((key) => key in call)
  );
}

/** A call that is meant opens or closes the answer. One that is only explained has prose on both sides. */
function edgesOf(text: string): string[] {
  const blocks = text.split(/```\w*|\n\r?\n/).flatMap((block) => block.trim() || []);
  const [first = '', last = ''] = [blocks[0], blocks.at(-1)];
  const lastLine = last.slice(last.lastIndexOf('\n') + 1);
  // The last line of a code block is part of a program.
  const ends = text.endsWith('```') ? [] : [lastLine, last.slice(Math.max(0, last.indexOf('{')))];
  return [...new Set([first, ...first.split('\n', 1), last, ...ends])];
}

function holdsCall(text: string, { tools, settings }: ModelRequest): boolean {
  if (tools.length === 0 || settings.toolChoice === 'none') return false;
  if (MARKUP.test(text.replaceAll(/```[^]*?```|`[^`\n]*`/g, ''))) return true;
  if (!/[({]/.test(text)) return false;
  const names = new Set<unknown>(tools.flatMap(({ name }) => [name, fitName(name)]));
  const isTagged = !text.endsWith('```') && TAG.test(text);
  const untagged = isTagged ? edgesOf(text.split(TAG).join('\n\n').trim()) : [];
  return [...edgesOf(text), ...untagged].some(
    (edge) =>
      names.has(AS_CODE.exec(edge)?.groups?.name) ||
      (/^[{[]/.test(edge) && isJsonCall(parseJson(repairJson(edge) ?? ''), names)),
  );
}

/** An agent may be asked for the very shape of a call, as a planner is. */
function asksForCall({ outputSchema }: ModelRequest): boolean {
  const schema = JSON.stringify(outputSchema ?? {});
  return [NAME_KEYS, ARGUMENT_KEYS].every((keys) => keys.some((key) => schema.includes(`"${key}":`)));
}

/** It only tells that a call was written as text. Text may quote anyone, so no call is ever read from it. */
export function findLapse({ text, calls, cutOff, paused }: ModelAnswer, request: ModelRequest): Lapse | undefined {
  if (calls.length > 0 || cutOff || paused) return undefined;
  const said = text.trim();
  if (!said) return 'empty_answer';
  return holdsCall(said, request) && !asksForCall(request) ? 'tool_call_as_text' : undefined;
}

/** `tool` is the one that was named. */
export type UnmetChoice = { lapse: Lapse; tool?: string };

/** Some models cannot be forced to call a tool, and some servers ignore `toolChoice`. */
export function findUnmetChoice(
  { calls, providerCalls, cutOff }: ModelAnswer,
  { tools, settings: { toolChoice } }: ModelRequest,
): UnmetChoice | undefined {
  if (toolChoice === 'none' && calls.length > 0) return { lapse: 'tool_not_allowed' };
  if (!isForced(toolChoice) || (cutOff && calls.length === 0)) return undefined;
  const tool = isRecord(toolChoice) ? toolChoice.name : undefined;
  const fits = ({ name }: { name: string }): boolean => tool === undefined || name === tool;
  const isMet = calls.length > 0 ? calls.every(fits) : tool === undefined && Boolean(providerCalls?.length);
  return isMet || !tools.some(fits) ? undefined : { lapse: 'tool_not_called', tool: tool && fitName(tool) };
}
