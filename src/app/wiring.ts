// Longrein's own plug-ins: which there are, what each is given, and the order of their middleware.
import type * as z from 'zod';
import type { Setup, Wired } from '../kernel/plugin/plugin.ts';
import type { Events } from '../kernel/runtime/fold/plugin-events.ts';
import { archivePlugin } from '../plugins/archive/index.ts';
import { artifactsPlugin } from '../plugins/artifacts/index.ts';
import { auditPlugin } from '../plugins/audit/index.ts';
import { backupPlugin } from '../plugins/backup/index.ts';
import { budgetsPlugin } from '../plugins/budgets/index.ts';
import { channelsPlugin } from '../plugins/channels/index.ts';
import { citationsPlugin } from '../plugins/citations/index.ts';
import { codePlugin } from '../plugins/code/index.ts';
import { contextPlugin } from '../plugins/context/index.ts';
import type { Needs as DrillNeeds } from '../plugins/drill/drill.ts';
import { drillPlugin } from '../plugins/drill/index.ts';
import { effectsPlugin } from '../plugins/effects/index.ts';
import { erasuresPlugin } from '../plugins/erasures/index.ts';
import { evalsPlugin } from '../plugins/evals/index.ts';
import { exportPlugin } from '../plugins/export/index.ts';
import { gatewayPlugin } from '../plugins/gateway/index.ts';
import { guardrailsPlugin } from '../plugins/guardrails/index.ts';
import { kafkaPlugin } from '../plugins/kafka/index.ts';
import { maskingPlugin } from '../plugins/masking/index.ts';
import { memoryPlugin } from '../plugins/memory/index.ts';
import { promptsPlugin } from '../plugins/prompts/index.ts';
import { provenancePlugin } from '../plugins/provenance/index.ts';
import { redisPlugin } from '../plugins/redis/index.ts';
import { revocationsPlugin } from '../plugins/revocations/index.ts';
import { schedulingPlugin } from '../plugins/scheduling/index.ts';
import { skillsPlugin } from '../plugins/skills/index.ts';
import { telemetryPlugin } from '../plugins/telemetry/index.ts';
import { toolboxPlugin } from '../plugins/toolbox/index.ts';
import { usagePlugin } from '../plugins/usage/index.ts';
import { atPoints, BEFORE_GUARDRAILS } from './plugins/order.ts';
import type { Intersection } from './plugins/types.ts';

/** The order of the middleware, from the user's side to the model's. Reducers run in this order too. */
export const PLUGINS = {
  redis: redisPlugin,
  telemetry: telemetryPlugin,
  evals: evalsPlugin,
  scheduling: schedulingPlugin,
  audit: auditPlugin,
  kafka: kafkaPlugin,
  guardrails: guardrailsPlugin,
  provenance: provenancePlugin,
  toolbox: toolboxPlugin,
  memory: memoryPlugin,
  citations: citationsPlugin,
  prompts: promptsPlugin,
  skills: skillsPlugin,
  context: contextPlugin,
  code: codePlugin,
  artifacts: artifactsPlugin,
  masking: maskingPlugin,
  gateway: gatewayPlugin,
  budgets: budgetsPlugin,
  erasures: erasuresPlugin,
  archive: archivePlugin,
  backup: backupPlugin,
  drill: drillPlugin,
  effects: effectsPlugin,
  usage: usagePlugin,
  export: exportPlugin,
  revocations: revocationsPlugin,
  channels: channelsPlugin,
};

/** The order of their commands in `--help`, and of their lines in `doctor`. Those not named come last. */
export const CLI_ORDER: readonly (keyof typeof PLUGINS)[] = [
  'kafka',
  'artifacts',
  'redis',
  'toolbox',
  'prompts',
  'memory',
  'audit',
  'backup',
  'evals',
];

/** Configures each plug-in with what it needs of the others. They start in the order returned, and close in reverse. */
export async function wire(
  setup: Setup<KeysAt<'config'>, KeysAt<'agentConfig'>>,
  added: readonly Wired[],
  deploy: DrillNeeds['deploy'],
) {
  const masking = await PLUGINS.masking.configure(setup);
  const { masker, noteResult } = masking.provides;
  const gateway = await PLUGINS.gateway.configure(setup, { masker });
  const { embedder, cheapRoutes } = gateway.provides;
  const budgets = await PLUGINS.budgets.configure(setup);
  const redis = await PLUGINS.redis.configure(setup, { masker });
  const artifacts = await PLUGINS.artifacts.configure(setup, { masker, readers: setup.config.readers });
  const { bucket, artifactsOf } = artifacts.provides;
  const erasures = await PLUGINS.erasures.configure(setup, { bucket });
  const { erasureList } = erasures.provides;
  const archive = await PLUGINS.archive.configure(setup, { bucket });
  const kafka = await PLUGINS.kafka.configure(setup, { masker });
  const usage = await PLUGINS.usage.configure(setup);
  const audit = await PLUGINS.audit.configure(setup, { masker, erasureList, artifactsOf, ...usage.provides });
  const backup = await PLUGINS.backup.configure(setup, {
    erasureList,
    kafka: kafka.provides.settings,
    ...archive.provides,
  });
  const drill = await PLUGINS.drill.configure(setup, { masker, artifactsOf, deploy });
  const prompts = await PLUGINS.prompts.configure(setup);
  const skills = await PLUGINS.skills.configure(setup, { masker, artifactsOf });
  const context = await PLUGINS.context.configure(setup, { masker, cheapRoutes, artifactsOf });
  const code = await PLUGINS.code.configure(setup, { masker });
  const toolbox = await PLUGINS.toolbox.configure(setup, { masker, embedder });
  const guardrails = await PLUGINS.guardrails.configure(setup, { masker, noteResult, embedder, cheapRoutes });
  const provenance = await PLUGINS.provenance.configure(setup);
  const memory = await PLUGINS.memory.configure(setup, {
    masker,
    embedder,
    cheapRoutes,
    erasureList,
    readers: context.provides.readers,
    ...budgets.provides,
  });
  const citations = await PLUGINS.citations.configure(setup);
  const scheduling = await PLUGINS.scheduling.configure(setup);
  const evals = await PLUGINS.evals.configure(setup, {
    masker,
    cheapRoutes,
    anyAgentRemembers: memory.provides.anyAgentRemembers,
    ...prompts.provides,
    replayed: {
      checks: [...atPoints(added, BEFORE_GUARDRAILS), guardrails, provenance],
      request: [
        prompts,
        ...atPoints([skills], ['plan']),
        ...atPoints(added, ['plan']),
        context,
        ...atPoints([code], ['arguments', 'result']),
        artifacts,
        masking,
      ],
    },
  });
  const telemetry = await PLUGINS.telemetry.configure(setup, {
    masker,
    publishersOf: kafka.provides.publishersOf,
    recall: memory.provides,
  });
  return {
    masking,
    gateway,
    budgets,
    redis,
    artifacts,
    erasures,
    archive,
    kafka,
    audit,
    backup,
    drill,
    prompts,
    skills,
    context,
    code,
    toolbox,
    guardrails,
    provenance,
    memory,
    citations,
    scheduling,
    evals,
    telemetry,
    usage,
    export: await PLUGINS.export.configure(setup, usage.provides),
    revocations: await PLUGINS.revocations.configure(setup),
    effects: await PLUGINS.effects.configure(setup),
    channels: await PLUGINS.channels.configure(setup),
  } satisfies Record<keyof typeof PLUGINS, unknown>;
}

type Plugins = typeof PLUGINS;
type BuiltIn = Plugins[keyof Plugins];
type Place = 'config' | 'agentConfig' | 'taskKeys';

/** The schemas of all the plug-ins' keys at one place. */
export type KeysAt<At extends Place> =
  Intersection<NonNullable<BuiltIn[At]>> extends infer Keys extends z.ZodRawShape ? Keys : never;
/** Those keys as a user writes them. */
export type Written<At extends Place> = z.input<z.ZodObject<KeysAt<At>>>;
export type Wiring = Awaited<ReturnType<typeof wire>>;
/** The members that the plug-ins add to the harness. */
export type PluginApi = Intersection<ReturnType<NonNullable<ReturnType<Wiring[keyof Wiring]['start']>['api']>>>;
export type PluginEvent =
  NonNullable<BuiltIn['events']> extends infer Each
    ? Each extends Events<infer Event, infer _>
      ? Event
      : never
    : never;
