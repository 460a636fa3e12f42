import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { configError, type Source } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { suggest } from '../../base/spelling.ts';
import type { Route } from '../../models/gateway.ts';
import type { ModelSettings, ProviderTool } from '../../models/model.ts';
import { runsTool } from '../../models/provider-tools.ts';
import { compileAt, schemaField } from '../../tools/config/schema-field.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { RunLimits, ToolDefinition } from '../../tools/tool.ts';
import { changeLimits } from '../runtime/limits.ts';
import type { Agent, Colleague, ForUser, Stage, CallableWorkflow } from './agent.ts';
import { DEFAULT_SHARE, workflowToolName } from './child.ts';

export type KernelAgentConfig = z.input<typeof agentSchema>;

export type Agents = Record<string, KernelAgentConfig>;

function forUser<Fixed extends z.ZodType, T>(fixed: Fixed, computed: z.ZodType<T, T>) {
  return field.oneOf([fixed, computed], (value) => (typeof value === 'function' ? computed : fixed));
}

type Computed<T> = Exclude<ForUser<T>, T>;

const instructionsField = forUser(field.text, field.fn<Computed<string>>());
const nameOrWorkflow = z.union([field.name, z.strictObject({ workflow: field.name })]);
const listedTool = field.readAs('a name, a `defineTool` result or { workflow }', (value) =>
  isRecord(value) && 'execute' in value ? (value as unknown as ToolDefinition) : nameOrWorkflow.safeParse(value).data,
);
const toolsField = forUser(field.listOf(listedTool), field.fn<Computed<readonly string[]>>());
const toolMode = z.enum(['auto', 'none', 'required']);
const namedTool = z.strictObject({ name: field.name });

const stageSchema = z.strictObject({
  /** A name under `models`, or a list of them: the first choice, then its fallbacks. */
  model: field.listOf(field.name).optional(),
  /** Text, or a function of `{ user }`. */
  instructions: instructionsField.optional(),
  /** Names, globs, tools or `{ workflow: NAME }`, or a function of `{ user }` that gives names. An agent has no other tool, and a user sees none that they may not call. */
  tools: toolsField.optional(),
  /** What summaries of the history should keep while the task is in this stage. */
  focus: field.text.optional(),
  /** The stages to which the model may move from this one. */
  next: field.listOf(field.name).optional(),
});

const colleagueRule = z.strictObject({
  /** Another of the config's agents. */
  name: field.name,
  /** Passes it the session, in place of asking it. */
  handOver: field.flag.optional(),
  /** Its part of the tokens and cost that are left. 0.5 by default. */
  share: field.number('a number above 0, up to 1', (value) => value > 0 && value <= 1).optional(),
});
const colleagueName = field.name.transform((name): z.output<typeof colleagueRule> => ({ name }));

const providerToolId = field.readAs<ProviderTool['id'], string>("an id such as 'openai.web_search'", (id) =>
  typeof id === 'string' && /^[\w-]+\.\w+$/.test(id) ? (id as ProviderTool['id']) : undefined,
);
const providerToolRule = z.strictObject({
  /** The AI SDK's id of the tool. */
  id: providerToolId,
  /** Its settings, as the AI SDK names them. */
  args: z.record(z.string(), z.unknown()).optional(),
});
const sdkTool = z.custom() as z.ZodType<
  z.output<typeof providerToolRule> & { isProviderExecuted?: boolean },
  Partial<z.input<typeof providerToolRule>>
>;
const providerToolName = providerToolId.transform((id): z.output<typeof sdkTool> => ({ id }));
const providerTool = field.oneOf([providerToolRule, providerToolName, sdkTool], (value) => {
  if (!isRecord(value)) return providerToolName;
  return value.type === 'provider' ? sdkTool : providerToolRule;
});

export const agentSchema = z.strictObject({
  /** What this agent is good for, as the agents that may delegate to it are told. */
  description: field.text.optional(),
  /** What a user needs in order to talk to it, directly or through another agent. Without them it is open to all. */
  permissions: field.listOf(field.name).optional(),
  /** A task starts in the first, and the model moves it along `next`. A stage with no `next` is a last one. */
  stages: z.record(z.string(), stageSchema).optional(),
  /** Agents that this one may delegate to or, with `handOver`, pass the session to. */
  agents: field
    .listOf(field.oneOf([colleagueRule, colleagueName], (value) => (isRecord(value) ? colleagueRule : colleagueName)))
    .optional(),
  /** A name under `models`, or a list of them: the first choice, then its fallbacks. */
  model: field.listOf(field.name),
  /** Text, or a function of `{ user }`. */
  instructions: instructionsField.optional(),
  /** Names, globs, tools or `{ workflow: NAME }`, or a function of `{ user }` that gives names. An agent has no other tool, and a user sees none that they may not call. */
  tools: toolsField.optional(),
  /** Tools that the provider runs, by name: an id such as `openai.web_search`, or an AI SDK provider's tool. Their results count as outside text. */
  providerTools: z.record(z.string(), providerTool).optional(),
  /** Sent with each request to the model. */
  settings: field
    .writtenAs<ModelSettings>()(
      z.strictObject({
        temperature: field.number('a number from 0 to 2', (value) => value >= 0 && value <= 2).optional(),
        topP: field.number('a number from 0 to 1', (value) => value >= 0 && value <= 1).optional(),
        stop: field.listOf(field.text).optional(),
        seed: field.number('a whole number', Number.isSafeInteger).optional(),
        maxOutputTokens: field.count.optional(),
        reasoning: z.enum(['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max']).optional(),
        toolChoice: field.oneOf([toolMode, namedTool], (value) => (isRecord(value) ? namedTool : toolMode)).optional(),
        providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
      }),
    )
    .optional(),
  /** The final answer must fit it, and is `run.output`. */
  outputSchema: schemaField.optional(),
  /** Laid over the config's. */
  limits: field.limits.optional(),
});

const allRoutes = ({ routes, stages }: Agent): Route[] => [
  ...routes,
  ...[...(stages?.values() ?? [])].flatMap((stage) => stage.routes ?? []),
];

/** A cost limit that cannot be counted would never stop anything. */
export function requirePrices(agent: Agent, limits: RunLimits, code: string): void {
  const unpriced = limits.cost === undefined ? undefined : allRoutes(agent).find((route) => !route.price);
  if (!unpriced) return;
  const hint = `Give models.${unpriced.name} a \`price: { input, output }\` in USD for a million tokens.`;
  throw new LongreinError(
    code,
    `The agent "${agent.name}" has a cost limit, but its model "${unpriced.name}" has no price.`,
    hint,
  );
}

type Checked = z.output<typeof agentSchema>;
type Place = (string | number)[];
type AgentContext = {
  source: Source;
  routes: ReadonlyMap<string, Route>;
  tools: ToolRegistry;
  limits: RunLimits;
  workflows: ReadonlyMap<string, CallableWorkflow>;
  agents: Readonly<Record<string, Checked>>;
};

const wrongAt = ({ source }: AgentContext, place: Place, problem: string, hint: string): Error =>
  configError(source, ['agents', ...place], `agents.${place[0]} ${problem}.`, hint);

function findRoutes(context: AgentContext, place: Place, models: readonly string[]): Route[] {
  const { routes } = context;
  if (models.length === 0) throw wrongAt(context, [...place, 'model'], 'names no model', suggest('', routes.keys()));
  return models.map((model) => {
    const route = routes.get(model);
    if (route) return route;
    const hint = model.includes('/')
      ? `Add \`main: ${model}\` under \`models\`, and name it here.`
      : suggest(model, routes.keys());
    throw wrongAt(context, [...place, 'model'], `names the model "${model}", which is not under \`models\``, hint);
  });
}

/** The tool objects that an agent and its stages list, each with its place. */
export function ownToolsOf(name: string, agent: Checked): { tool: ToolDefinition; path: Place }[] {
  const stages = Object.entries(agent.stages ?? {}).map(([stage, { tools }]) => ({ tools, place: ['stages', stage] }));
  return [{ tools: agent.tools, place: [] }, ...stages].flatMap(({ tools, place }) =>
    (Array.isArray(tools) ? tools : []).flatMap((tool, index) =>
      typeof tool === 'string' || 'workflow' in tool
        ? []
        : [{ tool, path: ['agents', name, ...place, 'tools', index] }],
    ),
  );
}

function findTools(context: AgentContext, place: Place, tools: NonNullable<Checked['tools']>): Agent['tools'] {
  if (typeof tools === 'function') return tools;
  const patterns = tools.map((tool) => (typeof tool === 'string' ? tool : 'workflow' in tool ? undefined : tool.name));
  for (const [index, pattern] of patterns.entries()) {
    if (pattern === undefined || context.tools.select([pattern]).length > 0) continue;
    throw wrongAt(
      context,
      [...place, 'tools', index],
      `lists "${pattern}", which matches no tool`,
      suggest(pattern, context.tools.names()),
    );
  }
  return patterns.filter((pattern) => pattern !== undefined);
}

function findWorkflows(context: AgentContext, place: Place, tools: Checked['tools']): CallableWorkflow[] {
  return (Array.isArray(tools) ? tools : []).flatMap((tool, index) => {
    if (typeof tool === 'string' || !('workflow' in tool)) return [];
    const workflow = context.workflows.get(tool.workflow);
    const wrong = (why: string, hint: string) =>
      wrongAt(context, [...place, 'tools', index], `lists the workflow "${tool.workflow}", ${why}`, hint);
    if (!workflow) throw wrong('which is not under `workflows`', suggest(tool.workflow, context.workflows.keys()));
    if (workflow.input?.json.type !== 'object' || !workflow.description)
      throw wrong(
        'which does not tell a model how to call it',
        'Give it a `description`, and an `inputSchema` of an object.',
      );
    if (context.tools.get(workflowToolName(workflow.name)))
      throw wrong('and a tool has that name too', 'Rename one of them.');
    return workflow;
  });
}

function buildStages(context: AgentContext, agent: string, stages: NonNullable<Checked['stages']>): Map<string, Stage> {
  const names = Object.keys(stages);
  return new Map(
    Object.entries(stages).map(([name, { model, next = [], ...stage }]) => {
      const place = [agent, 'stages', name];
      const stray = next.find((each) => !names.includes(each));
      if (stray)
        throw wrongAt(
          context,
          [...place, 'next'],
          `moves from "${name}" to "${stray}", which is no stage`,
          suggest(stray, names),
        );
      const tools = stage.tools && findTools(context, place, stage.tools);
      const workflows = stage.tools && findWorkflows(context, place, stage.tools);
      return [name, { ...stage, tools, workflows, next, routes: model && findRoutes(context, place, model) }];
    }),
  );
}

function buildColleagues(context: AgentContext, agent: string, listed: Checked['agents'] = []): Colleague[] {
  return listed.map(({ name, handOver = false, share = DEFAULT_SHARE }, index) => {
    if (Object.hasOwn(context.agents, name))
      return { name, handOver, share, description: context.agents[name]?.description };
    throw wrongAt(
      context,
      [agent, 'agents', index],
      `lists "${name}", which is no agent`,
      suggest(name, Object.keys(context.agents)),
    );
  });
}

function buildProviderTools(context: AgentContext, agent: Agent, given: Checked['providerTools'] = {}): ProviderTool[] {
  return Object.entries(given).map(([name, { id, args = {}, ...more }]) => {
    const tool = { name, id, args };
    const wrong = (why: string, hint: string) =>
      wrongAt(context, [agent.name, 'providerTools', name], `has the provider tool "${name}", ${why}`, hint);
    if ('isProviderExecuted' in more && more.isProviderExecuted === false)
      throw wrong('which its provider does not run', 'Write it as a tool of your own, under `tools`.');
    if ([...context.tools.names()].includes(name)) throw wrong('and a tool has that name too', 'Rename one of them.');
    if (!allRoutes(agent).some(({ served }) => !served?.provider || runsTool(served.provider, tool)))
      throw wrong(`but none of its models can run ${id}`, "Use a tool of the model's own provider.");
    return tool;
  });
}

export async function buildAgent(name: string, config: Checked, context: AgentContext): Promise<Agent> {
  const { instructions = '', settings = {} } = config;
  const tools = findTools(context, [name], config.tools ?? []);
  const agent: Agent = {
    name,
    routes: findRoutes(context, [name], config.model),
    instructions,
    tools,
    workflows: findWorkflows(context, [name], config.tools),
    permissions: config.permissions,
    settings,
    output:
      config.outputSchema && (await compileAt(config.outputSchema, context.source, ['agents', name, 'outputSchema'])),
    limits: changeLimits(context.limits, config.limits),
    stages: config.stages && buildStages(context, name, config.stages),
    colleagues: buildColleagues(context, name, config.agents),
  };
  const providerTools = buildProviderTools(context, agent, config.providerTools);
  if (providerTools.length > 0) agent.providerTools = providerTools;
  requirePrices(agent, agent.limits, 'invalid_config');
  return agent;
}
