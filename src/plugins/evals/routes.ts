import * as z from 'zod';
import { routeWith } from '../../kernel/plugin/route.ts';
import { name, run } from '../../kernel/plugin/schemas.ts';
import type { EvalsMembers } from './api.ts';

const route = routeWith<EvalsMembers>();

const params = { id: name };
const [READ, RUN] = ['evals:read', 'evals:run'];

const feedback = z
  .object({
    runId: z.string(),
    score: z.number(),
    comment: z.string().optional(),
    from: z.enum(['user', 'staff']),
    createdAt: z.string(),
  })
  .meta({ id: 'Feedback' });

const report = z
  .looseObject({
    id: z.string(),
    name: z.string(),
    createdAt: z.string(),
    passRate: z.number(),
    passK: z.array(z.number()),
  })
  .meta({ id: 'EvalReport' });

export const evalRoutes = [
  route({
    name: 'feedback.give',
    method: 'POST',
    path: '/v1/runs/:id/feedback',
    summary: 'Score a run from 0 (bad) to 1 (good).',
    params,
    body: z.strictObject({ score: z.number().min(0).max(1), comment: z.string().optional() }),
    response: feedback,
    handle: (given) => given.harness.feedback.give(given.params.id, given.body),
  }),
  route({
    name: 'feedback.list',
    method: 'GET',
    path: '/v1/runs/:id/feedback',
    summary: "List a run's feedback.",
    params,
    response: z.array(feedback),
    handle: (given) => given.harness.feedback.list(given.params.id),
  }),
  route({
    name: 'replay',
    method: 'POST',
    path: '/v1/runs/:id/replay',
    summary: 'Run it again with no model call and no effect, and give the first difference.',
    permission: RUN,
    params,
    response: z.looseObject({ runId: z.string(), same: z.boolean(), steps: z.int() }),
    handle: (given) => given.harness.replay(given.params.id),
  }),
  route({
    name: 'fork',
    method: 'POST',
    path: '/v1/runs/:id/fork',
    summary: 'Go on from a step in a new session, with no real write. Gives the new run.',
    permission: RUN,
    startsRuns: true,
    params,
    body: z.strictObject({
      at: z.union([z.int().min(1), name]).optional(),
      instructions: z.string().optional(),
      model: name.optional(),
      results: z.record(z.string(), z.unknown()).optional(),
    }),
    response: run,
    handle: (given) => given.harness.fork(given.params.id, given.body),
  }),
  route({
    name: 'stateAt',
    method: 'GET',
    path: '/v1/runs/:id/steps/:step',
    summary: 'Read what a run held when it asked the model for a step.',
    permission: READ,
    params: { ...params, step: z.coerce.number().int().min(1) },
    response: z.looseObject({ step: z.int(), steps: z.int(), instructions: z.string() }),
    handle: (given) => given.harness.stateAt(given.params.id, given.params.step),
  }),
  route({
    name: 'compare',
    method: 'GET',
    path: '/v1/prompts/:name/comparison',
    summary: "Compare a prompt's canary with its stable version.",
    permission: READ,
    params: { name },
    response: z.looseObject({ prompt: z.string(), worseOn: z.array(z.string()) }),
    handle: (given) => given.harness.compare(given.params.name),
  }),
  route({
    name: 'evals.list',
    method: 'GET',
    path: '/v1/evals',
    summary: 'List the saved eval reports, newest first and 50 at a time.',
    permission: READ,
    query: { before: name.optional() },
    response: z.array(report),
    handle: ({ harness, query }) => harness.evals.list(query),
  }),
  route({
    name: 'evals.get',
    method: 'GET',
    path: '/v1/evals/:id',
    summary: 'Read an eval report with its cases.',
    permission: READ,
    params,
    response: report,
    handle: (given) => given.harness.evals.get(given.params.id),
  }),
];
