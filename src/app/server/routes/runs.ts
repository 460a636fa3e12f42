import * as z from 'zod';
import * as field from '../../../base/config/fields.ts';
import type { Log } from '../../../base/log.ts';
import { dataFrame, EVENT_STREAM, eventStream, wantsEvents } from '../../../base/sse.ts';
import { READ_RUNS, SIGNAL_RUNS } from '../../../kernel/api/scoped.ts';
import { json } from '../../../kernel/plugin/route.ts';
import { name, page, run } from '../../../kernel/plugin/schemas.ts';
import { RUN_STATUSES, type Task } from '../../../kernel/runtime/run.ts';
import { requirePermission } from '../auth/sign-in.ts';
import { badRequest } from '../input.ts';
import { describeProblem } from '../problems.ts';
import { route } from '../route.ts';
import { numbered, parsePosition, type Position, type Events } from '../streams/positions.ts';

const SET_SESSION_PROMPT = 'sessions:prompt';

const attachment = z.strictObject({
  data: z.base64().transform((text) => Buffer.from(text, 'base64')),
  mediaType: name,
  name: name.optional(),
  schema: name.optional(),
});

// No user, limits, priority or paths: those are not a client's to choose.
const task = z
  .strictObject({
    agent: name,
    workflow: name,
    input: z.unknown(),
    session: name,
    idempotencyKey: name,
    scenario: name,
    sessionPrompt: z.string(),
    attachments: z.array(attachment),
    whenBusy: z.enum(['queue', 'join', 'interrupt', 'reject']),
    selfApproval: z.boolean().describe('Lets you approve its calls. It counts only with the permission `tools:write`.'),
    delay: z.union([z.number().min(0), z.string()]),
    at: z.iso.datetime({ offset: true }),
  })
  .partial()
  .meta({ id: 'Task', examples: [{ input: 'Hello' }] });

export type TaskBody = z.input<typeof task>;

export const PREFER = { Prefer: 'With `respond-async`, the answer is a 202 as soon as the request is stored.' };

export const prefersAsync = (request: Request): boolean =>
  /\brespond-async\b/i.test(request.headers.get('prefer') ?? '');

function positionOf(request: Request): Position | undefined {
  const id = request.headers.get('last-event-id');
  const position = id ? parsePosition(id) : undefined;
  if (id && !position) throw badRequest('`Last-Event-ID` is not the id of an event.', 'Send it as it came, or none.');
  return position;
}

async function* framesOf(events: Events, from: Position | undefined, log: Log): AsyncGenerator<string> {
  try {
    for await (const { id, event } of numbered(events, from))
      yield `id: ${id}\nevent: ${event.type}\n${dataFrame(event)}`;
  } catch (error) {
    yield `event: error\n${dataFrame({ type: 'error', ...describeProblem(error, log) })}`;
  }
}

const params = { id: name };

export const runRoutes = [
  route({
    name: 'execute',
    method: 'POST',
    path: '/v1/runs',
    summary: 'Start a run. Answers when it ends or waits or, with `Accept: text/event-stream`, as events.',
    headers: { ...PREFER, 'Idempotency-Key': 'The same as `idempotencyKey` in the body.' },
    body: task,
    response: run,
    produces: [EVENT_STREAM],
    inSession: true,
    startsRuns: true,
    async handle(given) {
      const { harness, body, request, server, basePath } = given;
      // It goes into the system prompt, where no input guardrail or `onTaskStart` sees it.
      if (body.sessionPrompt && server.screensInput)
        await requirePermission(server, given.user, SET_SESSION_PROMPT, 'sessionPrompt');
      const idempotencyKey = body.idempotencyKey ?? request.headers.get('idempotency-key') ?? undefined;
      const asked: Task = { ...body, input: body.input, idempotencyKey };
      const naming = (id: string) => ({ location: `${basePath}/v1/runs/${id}`, 'x-run-id': id });
      if (prefersAsync(request) || body.delay !== undefined || body.at)
        await server.admission.checkQueue(given.user, true);
      if (prefersAsync(request)) {
        const queued = await harness.submit(asked);
        return json(queued, { status: 202, headers: { ...naming(queued.id), 'preference-applied': 'respond-async' } });
      }
      if (!wantsEvents(request)) return harness.execute(asked);
      const from = idempotencyKey === undefined ? undefined : positionOf(request);
      const { runId, events } = await server.feeds.start(given, asked, request.signal);
      return eventStream(framesOf(events, from, server.log), naming(runId));
    },
  }),
  route({
    name: 'runs.list',
    method: 'GET',
    path: '/v1/runs',
    summary: 'List your runs, newest first. With `runs:read`, those of your tenant.',
    query: {
      ...page,
      session: name.optional(),
      status: z.enum(RUN_STATUSES).optional(),
      agent: name.optional(),
      workflow: name.optional(),
      since: name.optional().describe("An ISO 8601 date or time, or an age such as '24h'."),
      until: name.optional().describe('The same, and left out.'),
      user: name.optional().describe('The id of a user of your tenant.'),
    },
    response: z.array(run),
    inSession: true,
    handle: ({ harness, user: { tenant }, query: { user, ...filter } }) =>
      harness.runs.list({ ...filter, ...(user && { user: { id: user, tenant } }) }),
  }),
  route({
    name: 'runs.get',
    method: 'GET',
    path: '/v1/runs/:id',
    summary: 'Read a run.',
    params,
    response: run,
    inSession: true,
    handle: ({ harness, params: { id } }) => harness.runs.get(id),
  }),
  route({
    name: 'runs.events',
    method: 'GET',
    path: '/v1/runs/:id/events',
    summary: "A run's live events, from its start until it ends or waits.",
    params,
    headers: { 'Last-Event-ID': 'Goes on after this event.' },
    empty: [204],
    produces: [EVENT_STREAM],
    inSession: true,
    async handle(given) {
      const { request, server } = given;
      const from = positionOf(request);
      const events = await server.feeds.follow(given, given.params.id, request.signal);
      // A 204 is what stops an EventSource from coming back.
      return from?.isEnd ? undefined : eventStream(framesOf(events, from, server.log));
    },
  }),
  route({
    name: 'runs.journal',
    method: 'GET',
    path: '/v1/runs/:id/journal',
    summary: "A run's part of the journal, oldest first. It holds the agent's instructions.",
    params,
    permission: READ_RUNS,
    response: z.array(z.looseObject({ type: z.string(), seq: z.int(), atMs: z.number() })),
    handle: ({ harness, params: { id } }) => harness.runs.events(id),
  }),
  route({
    name: 'cancel',
    method: 'POST',
    path: '/v1/runs/:id/cancel',
    summary: 'Cancel a run. Answers when it has ended.',
    params,
    response: run,
    inSession: true,
    handle: ({ harness, params: { id } }) => harness.cancel(id),
  }),
  route({
    name: 'resume',
    method: 'POST',
    path: '/v1/runs/:id/resume',
    summary: 'Let a failed or stopped run go on. Answers when it ends or waits.',
    params,
    body: z.strictObject({
      limits: z
        .partialRecord(field.limits.keyof(), z.number())
        .optional()
        .describe('New limits, such as `{ "steps": 30 }`, with `time` in milliseconds. Needs `runs:manage`.'),
    }),
    response: run,
    inSession: true,
    startsRuns: true,
    handle: ({ harness, params: { id }, body }) => harness.resume(id, body),
  }),
  route({
    name: 'signal',
    method: 'POST',
    path: '/v1/runs/:id/signals',
    summary: "Send a signal to a workflow's run. If the run waits for it, answers when it ends or waits again.",
    params,
    permission: SIGNAL_RUNS,
    keepsDigits: true,
    body: z.strictObject({ signal: name, data: z.unknown().optional(), signalId: name.optional() }),
    response: run,
    startsRuns: true,
    handle: ({ harness, params: { id }, body }) => harness.signal(id, body.signal, body.data, { id: body.signalId }),
  }),
  route({
    name: 'emit',
    method: 'POST',
    path: '/v1/events',
    summary: 'Queue the tasks that the config lists for an event. Needs `events:emit`.',
    keepsDigits: true,
    body: z.strictObject({
      type: name,
      id: name.optional(),
      data: z.unknown().optional(),
      session: name.optional(),
      attachments: z.array(attachment).optional(),
    }),
    response: z.array(run),
    startsRuns: true,
    async handle({ harness, user, body, server }) {
      await server.admission.checkQueue(user, true);
      return json(await harness.emit(body), { status: 202 });
    },
  }),
];
