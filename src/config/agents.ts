import * as z from 'zod';
import type { Agent, ForUser } from '../agents/agent.ts';
import { LongreinError } from '../errors.ts';
import { isRecord } from '../json.ts';
import type { Route } from '../models/gateway.ts';
import type { ModelSettings } from '../models/model.ts';
import { changeLimits } from '../runtime/limits.ts';
import type { Limits } from '../runtime/run.ts';
import { suggest } from '../spelling.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import type { RunLimits } from '../tools/tool.ts';
import * as field from './fields.ts';
import { configError, type Source } from './source.ts';

export interface AgentConfig {
  /** A name under `models`, or a list of them: the first choice, then its fallbacks. */
  model: string | readonly string[];
  instructions: ForUser<string>;
  /** Names or globs. An agent has no tool unless it is listed here. */
  tools?: ForUser<readonly string[]>;
  settings?: ModelSettings;
  limits?: Limits;
}

function forUser<T>(fixed: z.ZodType<T>): z.ZodType<ForUser<T>> {
  const computed = field.fn<ForUser<T>>();
  return field.oneOf([fixed, computed], (value) => (typeof value === 'function' ? computed : fixed));
}

const toolMode = z.enum(['auto', 'none', 'required']);
const namedTool = z.strictObject({ name: field.name });

export const agentSchema = z.strictObject({
  model: field.listOf(field.name),
  instructions: forUser(field.text),
  tools: forUser<readonly string[]>(field.listOf(field.name)).optional(),
  settings: z
    .strictObject({
      temperature: field.number('a number from 0 to 2', (value) => value >= 0 && value <= 2).optional(),
      maxOutputTokens: field.count.optional(),
      reasoning: z.enum(['none', 'minimal', 'low', 'medium', 'high', 'xhigh']).optional(),
      toolChoice: field.oneOf([toolMode, namedTool], (value) => (isRecord(value) ? namedTool : toolMode)).optional(),
      providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
    })
    .optional(),
  limits: field.limits.optional(),
});

/** A cost limit that cannot be counted would never stop anything. */
export function requirePrices({ name, routes }: Agent, limits: RunLimits, code: string): void {
  const unpriced = limits.cost === undefined ? undefined : routes.find((route) => !route.price);
  if (!unpriced) return;
  const hint = `Give models.${unpriced.name} a \`price: { input, output }\` in USD for a million tokens.`;
  throw new LongreinError(
    code,
    `The agent "${name}" has a cost limit, but its model "${unpriced.name}" has no price.`,
    hint,
  );
}

type AgentContext = { source: Source; routes: ReadonlyMap<string, Route>; tools: ToolRegistry; limits: RunLimits };

export function buildAgent(name: string, config: z.output<typeof agentSchema>, context: AgentContext): Agent {
  const { instructions, tools = [], settings = {} } = config;
  const wrong = (path: (string | number)[], problem: string, hint: string): Error =>
    configError(context.source, ['agents', name, ...path], `agents.${name} ${problem}.`, hint);

  if (config.model.length === 0) throw wrong(['model'], 'names no model', suggest('', context.routes.keys()));
  const routes = config.model.map((model) => {
    const route = context.routes.get(model);
    if (route) return route;
    const hint = model.includes('/')
      ? `Add \`main: ${model}\` under \`models\`, and name it here.`
      : suggest(model, context.routes.keys());
    throw wrong(['model'], `names the model "${model}", which is not under \`models\``, hint);
  });
  for (const [index, pattern] of (typeof tools === 'function' ? [] : tools).entries()) {
    if (context.tools.select([pattern]).length > 0) continue;
    throw wrong(['tools', index], `lists "${pattern}", which matches no tool`, suggest(pattern, context.tools.names()));
  }

  const agent = { name, routes, instructions, tools, settings, limits: changeLimits(context.limits, config.limits) };
  requirePrices(agent, agent.limits, 'invalid_config');
  return agent;
}
