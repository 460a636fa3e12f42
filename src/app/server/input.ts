// Reading a request's parts within the limits, and checking them against a route's schemas.
import * as z from 'zod';
import { showPath } from '../../base/config/source.ts';
import { messageOf } from '../../base/errors.ts';
import { findRounded, nestsDeeperThan, parseExactly } from '../../base/json.ts';
import { DEEPEST_NESTING } from '../../base/size.ts';
import { readBytes } from '../../kernel/plugin/body.ts';
import { HttpError } from '../../kernel/plugin/http-error.ts';

const SHOWN_ISSUES = 5;
const LONGEST_DETAIL = 1000;
const utf8 = new TextDecoder('utf-8', { fatal: true });

export const badRequest = (problem: string, hint: string): HttpError =>
  new HttpError(400, 'invalid_request', problem.slice(0, LONGEST_DETAIL).toWellFormed(), hint);

/** An empty body counts as `{}`. A number that would be rounded is refused or, with `keepsDigits`, read as a string. */
export async function readJson(request: Request, limitBytes: number, keepsDigits = false): Promise<unknown> {
  try {
    const text = utf8.decode(await readBytes(request, limitBytes));
    if (nestsDeeperThan(text, DEEPEST_NESTING))
      throw new HttpError(
        413,
        'body_too_deep',
        `The body is nested over ${DEEPEST_NESTING} levels deep.`,
        'Flatten it.',
      );
    const rounded = findRounded(text);
    if (!rounded) return text === '' ? {} : JSON.parse(text);
    if (keepsDigits) return parseExactly(text);
    throw badRequest(`The number ${rounded} cannot be held exactly.`, 'Send it as a string, in quotes.');
  } catch (error) {
    if (error instanceof HttpError) throw error;
    throw badRequest(`The body cannot be read as JSON: ${messageOf(error)}`, 'Send JSON in UTF-8.');
  }
}

export function checked<Schema extends z.ZodType>(schema: Schema, value: unknown, part: string): z.output<Schema> {
  const result = z.safeParse(schema, value);
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, SHOWN_ISSUES)
    .map(({ path, message }) => `${showPath([part, ...path])}: ${message}`);
  throw badRequest(`${faults.join('; ')}.`, 'The shapes of all requests are in /openapi.json.');
}
