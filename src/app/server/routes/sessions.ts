import * as z from 'zod';
import type { Message } from '../../../base/messages/message.ts';
import { dataFrame, EVENT_STREAM, eventStream } from '../../../base/sse.ts';
import { flag, identity, name, ownedBy, ownerId, page } from '../../../kernel/plugin/schemas.ts';
import type { SessionEvent } from '../../../kernel/runtime/talk/stream.ts';
import { describeProblem } from '../problems.ts';
import { route } from '../route.ts';

/** An imported history can claim any tool result, and the model would believe it. */
const IMPORT_SESSIONS = 'sessions:import';

const params = { session: name };

const frameOf = (event: SessionEvent): string => `id: ${event.cursor}\nevent: ${event.type}\n${dataFrame(event)}`;

export const sessionRoutes = [
  route({
    name: 'sessions.list',
    method: 'GET',
    path: '/v1/sessions',
    summary: 'List your sessions, newest first. With `sessions:read` or `sessions:hold`, those of your tenant.',
    query: { ...page, user: ownerId.optional() },
    response: z.array(
      z.object({ id: z.string(), session: z.string(), user: identity, createdAt: z.string(), updatedAt: z.string() }),
    ),
    handle: ({ harness, user, query: { user: id, ...rest } }) =>
      harness.sessions.list({ ...rest, ...ownedBy(user, id) }),
  }),
  route({
    name: 'sessions.messages',
    method: 'GET',
    path: '/v1/sessions/:session/messages',
    summary: "A session's conversation, oldest first. Another user's needs `sessions:read`.",
    params,
    query: { user: ownerId.optional() },
    response: z.array(z.looseObject({ role: z.enum(['user', 'assistant', 'tool']), content: z.string() })),
    inSession: true,
    async handle({ harness, user, query, params: { session } }): Promise<Message[]> {
      const messages = await harness.sessions.messages(session, ownedBy(user, query.user));
      // Notes and reasoning state were made for the model, and may tell of the agent's instructions.
      return messages
        .filter((message) => !('note' in message))
        .map((message) => ({ ...message, reasoning: undefined }));
    },
  }),
  route({
    name: 'sessions.events',
    method: 'GET',
    path: '/v1/sessions/:session/events',
    summary: "A whole conversation as one stream, which stays open. Another user's needs `sessions:read`.",
    params,
    query: {
      user: ownerId.optional(),
      after: name.optional().describe('The `cursor` of the last event that you have.'),
      last: z.coerce
        .number()
        .int()
        .min(1)
        .optional()
        .describe("Without `after`, starts at the user's message that is this far from the end."),
      before: name.optional().describe('Ends before this cursor. With `last`, that is a page of older history.'),
      follow: flag.optional().describe('With `false`, the stream ends once it has caught up.'),
    },
    headers: { 'Last-Event-ID': 'The same as `after`, and takes its place.' },
    produces: [EVENT_STREAM],
    inSession: true,
    async handle({ harness, server, user, query, request, params: { session } }) {
      const options = { ...ownedBy(user, query.user), signal: request.signal };
      const after = request.headers.get('last-event-id') || query.after;
      server.admission.checkRoom(user);
      // What there is already is read first, so that a refusal can still be told by a status.
      const { last, before } = query;
      const past = await Array.fromAsync(
        harness.sessions.events(session, { ...options, after, last, before, follow: false }),
      );
      const coming = harness.sessions.events(session, { ...options, after: past.at(-1)?.cursor ?? after });
      async function* frames(): AsyncGenerator<string> {
        yield `retry: 1000\n\n${past.map(frameOf).join('')}`;
        if (query.follow === false || before) return;
        try {
          for await (const event of server.admission.whileRead(user, coming)) yield frameOf(event);
        } catch (error) {
          yield `event: error\n${dataFrame({ type: 'error', ...describeProblem(error, server.log) })}`;
        }
      }
      return eventStream(frames());
    },
  }),
  route({
    name: 'sessions.hold',
    method: 'POST',
    path: '/v1/sessions/:session/hold',
    summary: "Take a user's conversation over from the agent. Needs `sessions:hold`.",
    params,
    body: z.strictObject({ user: ownerId }),
    handle: ({ harness, user, body, params: { session } }) => harness.sessions.hold(session, ownedBy(user, body.user)),
  }),
  route({
    name: 'sessions.say',
    method: 'POST',
    path: '/v1/sessions/:session/say',
    summary: 'Write to the user of a conversation that you hold.',
    params,
    body: z.strictObject({ user: ownerId, text: z.string() }),
    response: z.object({ id: z.string() }),
    handle: ({ harness, user, body, params: { session } }) =>
      harness.sessions.say(session, { ...ownedBy(user, body.user), text: body.text }),
  }),
  route({
    name: 'sessions.release',
    method: 'POST',
    path: '/v1/sessions/:session/release',
    summary: 'Hand a conversation back. Answers when the agent has answered what was left unanswered.',
    params,
    body: z.strictObject({
      user: ownerId,
      seen: name.optional().describe('The `cursor` of the last event that the person saw. A stale one is refused.'),
    }),
    handle: ({ harness, user, body, params: { session } }) =>
      harness.sessions.release(session, { ...ownedBy(user, body.user), seen: body.seen }),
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
