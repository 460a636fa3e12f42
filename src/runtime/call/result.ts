import { messageOf } from '../../errors.ts';
import { toText } from '../../json.ts';
import type { CallResult } from '../events.ts';

export const LONGEST_RESULT = 16 * 2 ** 20;

/** The call has succeeded whatever it returned, so a value that cannot be kept must not read as a failure to act. */
export function resultOf(value: unknown): CallResult {
  let problem = `it is over ${LONGEST_RESULT / 2 ** 20} million characters long`;
  try {
    const content = toText(value);
    const encoding = typeof value === 'string' ? 'text' : value === undefined ? 'none' : undefined;
    if (content.length <= LONGEST_RESULT)
      return encoding ? { outcome: 'ok', content, encoding } : { outcome: 'ok', content };
  } catch (error) {
    problem = messageOf(error);
  }
  return {
    outcome: 'unrecordable',
    content: `The call ran and succeeded, but its result cannot be recorded: ${problem}`,
  };
}

export function valueOf({ content, encoding }: CallResult): unknown {
  return encoding === 'text' ? content : encoding === 'none' ? undefined : JSON.parse(content);
}
