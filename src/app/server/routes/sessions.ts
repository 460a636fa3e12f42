import * as z from 'zod';
import type { Message } from '../../../base/messages/message.ts';
import { identity, name, page } from '../../../kernel/plugin/schemas.ts';
import { route } from '../route.ts';

/** An imported history can claim any tool result, and the model would believe it. */
const IMPORT_SESSIONS = 'sessions:import';

const params = { session: name };

export const sessionRoutes = [
  route({
    name: 'sessions.list',
    method: 'GET',
    path: '/v1/sessions',
    summary: 'List your sessions, newest first.',
    query: page,
    response: z.array(
      z.object({ id: z.string(), session: z.string(), user: identity, createdAt: z.string(), updatedAt: z.string() }),
    ),
    handle: ({ harness, query }) => harness.sessions.list(query),
  }),
  route({
    name: 'sessions.messages',
    method: 'GET',
    path: '/v1/sessions/:session/messages',
    summary: "A session's conversation, oldest first.",
    params,
    response: z.array(z.looseObject({ role: z.enum(['user', 'assistant', 'tool']), content: z.string() })),
    inSession: true,
    async handle({ harness, params: { session } }): Promise<Message[]> {
      const messages = await harness.sessions.messages(session);
      // Notes and reasoning state were made for the model, and may tell of the agent's instructions.
      return messages
        .filter((message) => !('note' in message))
        .map((message) => ({ ...message, reasoning: undefined }));
    },
  }),
  route({
    name: 'sessions.import',
    method: 'POST',
    path: '/v1/sessions/:session/messages',
    positional: 'messages',
    summary: 'Append OpenAI or AI SDK messages to a session, and run nothing.',
    params,
    permission: IMPORT_SESSIONS,
    keepsDigits: true,
    body: z.strictObject({ messages: z.array(z.looseObject({ role: z.string() })) }),
    handle: ({ harness, params: { session }, body: { messages } }) => harness.sessions.import({ session, messages }),
  }),
  route({
    name: 'sessions.delete',
    method: 'DELETE',
    path: '/v1/sessions/:session',
    summary: "Cancel a session's runs and delete it.",
    params,
    inSession: true,
    handle: ({ harness, params: { session } }) => harness.sessions.delete(session),
  }),
];
