import * as z from 'zod';
import { describeApi } from '../openapi.ts';
import { type Route, route } from '../route.ts';
import { agUiRoutes } from './ag-ui.ts';
import { artifactRoutes } from './artifacts.ts';
import { auditRoutes } from './audit.ts';
import { consoleRoutes } from './console.ts';
import { mcpRoutes } from './mcp.ts';
import { memoryRoutes } from './memory.ts';
import { evalRoutes } from './evals.ts';
import { openAiRoutes } from './openai.ts';
import { metricRoutes } from './metrics.ts';
import { promptRoutes } from './prompts.ts';
import { runRoutes } from './runs.ts';
import { sessionRoutes } from './sessions.ts';
import { statusRoutes } from './status.ts';
import { toolRoutes } from './tools.ts';
import { uiRoutes } from './ui.ts';
import { waitRoutes } from './waits.ts';

/** The first path that fits is taken, so a fixed one stands before one with a parameter in its place. */
export const ROUTES: readonly Route[] = [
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
    method: 'GET',
    path: '/openapi.json',
    summary: 'This document.',
    response: z.looseObject({}),
    inSession: true,
    handle: ({ basePath }) => describeApi(ROUTES, basePath),
  }),
];
