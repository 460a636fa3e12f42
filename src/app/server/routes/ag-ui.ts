// AG-UI. A thread is a session, and a wait is an interrupt.
import * as z from 'zod';
import { digestValue } from '../../../base/json.ts';
import { dataFrame, EVENT_STREAM, eventStream } from '../../../base/sse.ts';
import { name } from '../../../kernel/plugin/schemas.ts';
import type { Decision } from '../../../kernel/runtime/run.ts';
import { AgUiRun } from '../chat/ag-ui-events.ts';
import { applyAnswers, yesOrNo } from '../chat/answers.ts';
import { saidIn } from '../chat/turn.ts';
import { checked } from '../input.ts';
import { describeProblem } from '../problems.ts';
import { route } from '../route.ts';
import { decision } from './waits.ts';

const resumeEntry = z.looseObject({
  interruptId: z.string(),
  status: z.enum(['resolved', 'cancelled']),
  payload: z.unknown().optional(),
});

const payloadShape = z.union([z.object({ approved: z.boolean() }), decision], 'expected { approved } or a decision');

function decisionOf({ status, payload }: z.output<typeof resumeEntry>): Decision {
  const answer = status === 'cancelled' ? { approved: false } : checked(payloadShape, payload, 'payload');
  return 'approved' in answer ? yesOrNo(answer.approved) : (answer as Decision);
}

export const agUiRoutes = [
  route({
    name: 'agUi.run',
    method: 'POST',
    path: '/v1/ag-ui/:agent',
    summary: "Run an agent on an AG-UI thread's last message, or answer its interrupts.",
    params: { agent: name },
    keepsDigits: true,
    body: z.looseObject({
      threadId: name,
      runId: name,
      messages: z.array(z.looseObject({ id: z.string(), role: z.string(), content: z.unknown().optional() })),
      resume: z.array(resumeEntry).optional(),
    }),
    produces: [EVENT_STREAM],
    inSession: true,
    startsRuns: true,
    async handle(given) {
      const { body, server, params, request } = given;
      const { threadId, messages, resume = [] } = body;
      const session = given.session ?? threadId;
      async function start() {
        const last = messages.at(-1);
        const idempotencyKey = `ag-ui/${digestValue([session, body.runId, last])}`;
        const task = { ...saidIn(last, last?.content), agent: params.agent, session, idempotencyKey };
        return { ...(await server.feeds.start(given, task, request.signal)), shown: undefined };
      }
      const decisions = new Map(resume.map((entry) => [entry.interruptId, decisionOf(entry)]));
      const { runId, events, shown } = await (decisions.size > 0
        ? applyAnswers(server, given, session, decisions)
        : start());
      const run = new AgUiRun(body, shown?.calls ?? []);

      async function* frames(): AsyncGenerator<string> {
        yield dataFrame({ type: 'RUN_STARTED', threadId, runId: body.runId });
        try {
          for await (const event of events) for (const each of run.eventsOf(event, runId)) yield dataFrame(each);
        } catch (error) {
          const { code, detail } = describeProblem(error, server.log);
          yield dataFrame({ type: 'RUN_ERROR', code, message: detail });
        }
      }
      return eventStream(frames(), { 'x-run-id': runId });
    },
  }),
];
