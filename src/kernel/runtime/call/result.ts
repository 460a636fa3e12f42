import { messageOf } from '../../../base/errors.ts';
import { toText } from '../../../base/json.ts';
import { LONGEST_VALUE } from '../../../base/size.ts';
import { WithFiles } from '../../../tools/outcomes.ts';
import type { Tool } from '../../../tools/tool.ts';
import type { CallResult, CallState } from '../events.ts';
import type { RunScope } from '../scope.ts';

const unrecordable = (problem: string): CallResult => ({
  outcome: 'unrecordable',
  content: `The call ran and succeeded, but its result cannot be recorded: ${problem}`,
});

/** The call has succeeded whatever it returned, so a value that cannot be kept must not read as a failure to act. */
export function resultOf(value: unknown): CallResult {
  let problem = `it is over ${LONGEST_VALUE / 2 ** 20} million characters long`;
  try {
    const content = toText(value);
    const encoding = typeof value === 'string' ? 'text' : value === undefined ? 'none' : undefined;
    if (content.length <= LONGEST_VALUE)
      return encoding ? { outcome: 'ok', content, encoding } : { outcome: 'ok', content };
  } catch (error) {
    problem = messageOf(error);
  }
  return unrecordable(problem);
}

/** The result as the middleware leaves it. Whatever goes wrong here, the call has happened, and its raw result stays out. */
export async function shapeResult(scope: RunScope, call: CallState, tool: Tool, value: unknown): Promise<CallResult> {
  const [plain, files] = value instanceof WithFiles ? [value.value, value.files] : [value];
  try {
    let result = resultOf(tool.checkOutput ? await tool.checkOutput(plain) : plain);
    if (files) result.files = files;
    for (const handler of scope.services.middleware.result) result = await handler(scope, call, tool, result);
    return result;
  } catch (error) {
    return unrecordable(messageOf(error));
  }
}
