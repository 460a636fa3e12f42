// An agent as an OpenAI model.
import * as z from 'zod';
import { digestValue } from '../../../base/json.ts';
import { section } from '../../../base/sections.ts';
import { EVENT_STREAM, eventStream } from '../../../base/sse.ts';
import { findAgent } from '../../../kernel/api/tasks.ts';
import { name } from '../../../kernel/plugin/schemas.ts';
import type { Task } from '../../api.ts';
import { completionFrames, completionOf } from '../chat/completions.ts';
import { idempotencyKeyOf } from '../chat/retries.ts';
import { saidIn, textIn } from '../chat/turn.ts';
import type { SignedIn } from '../host.ts';
import { route } from '../route.ts';
import type { Server } from '../server.ts';

const completionRequest = z.looseObject({
  model: name.describe("An agent's name."),
  messages: z.array(z.looseObject({ role: z.string(), content: z.unknown().optional() })).min(1),
  user: z.string().max(512).nullish().describe("The app's own user. Each has memories of their own."),
  safety_identifier: z.string().max(512).nullish().describe('The same as `user`.'),
  stream: z.boolean().nullish(),
  stream_options: z.looseObject({ include_usage: z.boolean().optional() }).nullish(),
  n: z.literal(1).nullish(),
  tools: z.array(z.unknown()).max(0, 'an agent has its own tools, which run on the server').nullish(),
});

type Given = SignedIn & { server: Server; request: Request; body: z.output<typeof completionRequest> };

async function taskOf(given: Given): Promise<Task> {
  const { harness, server, body, request } = given;
  const last = body.messages.at(-1);
  const agent = findAgent(server.deployment, body.model).name;
  const person = body.user || body.safety_identifier;
  const memoryScope = person ? `user/${person}` : undefined;
  const task = { ...saidIn(last, last?.content), agent, memoryScope, idempotencyKey: await idempotencyKeyOf(given) };
  const named = given.session ?? request.headers.get('x-session') ?? undefined;
  // Calls, their results and system messages are left out: a client could make up any of them.
  const messages = body.messages
    .slice(0, -1)
    .map(({ role, content }) => ({ role, content: textIn(content) }))
    .filter(({ role, content }) => content && (role === 'user' || role === 'assistant'));
  if (named !== undefined || messages.length === 0 || !task.input) return { ...task, session: named };
  // What is imported passes no guardrail, so a screened agent gets the history as a part of its input.
  if (server.screensInput) {
    const transcript = messages.map(({ role, content }) => `${role}: ${content}`).join('\n\n');
    return { ...task, input: `${section('transcript', transcript)}\n\n${task.input}` };
  }
  const session = `chat_${digestValue(task.idempotencyKey)}`;
  const isKnown = (await harness.runs.list({ session, user: given.user, limit: 1 })).length > 0;
  if (!isKnown) await harness.sessions.import({ session, messages });
  return { ...task, session };
}

const model = z.object({ id: z.string(), object: z.literal('model'), created: z.int(), owned_by: z.string() });
const modelOf = (id: string) => ({ id, object: 'model' as const, created: 0, owned_by: 'longrein' });

export const openAiRoutes = [
  route({
    name: 'openai.complete',
    method: 'POST',
    path: '/v1/chat/completions',
    summary: "Ask an agent as if it were a model of OpenAI's.",
    headers: {
      'X-Session': "Keeps the conversation on the server, in this session. Only the request's last message is read.",
      'Idempotency-Key': 'The same key again gives the same run.',
    },
    keepsDigits: true,
    body: completionRequest,
    response: z.looseObject({
      id: z.string(),
      object: z.literal('chat.completion'),
      choices: z.array(z.looseObject({})),
    }),
    produces: [EVENT_STREAM],
    inSession: true,
    startsRuns: true,
    async handle(given) {
      const { harness, server, body, request } = given;
      const task = await taskOf(given);
      const head = { model: body.model, created: Math.floor(server.deployment.clock.nowMs() / 1000) };
      if (!body.stream) {
        const run = await harness.execute(task);
        return completionOf({ id: run.id, ...head }, run);
      }
      const { runId, events } = await server.feeds.start(given, task, request.signal);
      const withUsage = body.stream_options?.include_usage === true;
      return eventStream(completionFrames({ id: runId, ...head }, events, withUsage, server.log), {
        'x-run-id': runId,
      });
    },
  }),
  route({
    name: 'openai.models',
    method: 'GET',
    path: '/v1/models',
    summary: 'List the agents, as models.',
    response: z.object({ object: z.literal('list'), data: z.array(model) }),
    inSession: true,
    handle: ({ server }) => ({ object: 'list', data: [...server.deployment.agents.keys()].map(modelOf) }),
  }),
  route({
    name: 'openai.model',
    method: 'GET',
    path: '/v1/models/:agent',
    summary: 'One agent, as a model.',
    params: { agent: name },
    response: model,
    inSession: true,
    handle: ({ server, params }) => modelOf(findAgent(server.deployment, params.agent).name),
  }),
];
