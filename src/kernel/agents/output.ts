// Reading a value of a given shape from a model's answer.
import { messageOf } from '../../base/errors.ts';
import {
  describeRounded,
  digestValue,
  findRounded,
  nestsDeeperThan,
  parseExactly,
  toStorable,
} from '../../base/json.ts';
import { repairJson } from '../../base/messages/repair.ts';
import { DEEPEST_NESTING } from '../../base/size.ts';
import type { CompiledSchema, Validation } from '../../tools/schema.ts';

const MOST_CANDIDATES = 20;
const MOST_ISSUES = 10;
const LONGEST_ISSUE = 300;

export const describeFormat = ({ json }: CompiledSchema): string =>
  `Give your final answer as one JSON value, with no other text, that fits this JSON Schema:\n${JSON.stringify(json)}`;

/** The outermost bracketed stretches. One that never closes gives nothing, so no piece of a cut-off value passes. */
function* bracketed(text: string): Generator<string> {
  let [depth, start, inString] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (inString && char === '\\') at++;
    else if (char === '"' && depth > 0) inString = !inString;
    else if (inString) continue;
    else if ((char === '{' || char === '[') && depth++ === 0) start = at;
    else if ((char === '}' || char === ']') && depth > 0 && --depth === 0) yield text.slice(start, at + 1);
  }
}

/** The JSON in an answer: all of it, or else the values among its prose. */
function extractJson(answer: string): string[] {
  const text = answer.replace(/^\s*<think>[^]*?<\/think>/, '');
  const whole = repairJson(text);
  const found = whole ? [whole] : Array.from(bracketed(text).take(MOST_CANDIDATES), repairJson);
  return found.flatMap((json) => (json && !nestsDeeperThan(json, DEEPEST_NESTING) ? [json] : []));
}

export const extractValues = (answer: string): unknown[] => extractJson(answer).map((json) => parseExactly(json));

/** As the schema reads the value, and as the journal can keep it. */
export async function validateValue(schema: CompiledSchema, value: unknown): Promise<Validation> {
  try {
    const result = await schema.validate(value);
    if (!result.issues) return { value: toStorable(result.value) };
    return { issues: result.issues.slice(0, MOST_ISSUES).map((each) => each.slice(0, LONGEST_ISSUE).toWellFormed()) };
  } catch (error) {
    return { issues: [messageOf(error)] };
  }
}

/** Extracts, mends the syntax and validates. Two different values that both fit are a fault, not a choice. */
export async function readOutput(
  answer: string,
  schema: CompiledSchema,
  restore: (value: unknown, refuse: (issue: string) => void) => unknown,
): Promise<Validation> {
  const found = extractJson(answer);
  const isPlainText = schema.json.type === 'string' && !found[0]?.trimStart().startsWith('"');
  const candidates = isPlainText ? [JSON.stringify(answer.trim())] : found;
  // Passing over such a value could make another one, in the prose around it, the answer.
  const rounded = candidates.map(findRounded).find(Boolean);
  if (rounded) return { issues: [describeRounded(rounded)] };
  const results = await Promise.all(
    candidates.map(async (json): Promise<Validation> => {
      const issues = new Set<string>();
      const value = restore(JSON.parse(json), (issue) => issues.add(issue));
      return issues.size > 0 ? { issues: [...issues].slice(0, MOST_ISSUES) } : validateValue(schema, value);
    }),
  );
  const valid = results.filter((result) => !result.issues);
  if (new Set(valid.map(digestValue)).size > 1) return { issues: ['it holds several different values'] };
  return valid[0] ?? results.at(-1) ?? { issues: ['it holds no complete JSON value'] };
}
