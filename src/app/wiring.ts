import { webConsole } from './console/index.ts';
import { memory } from '../plugins/memory/index.ts';
import { evals } from '../plugins/evals/index.ts';
import { telemetry } from '../plugins/telemetry/index.ts';
import { server } from './server/index.ts';
import { audit } from '../plugins/audit/index.ts';
import { context } from '../plugins/context/index.ts';
import { gateway } from '../plugins/gateway/index.ts';
import { guards } from '../plugins/guardrails/index.ts';
import { kafka } from '../plugins/kafka/index.ts';
import { masking } from '../plugins/masking/index.ts';
import { processes } from '../plugins/scheduling/index.ts';
import { redis } from '../plugins/redis/index.ts';
import { sandbox } from '../plugins/toolbox/sandbox.ts';
import { storage } from '../plugins/backup/index.ts';
import { toolbox } from '../plugins/toolbox/index.ts';
import type { Feature } from '../kernel/plugin/plugin.ts';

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
