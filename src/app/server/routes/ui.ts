// The AI SDK's `useChat`. A chat's id is its session.
import * as z from 'zod';
import { digestValue } from '../../../base/json.ts';
import { EVENT_STREAM, uiStream } from '../../../base/sse.ts';
import { name, page, run } from '../../../kernel/plugin/schemas.ts';
import { type Decision, isAtRest } from '../../../kernel/runtime/run.ts';
import { type Shown, uiFrames } from '../../../kernel/runtime/ui-chunks.ts';
import { applyAnswers, yesOrNo } from '../chat/answers.ts';
import { saidIn } from '../chat/turn.ts';
import { uiHistoryOf } from '../chat/ui-history.ts';
import type { SignedIn } from '../host.ts';
import { describeProblem } from '../problems.ts';
import { route } from '../route.ts';
import type { Server } from '../server.ts';
import type { Events } from '../streams/positions.ts';

const message = z.looseObject({
  id: z.string().optional(),
  role: z.string(),
  parts: z.array(z.looseObject({ type: z.string() })),
});

const responded = z.object({
  state: z.literal('approval-responded'),
  approval: z.object({ id: z.string(), approved: z.boolean(), reason: z.string().optional() }),
});

function decisionsIn(parts: readonly unknown[]): Map<string, Decision> {
  const approvals = parts.flatMap((part) => responded.safeParse(part).data?.approval ?? []);
  return new Map(approvals.map(({ id, approved, reason }) => [id, yesOrNo(approved, reason)]));
}

function respond(server: Server, runId: string, events: Events, shown?: Shown): Response {
  const explain = (error: unknown): string => describeProblem(error, server.log).detail;
  return uiStream(uiFrames(runId, events, explain, shown), runId);
}

const params = { agent: name, chat: name };

/** The caller's own, also where they may read their tenant's. */
const runsOf = ({ user, session, params: { chat } }: SignedIn & { params: { chat: string } }) => ({
  user,
  session: session ?? chat,
});

export const uiRoutes = [
  route({
    name: 'ui.send',
    method: 'POST',
    path: '/v1/ui/:agent',
    summary: "Send `useChat`'s last message, or its answers to approvals.",
    params: { agent: name },
    keepsDigits: true,
    body: z.looseObject({ id: name, messages: z.array(message).min(1), trigger: z.string().optional() }),
    produces: [EVENT_STREAM],
    inSession: true,
    startsRuns: true,
    async handle(given) {
      const { body, server, request } = given;
      const session = given.session ?? body.id;
      const last = body.messages.at(-1)!;
      const decisions = decisionsIn(last.role === 'assistant' ? last.parts : []);
      if (decisions.size > 0) {
        const { runId, shown, events } = await applyAnswers(server, given, session, decisions);
        return respond(server, runId, events, shown);
      }
      const isNew = last.id === undefined || body.trigger === 'regenerate-message';
      const idempotencyKey = isNew ? undefined : `ui/${digestValue([session, last.id, last.parts])}`;
      const task = { ...saidIn(last, last.parts), agent: given.params.agent, session, idempotencyKey };
      const { runId, events } = await server.feeds.start(given, task, request.signal);
      return respond(server, runId, events);
    },
  }),
  route({
    name: 'ui.history',
    method: 'GET',
    path: '/v1/ui/:agent/:chat',
    summary: "A chat's history as UI messages, oldest first. `limit` counts turns, and `before` is a run's id.",
    params,
    query: page,
    response: z.array(message),
    inSession: true,
    async handle(given) {
      const { harness, server, query } = given;
      const runs = await harness.runs.list({ ...runsOf(given), ...query });
      const underWay = runs.findLast(({ status }) => !isAtRest(status));
      if (underWay) await server.unfinishedChats.write(given.user, runsOf(given).session, underWay.id);
      return uiHistoryOf(harness, runs.toReversed());
    },
  }),
  route({
    name: 'ui.stream',
    method: 'GET',
    path: '/v1/ui/:agent/:chat/stream',
    summary: 'The answer in progress, from its start. A 204 if there is none.',
    params,
    produces: [EVENT_STREAM],
    empty: [204],
    inSession: true,
    async handle(given) {
      const { harness, server, request } = given;
      const { user, session } = runsOf(given);
      const open = await harness.runs.list({ user, session, status: ['queued', 'running'] });
      const runId = open.at(-1)?.id ?? (await server.unfinishedChats.read(user, session));
      if (runId) await server.unfinishedChats.write(user, session, '');
      return runId ? respond(server, runId, await server.feeds.follow(given, runId, request.signal)) : undefined;
    },
  }),
  route({
    name: 'ui.stop',
    method: 'POST',
    path: '/v1/ui/:agent/:chat/stop',
    summary: "Cancel a chat's runs that have not ended. Closing a stream does not.",
    params,
    response: z.array(run),
    inSession: true,
    async handle(given) {
      const open = await given.harness.runs.list({ ...runsOf(given), status: ['queued', 'running', 'waiting'] });
      const cancelled = [];
      // Newest first, so that no queued run starts when the one before it ends.
      for (const { id } of open) cancelled.push(await given.harness.cancel(id));
      return cancelled;
    },
  }),
];
