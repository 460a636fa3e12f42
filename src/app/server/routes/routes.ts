import * as z from 'zod';
import { describeApi } from '../openapi.ts';
import { type HttpRoute, route } from '../../../kernel/plugin/route.ts';
import { agUiRoutes } from './ag-ui.ts';
import { artifactRoutes } from '../../../plugins/artifacts/routes.ts';
import { auditRoutes } from '../../../plugins/audit/routes.ts';
import { consoleRoutes } from '../../console/routes.ts';
import { mcpRoutes } from './mcp.ts';
import { memoryRoutes } from '../../../plugins/memory/routes.ts';
import { evalRoutes } from '../../../plugins/evals/routes.ts';
import { openAiRoutes } from './openai.ts';
import { metricRoutes } from '../../../plugins/telemetry/routes.ts';
import { promptRoutes } from '../../../plugins/prompts/routes.ts';
import { runRoutes } from './runs.ts';
import { sessionRoutes } from './sessions.ts';
import { statusRoutes } from './status.ts';
import { toolRoutes } from '../../../plugins/toolbox/routes.ts';
import { uiRoutes } from './ui.ts';
import { waitRoutes } from './waits.ts';

/** The first path that fits is taken, so a fixed one stands before one with a parameter in its place. */
export const ROUTES: readonly HttpRoute[] = [
  ...runRoutes,
  ...waitRoutes,
  ...sessionRoutes,
  ...toolRoutes,
  ...promptRoutes,
  ...artifactRoutes,
  ...auditRoutes,
  ...evalRoutes,
  ...memoryRoutes,
  ...openAiRoutes,
  ...uiRoutes,
  ...agUiRoutes,
  ...mcpRoutes,
  ...statusRoutes,
  ...metricRoutes,
  ...consoleRoutes,
  route({
    name: 'openapi',
    method: 'GET',
    path: '/openapi.json',
    summary: 'This document.',
    response: z.looseObject({}),
    inSession: true,
    handle: ({ basePath }) => describeApi(ROUTES, basePath),
  }),
];
