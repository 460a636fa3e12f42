// The changelog's breaking changes that can be seen in a config. Each release adds its own, and raises `CONFIG_VERSION`.
import { spell } from '../../base/config/source.ts';
import { oneLine } from '../../kernel/cli/terminal.ts';
import { isPostgres } from '../../kernel/stores/open.ts';
import type { Tool } from '../../tools/tool.ts';
import { CONFIG_VERSION } from '../config/config.ts';
import type { Project } from '../harness.ts';

type Change = {
  /** Words of its line in CHANGELOG.md. */
  entry: string;
  /** The names of what it affects. */
  affects(project: Project): string[];
  advice: string;
};

const toolsThat =
  (test: (tool: Tool, project: Project) => unknown): Change['affects'] =>
  (project) =>
    project.tools.all.filter((tool) => test(tool, project)).map(({ name }) => name);

const isKind = (tool: Tool, ...kinds: string[]): boolean => kinds.includes(tool.kind ?? 'function');

type AgentConfig = NonNullable<Project['config']['agents']>[string];

const agentsThat =
  (test: (agent: AgentConfig, project: Project) => unknown): Change['affects'] =>
  (project) =>
    Object.entries(project.config.agents ?? {}).flatMap(([name, agent]) => (test(agent, project) ? name : []));

const whenMasking =
  (affects: Change['affects']): Change['affects'] =>
  (project) =>
    project.config.pii === false ? [] : affects(project);

const hasBounds = (rules: readonly object[] = []): boolean => rules.some((rule) => 'min' in rule || 'max' in rule);

const LAX_SSL_MODE = /[?&]sslmode=(require|prefer|verify-ca)\b/;

/** From version 1 of the config to version 2. */
export const CHANGES: readonly Change[] = [
  {
    entry: 'Write `sslmode=verify-full` to keep that',
    affects: ({ store }) => (isPostgres(store) && LAX_SSL_MODE.test(store) ? ['store'] : []),
    advice: "This `sslmode` no longer checks the server's name. Write `sslmode=verify-full` to keep that.",
  },
  {
    entry: '`openai` speaks the Responses API wherever `baseUrl` points',
    affects: ({ config }) =>
      Object.entries(config.models ?? {}).flatMap(([name, model]) => {
        const url =
          'provider' in model && model.provider === 'openai' && (model.baseUrl ?? process.env.OPENAI_BASE_URL);
        return url && URL.parse(url)?.hostname !== 'api.openai.com' ? name : [];
      }),
    advice: '`openai` now speaks the Responses API. If this server has only Chat Completions, use `openai-compatible`.',
  },
  {
    entry: 'the user who asked may no longer approve',
    affects: toolsThat(({ approval }) => approval && approval.self === undefined && !approval.confirm),
    advice: 'The user who asked may no longer approve. Set `approval: { self: true }` to allow it.',
  },
  {
    entry: 'where a new message was meant to cancel an approval',
    affects: toolsThat(({ approval }) => approval),
    advice: "A new message no longer cancels an approval. Where it should, send it with `whenBusy: 'interrupt'`.",
  },
  {
    entry: 'can no longer start a workflow that names no `permissions`',
    affects: ({ workflows }) => [...workflows].flatMap(([name, { permissions }]) => (permissions ? [] : name)),
    advice: 'Users can no longer start a workflow that names no `permissions`. `permissions: []` opens it to all.',
  },
  {
    entry: "reaches the session's user only if the tool has `shown: true`",
    affects: toolsThat(({ shown }) => shown === undefined),
    advice: 'Over HTTP, users no longer see its results. Add `shown: true` if your pages show them.',
  },
  {
    entry: 'a field that is left out fails `min` and `max`',
    affects: (project) => [
      ...toolsThat(({ rules }) => hasBounds(rules))(project),
      ...agentsThat(({ guardrails }) => hasBounds(guardrails?.calls))(project),
    ],
    advice: 'A field that is left out now fails `min` and `max`. Make the field required, or use `check`.',
  },
  {
    entry: "An agent's call guardrails also bind its delegates",
    affects: agentsThat(({ guardrails, agents }) => guardrails?.calls?.length && agents?.length),
    advice: 'Its guardrails on calls now also bind the agents that it delegates to.',
  },
  {
    entry: 'This replaces the approval of every `outgoing` call',
    affects: toolsThat(({ outgoing, approval }) => outgoing && !approval),
    advice: 'After outside text, staff no longer approve each call. Give it `approval` if they must.',
  },
  {
    entry: 'an `outgoing` or `masked` tool used to get `***1234`',
    affects: whenMasking(toolsThat(({ outgoing, masked }) => outgoing || masked)),
    advice:
      'A call with a sensitive value is now refused, and not starred out. List the fields that may carry one under `reveal`.',
  },
  {
    entry: 'tool gets a real value only in a field that is marked',
    affects: whenMasking(toolsThat((tool) => isKind(tool, 'http', 'openapi', 'sql', 'mcp') && !tool.reveal)),
    advice: 'It gets a real card or id number in fewer fields. List those that need one under `reveal`.',
  },
  {
    entry: "a workbook or a structured output with a value from a tool's result is refused",
    affects: whenMasking((project) => [
      ...toolsThat((tool) => isKind(tool, 'workbook'))(project),
      ...agentsThat(({ outputSchema }) => outputSchema)(project),
    ]),
    advice:
      "A sensitive value from a tool's result is now refused in it. Add `reveal`, or ask for the last four characters.",
  },
  {
    entry: 'A response with paging headers has them under `paging`',
    affects: toolsThat((tool) => isKind(tool, 'http', 'openapi') && tool.effect === 'read'),
    advice:
      'A list or text that comes with paging headers is now under `body`. Read it there, in code and in `outputSchema`.',
  },
  {
    entry: 'an MCP tool without `openWorldHint: false` is `untrusted`',
    affects: toolsThat((tool) => isKind(tool, 'mcp') && tool.untrusted),
    advice:
      'Its results now count as outside text. If it reaches only your own systems, set `untrusted` and `outgoing` to false.',
  },
  {
    entry: "read such a tool's fields from `structured`",
    affects: toolsThat((tool) => isKind(tool, 'mcp') && tool.outputJsonSchema),
    advice: 'A result may now be `{ text, structured }`. Read its fields from `structured`.',
  },
  {
    entry: "an imported AI SDK tool's `toModelOutput`",
    affects: toolsThat((tool) => isKind(tool, 'aiSdk')),
    advice:
      "Its `toModelOutput` and another framework's approval flag now hold. Wrap it in `defineTool` to avoid that.",
  },
  {
    entry: 'the sandbox hides dot files and credentials at any depth',
    affects: toolsThat((tool) => isKind(tool, 'process', 'module', 'python', 'run_code')),
    advice:
      "The sandbox now hides dot files, and the other files in the project's root. List what it needs under `sandbox.read`.",
  },
  {
    entry: 'call `reset_index(drop=True)` on a filtered frame',
    affects: toolsThat((tool) => isKind(tool, 'python')),
    advice: 'A filtered frame now keeps its row numbers. Call `reset_index(drop=True)` to leave them out.',
  },
  {
    entry: 'set `concurrency` to the number for the whole fleet',
    affects: toolsThat(({ traffic }, { config }) => config.redis && traffic?.concurrency),
    advice: 'With Redis, `concurrency` now holds for the whole fleet, and not for one node. Raise it to match.',
  },
  {
    entry: "a worker lifts the year's expiry from verified facts",
    affects: agentsThat(({ memory }, { config }) => memory && config.memory?.lifetimes?.profile === undefined),
    advice:
      'Verified facts no longer expire. To keep the year, set `memory.lifetimes.profile: 365d` before a worker starts.',
  },
  {
    entry: "list a tenant's secrets under `console.tools.tenants`",
    affects: ({ config }) => (config.console?.tools && !config.console.tools.tenants ? ['console.tools'] : []),
    advice: "A tenant's admin no longer gets the shared `secrets`. List theirs under `console.tools.tenants`.",
  },
  {
    entry: '`gen_ai.provider.name` follows',
    affects: ({ config, routes }) =>
      [...routes].flatMap(([name, { served }]) =>
        config.telemetry && /^(azure|bedrock|google|mistral)$|\./.test(served?.provider ?? '') ? name : [],
      ),
    advice: "`gen_ai.provider.name` now has OpenTelemetry's name for its provider. Change your own queries to match.",
  },
];

export type Upgrade = { affects: string[]; advice: string };

export function upgradesOf(project: Project): Upgrade[] {
  if (project.config.configVersion === CONFIG_VERSION) return [];
  const all = CHANGES.map((change) => ({ affects: change.affects(project), advice: change.advice }));
  return all.filter(({ affects }) => affects.length > 0);
}

export function describeUpgrades(upgrades: readonly Upgrade[], { source }: Project): string[] {
  if (upgrades.length === 0) return [];
  const done = `${spell(source, 'configVersion')}: ${CONFIG_VERSION}`;
  return [
    '\nThese changes since 0.1.0 affect this config. CHANGELOG.md has them all, with those that affect only code.',
    ...upgrades.map(({ affects, advice }) => `- ${oneLine(affects.join(', '), 120)}: ${advice}`),
    `If the config is new, or once you have dealt with them, add \`${done}\` to it.`,
  ];
}
