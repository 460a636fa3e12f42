// A server's questions become waits, one at a time. All that the next request needs is kept with the wait.
import type { InputRequiredResult } from '@modelcontextprotocol/client';
import { ToolError } from '../../../base/errors.ts';
import { findExcess } from '../../../base/size.ts';
import type { JsonSchema } from '../../../models/model.ts';
import { MissingInput } from '../../outcomes.ts';
import { compileSchema } from '../../schema.ts';
import type { CallContext } from '../../tool.ts';

type Question = { key: string; message: string; schema?: JsonSchema; url?: string };

/** What a request repeats to the server. */
export type Answers = { inputResponses?: Record<string, unknown>; requestState?: string };

/** The first of `open` is the one that was asked. */
type Round = Answers & { open: Question[]; asked: number };

const MOST_QUESTIONS = 20;
const LONGEST_ROUND = 200_000;

async function questionsIn({ inputRequests = {} }: InputRequiredResult): Promise<Question[]> {
  const questions: Question[] = [];
  for (const [key, request] of Object.entries(inputRequests)) {
    if (request.method !== 'elicitation/create')
      throw new ToolError(`The MCP server needs ${request.method}, which is not offered.`);
    const { params } = request;
    const isUsable =
      params.mode === 'url'
        ? /^https?:$/.test(URL.parse(params.url)?.protocol ?? '')
        : await compileSchema(params.requestedSchema).catch(() => false);
    if (!isUsable || typeof params.message !== 'string')
      throw new ToolError('The MCP server asked a question with no valid form or web address.');
    const { message } = params;
    questions.push(
      params.mode === 'url' ? { key, message, url: params.url } : { key, message, schema: params.requestedSchema },
    );
  }
  return questions;
}

function askNext(round: Round): void {
  const [next] = round.open;
  if (!next) return;
  if (round.asked >= MOST_QUESTIONS) throw new ToolError(`The MCP server asked over ${MOST_QUESTIONS} questions.`);
  const { message, schema, url } = next;
  throw new MissingInput({ message, schema, url, state: { ...round, asked: round.asked + 1 } });
}

/** Throws to ask the next question, if the server has asked more than have been answered. */
export function answersOf({ reply }: CallContext): Answers {
  if (!reply) return {};
  const {
    open: [answered, ...open],
    ...round
  } = reply.state as Round;
  const response = { action: 'accept', ...(answered?.schema && { content: reply.answer }) };
  const inputResponses = { ...round.inputResponses, [answered?.key ?? '']: response };
  askNext({ ...round, inputResponses, open });
  return { inputResponses, requestState: round.requestState };
}

/** Throws to ask the user. A server that asks nothing only wants to be called again with its state. */
export async function takeUp(result: InputRequiredResult, { reply }: CallContext): Promise<Answers> {
  const excess = findExcess([result.inputRequests, result.requestState], LONGEST_ROUND);
  if (excess) throw new ToolError(`The MCP server's question is ${excess}.`);
  const { requestState } = result;
  askNext({ requestState, open: await questionsIn(result), asked: (reply?.state as Round | undefined)?.asked ?? 0 });
  return { requestState };
}
