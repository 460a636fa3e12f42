import { webConsole } from './console.ts';
import { memory } from './memory.ts';
import { evals } from './evals.ts';
import { telemetry } from './telemetry.ts';
import { server } from './server.ts';
import { audit } from './audit.ts';
import { context } from './context.ts';
import { gateway } from './gateway.ts';
import { guards } from './guards.ts';
import { kafka } from './kafka.ts';
import { masking } from './masking.ts';
import { processes } from './processes.ts';
import { redis } from './redis.ts';
import { sandbox } from './sandbox.ts';
import { storage } from './storage.ts';
import { toolbox } from './toolbox.ts';
import type { Feature } from './feature.ts';

/** From the user's side to the model's, which is the order of their layers. */
export const FEATURES: readonly Feature[] = [
  // First, so that the others find `host.redis` when they start.
  redis,
  telemetry,
  evals,
  processes,
  audit,
  kafka,
  guards,
  toolbox,
  sandbox,
  memory,
  context,
  masking,
  gateway,
  storage,
  server,
  webConsole,
];
