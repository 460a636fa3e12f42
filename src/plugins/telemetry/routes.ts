import * as z from 'zod';
import { routeWith } from '../../kernel/plugin/route.ts';
import type { TelemetryApi } from './api.ts';
import { MEDIA_TYPES } from './metrics/formats.ts';

const route = routeWith<{ telemetry: TelemetryApi }>();

const counts = z.record(z.string(), z.number());

export const metricRoutes = [
  route({
    name: 'telemetry.metrics',
    method: 'GET',
    path: '/metrics',
    summary: "This process's metrics, for Prometheus. Needs `metrics:read`, and a user with no tenant.",
    produces: ['text/plain', 'application/openmetrics-text'],
    async handle({ harness, request }) {
      // Scrapers list what they prefer first.
      const wanted = /text\/plain|openmetrics/.exec(request.headers.get('accept') ?? '')?.[0];
      const format = wanted === 'openmetrics' ? wanted : 'prometheus';
      return new Response(await harness.telemetry.metrics({ format }), {
        headers: { 'content-type': MEDIA_TYPES[format] },
      });
    },
  }),
  route({
    name: 'telemetry.overview',
    method: 'GET',
    path: '/v1/overview',
    summary: "Your tenant's runs of the last 24 hours, and its open waits, without evals and forks. Needs `runs:read`.",
    response: z.object({
      runs: z.object({
        byStatus: counts,
        byHour: z.array(z.object({ at: z.string(), total: z.number(), failed: z.number() })),
      }),
      openWaits: counts,
      alerts: z
        .array(z.looseObject({ at: z.string(), code: z.string(), message: z.string() }))
        .optional()
        .describe('The latest 50 of the last week, from all processes, for a user who may read `/metrics`.'),
      process: z
        .looseObject({})
        .optional()
        .describe("This process's cost, models, tool latency and memory, for the same user."),
    }),
    handle: ({ harness }) => harness.telemetry.overview(),
  }),
];
