// Entries that stand for many tools, such as an OpenAPI document or an MCP server.
import { check } from '../../base/config/check.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError, messageOf } from '../../base/errors.ts';
import { suggest } from '../../base/spelling.ts';
import { propertiesOf } from '../fields.ts';
import type { SourcedTool } from '../kinds/kind.ts';
import type { Tool } from '../tool.ts';
import { buildTool, compileInput } from './build.ts';
import { declareCheck, type DeclareContext } from './declare.ts';
import { type SourceRow, SOURCES } from './kinds.ts';
import { type Definition, definition, policyOf, type SourceEntry } from './schema.ts';

const sourceKindOf = (entry: object) => Object.entries(SOURCES).find(([key]) => key in entry) as [string, SourceRow];

const joined = (...lists: (string[] | undefined)[]): string[] => [...new Set(lists.flatMap((list) => list ?? []))];

async function adopt(given: SourcedTool, kind: string, entry: SourceEntry, context: DeclareContext): Promise<Tool> {
  const override = entry.overrides?.[given.name];
  const plain = { ...((override?.effect && given.withEffect?.(override.effect)) ?? given) };
  delete plain.withEffect;
  const own = check(definition, plain, objectSource(given.name));
  const { bind, cache, ...shared } = policyOf(entry);
  const input = await compileInput(own.name, own.inputSchema, { ...context, wrong: (problem) => new Error(problem) });
  const properties = propertiesOf(input.json);
  const name = (entry.prefix ?? '') + own.name;
  const reconcile = await declareCheck(
    override?.reconcile ?? own.reconcile,
    { name, inputSchema: input.json },
    context,
  );
  const merged: Definition = { ...own, ...shared, ...override, name, reconcile };
  merged.tags = joined(own.tags, shared.tags, override?.tags);
  merged.permissions = joined(own.permissions, shared.permissions, override?.permissions);
  if (shared.rules && override?.rules) merged.rules = [...shared.rules, ...override.rules];
  // What is set for all tools holds for those that it can hold for.
  merged.cache ??= merged.effect === 'read' ? cache : undefined;
  merged.bind = {
    ...own.bind,
    ...Object.fromEntries(Object.entries(bind ?? {}).filter(([argument]) => Object.hasOwn(properties, argument))),
    ...override?.bind,
  };
  return buildTool(merged, context, { kind, config: { ...entry, aiSdk: undefined, overrides: undefined }, input });
}

/** One tool that cannot be used is named, and does not sink the rest. */
async function adoptAll(given: readonly SourcedTool[], entry: SourceEntry, context: DeclareContext, isFirst = false) {
  const [kind] = sourceKindOf(entry);
  const tools = new Map<string, Tool>();
  for (const each of given) {
    try {
      if (tools.has(each.name)) throw new Error('another has the same name.');
      tools.set(each.name, await adopt(each, kind, entry, context));
    } catch (error) {
      if (isFirst && error instanceof LongreinError && entry.overrides?.[each.name]) throw error;
      const message = messageOf(context.wrong(`the tool ${each.name} is left out: ${messageOf(error)}`, ''));
      context.log({ level: 'warn', code: 'tool_skipped', message });
    }
  }
  return [...tools.values()];
}

/** A misspelt name would leave a tool without the approval or the binding that was meant for it. */
function checkNames(entry: SourceEntry, given: readonly SourcedTool[], tools: Tool[], context: DeclareContext): void {
  const names = given.map((tool) => tool.name);
  const stray = Object.keys(entry.overrides ?? {}).find((name) => !names.includes(name));
  if (stray)
    throw context.wrong(`\`overrides\` names "${stray}", which is not a tool.`, suggest(stray, names), 'overrides');
  const unused = Object.keys(entry.bind ?? {}).find((argument) => !tools.some((tool) => tool.bind?.[argument]));
  if (!unused) return;
  const all = new Set(tools.flatMap((tool) => Object.keys(propertiesOf(tool.spec.inputSchema))));
  throw context.wrong(`\`bind\` names "${unused}", which no tool takes.`, suggest(unused, all), 'bind');
}

/** `onChange` gets the whole new list, each time that the source changes it. */
export async function openSource(
  entry: SourceEntry,
  context: DeclareContext,
  onChange: (tools: Tool[]) => void,
): Promise<Tool[]> {
  const [, { open }] = sourceKindOf(entry);
  const source = await open(entry as never, context);
  const first = adoptAll(source.tools, entry, context, true);
  let latest: Promise<unknown> = first;
  context.keep({ close: async () => source.close?.(), relist: async () => source.relist?.().then(() => latest) });
  source.onChange?.((given) => {
    latest = latest.then(async () => onChange(await adoptAll(given, entry, context)));
  });
  const tools = await first;
  checkNames(entry, source.tools, tools, context);
  return tools;
}
