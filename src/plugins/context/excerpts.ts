// What a model is shown of an artifact: its shape and start, one part, or the places where some text occurs.
import type { Artifact } from '../../base/artifact.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { clipToTokens, cutBefore, splitByTokens } from '../../base/messages/tokens.ts';

const SHAPE_DEPTH = 4;
const SHAPE_KEYS = 20;
const PREVIEW_TOKENS = 400;
const AROUND_MATCH = 200;

function shapeOf(value: unknown, depth: number): string {
  if (Array.isArray(value))
    return depth > 0 && value.length > 0 ? `[${value.length} × ${shapeOf(value[0], depth - 1)}]` : `[${value.length}]`;
  if (!isRecord(value)) return value === null ? 'null' : typeof value;
  if (depth === 0) return '{…}';
  const keys = Object.keys(value);
  const fields = keys.slice(0, SHAPE_KEYS).map((key) => `${key}: ${shapeOf(value[key], depth - 1)}`);
  return `{${fields.join(', ')}${keys.length > SHAPE_KEYS ? `, … ${keys.length} keys in all` : ''}}`;
}

function describeShape(text: string): string {
  const value = parseJson(text);
  if (typeof value === 'object' && value !== null) return `JSON ${shapeOf(value, SHAPE_DEPTH)}`;
  return `${text.trimEnd().split('\n').length} line(s) of text`;
}

export const labelOf = ({ id, name, mediaType, bytes }: Artifact): string =>
  `${id} (${JSON.stringify(name)}, ${mediaType}, ${bytes} bytes)`;

/** Stands in for a text that is too large to show, in well under `tokens`. */
export function preview(artifact: Artifact, text: string, tokens: number): string {
  const share = Math.min(PREVIEW_TOKENS, tokens / 4);
  return [
    `Too large to show, so it is stored as the artifact ${labelOf(artifact)}.`,
    `Shape: ${clipToTokens(describeShape(text), share)}`,
    `Start:\n${clipToTokens(text, share)}`,
    `To read it, call read_artifact with {"id":"${artifact.id}","part":1}, or add "search" to find text in it. To give another tool all of it, pass "{{${artifact.id}}}" as the argument.`,
  ].join('\n');
}

const howToRead = (id: string, part: number): string => `call read_artifact with ${JSON.stringify({ id, part })}`;

export function showPart(id: string, text: string, part: number, tokens: number): string {
  const parts = [...splitByTokens(text, tokens)];
  const found = parts[part - 1];
  if (found === undefined)
    return `There are only ${parts.length} parts. Ask for one of those, or go on with what you have read.`;
  const next =
    part < parts.length
      ? `If you need more, ${howToRead(id, part + 1)}.`
      : 'That was the last part. Go on with the task.';
  return `Part ${part} of ${parts.length}:\n${found}\n\n${next}`;
}

/** `sought` is plain text, in any case. Matches are listed from the part `firstPart` on, as many as fit. */
export function showMatches(id: string, text: string, sought: string, firstPart: number, tokens: number): string {
  let length = 0;
  const ends = Array.from(splitByTokens(text, tokens), (part) => (length += part.length));
  const pattern = new RegExp(sought.replaceAll(/[\\^$.*+?()[\]{}|/]/g, '\\$&'), 'gi');
  const lines: string[] = [];
  let [count, shownUntil, shownLength] = [0, ends[firstPart - 2] ?? 0, 0];
  for (const { index, 0: match } of text.matchAll(pattern)) {
    count++;
    // No text has more than ten characters to a token, so what is past that would be clipped anyway.
    if (index < shownUntil || shownLength > 10 * tokens) continue;
    const start = index > AROUND_MATCH ? cutBefore(text, index - AROUND_MATCH / 2) : 0;
    shownUntil = cutBefore(text, index + match.length + AROUND_MATCH);
    shownLength += shownUntil - start;
    lines.push(`[part ${ends.findIndex((end) => end > index) + 1}] ${text.slice(start, shownUntil).trim()}`);
  }
  const excerpts = clipToTokens(lines.join('\n'), tokens);
  const next = excerpts
    ? `${excerpts}\n\nTo read around a match, call read_artifact with its "part" and no "search".`
    : `Search for other or fewer words, or ${howToRead(id, 1)}.`;
  return `${count} match(es) in ${ends.length} part(s).\n${next}`;
}
