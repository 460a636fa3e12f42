// Gemini, and others when they do not stream, send a call's arguments as an object, which the SDK parses and prints again.
// A number that this would round crosses the SDK as a marked string.
import { randomUUID } from 'node:crypto';
import { findRounded, isVerbatimNumber, parseVerbatim, wouldRound } from '../../base/json.ts';
import { rewriteReply } from '../../base/rewrite-reply.ts';

const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]+)"`, 'g');
const HAS_ARGUMENTS = /"(args|input)"\s*:\s*\{/;

function mark(value: unknown, isArgument: boolean): unknown {
  if (isVerbatimNumber(value)) return isArgument && wouldRound(value.rawJSON) ? MARK + value.rawJSON : value;
  if (Array.isArray(value)) return value.map((item) => mark(item, isArgument));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mark(item, isArgument || key === 'args' || key === 'input')]),
  );
}

export const markNumbers = (response: Response): Response =>
  rewriteReply(response, (json) =>
    HAS_ARGUMENTS.test(json) && findRounded(json) ? JSON.stringify(mark(parseVerbatim(json), false)) : json,
  );

/** A call's arguments as the model wrote them. */
export const unmarkNumbers = (json: string): string => json.replaceAll(MARKED, '$1');
