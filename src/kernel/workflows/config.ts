import { resolve } from 'node:path';
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { importModule, isModule } from '../../base/config/files.ts';
import { configError, objectSource, type Path, type Source } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import { suggest } from '../../base/spelling.ts';
import { approvalPolicy } from '../../tools/config/approval.ts';
import { compileAt, schemaField } from '../../tools/config/schema-field.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { RunLimits } from '../../tools/tool.ts';
import { DIRECT_CALL } from './direct-call.ts';
import { runSequence, type Sequence, type SequenceAction } from './sequence.ts';
import { referencesIn } from './template.ts';
import { type Guards, isSameVersion, type Version, type Workflow, type WorkflowDefinition } from './workflow.ts';

const given = field.readAs('a value', (value) => value);
const args = z.record(z.string(), z.unknown()).optional();

function callSchemas(own: z.ZodRawShape) {
  const failure = {
    ...own,
    expect: field.listOf(field.name).optional(),
    retry: field.retry.optional(),
    compensate: z.strictObject({ tool: field.name, args }).optional(),
  };
  return {
    tool: z.strictObject({
      tool: field.name,
      args,
      once: field.name.optional(),
      timeout: field.timeoutMs.optional(),
      ...failure,
    }),
    agent: z.strictObject({ agent: field.name, input: given, ...failure }),
    workflow: z.strictObject({ workflow: field.name, input: given.optional(), ...failure }),
  };
}

/** The kind whose name is among the value's keys. */
function byKey(kinds: Record<string, z.ZodType> & { tool: z.ZodType }): z.ZodType {
  const pick = (value: unknown) => Object.entries(kinds).find(([kind]) => isRecord(value) && kind in value)?.[1];
  return field.oneOf(Object.values(kinds), (value) => pick(value) ?? kinds.tool);
}

const step = byKey({
  ...callSchemas({ key: field.name, fallback: field.listOf(byKey(callSchemas({}))).optional() }),
  ask: z.strictObject({
    key: field.name,
    ask: field.name,
    ...approvalPolicy,
    expires: field.timeoutMs.optional(),
  }),
  sleep: z.strictObject({ key: field.name, sleep: field.timeoutMs }),
  receive: z.strictObject({ key: field.name, receive: field.name, within: field.timeoutMs.optional() }),
});
const guards = {
  description: field.text.optional(),
  inputSchema: schemaField.optional(),
  permissions: field.listOf(field.name).optional(),
};
const coded = z.strictObject({
  ...guards,
  name: field.name,
  version: z.union([z.string(), z.number()]).optional(),
  run: field.fn<WorkflowDefinition['run']>(),
});
const sequence = z.strictObject({
  ...guards,
  name: field.name,
  // YAML reads 1.10 as 1.1, which is below 1.9.
  version: field
    .readAs("a whole number, or text in quotes such as '1.10'", (value) =>
      typeof value === 'string' || Number.isInteger(value) ? (value as Version) : undefined,
    )
    .optional(),
  steps: z.array(step as z.ZodType<Sequence['steps'][number]>).min(1, 'List at least one step.'),
  output: z.unknown().optional(),
});
const modulePath = field.readAs(
  'a `defineWorkflow` result, a `name` with `steps`, or the path of a .ts or .js module that exports workflows',
  (value) => (typeof value === 'string' && isModule(value) ? value : undefined),
);

export const workflowSchema = field.oneOf([coded, sequence, modulePath], (value) =>
  isRecord(value) ? ('run' in value ? coded : sequence) : modulePath,
);

type Known = { source: Source; tools: ToolRegistry; agents: readonly string[]; limits: RunLimits };

const hasBareReference = (template: unknown): boolean =>
  typeof template === 'object' &&
  Object.entries(template ?? {}).some(
    ([key, item]) => (key.startsWith('{') && item === null) || hasBareReference(item),
  );

function checkReferences(template: unknown, roots: string[], earlier: string[], path: Path, source: Source): void {
  if (hasBareReference(template))
    throw configError(
      source,
      path,
      'YAML has read a {{reference}} as a map.',
      "Put quotes around it: '{{input.city}}'.",
    );
  for (const [root = '', key] of referencesIn(template)) {
    if (!roots.includes(root)) throw configError(source, path, `{{${root}}} is not known.`, suggest(root, roots));
    if (root === 'steps' && key !== undefined && !earlier.includes(key))
      throw configError(source, path, `"${key}" is not an earlier step.`, suggest(key, earlier));
  }
}

const ROOTS = ['input', 'steps', 'user'];

function checkAction(action: SequenceAction, earlier: string[], path: Path, known: Known, roots = ROOTS): void {
  const { source, tools, agents } = known;
  if ('tool' in action && !tools.find(action.tool))
    throw configError(
      source,
      [...path, 'tool'],
      `"${action.tool}" is not a tool.`,
      suggest(action.tool, tools.names()),
    );
  if ('agent' in action && !agents.includes(action.agent))
    throw configError(source, [...path, 'agent'], `"${action.agent}" is not an agent.`, suggest(action.agent, agents));
  for (const [name, template] of Object.entries(action))
    if (['args', 'input', 'ask'].includes(name)) checkReferences(template, roots, earlier, [...path, name], source);
  if ('sleep' in action || 'ask' in action || 'receive' in action) return;
  for (const [index, fallback] of (action.fallback ?? []).entries())
    checkAction(fallback, earlier, [...path, 'fallback', index], known);
  if (action.compensate) checkAction(action.compensate, earlier, [...path, 'compensate'], known, [...ROOTS, 'result']);
}

function buildSequence(entry: z.output<typeof sequence>, path: Path, known: Known): WorkflowDefinition {
  const keys: string[] = [];
  for (const [index, action] of entry.steps.entries()) {
    const place = [...path, 'steps', index];
    if (keys.includes(action.key))
      throw configError(known.source, place, `two steps have the key "${action.key}".`, 'Rename one of them.');
    checkAction(action, keys, place, known);
    keys.push(action.key);
  }
  checkReferences(entry.output, ROOTS, keys, [...path, 'output'], known.source);
  const { steps: _steps, output: _output, ...described } = entry;
  return { ...described, run: runSequence(entry) };
}

async function importWorkflows(file: string, path: Path, source: Source): Promise<WorkflowDefinition[]> {
  const exported = new Set(Object.values(await importModule(resolve(source.folder, file))).flat());
  const found = [...exported].filter((value) => isRecord(value) && 'run' in value);
  if (found.length > 0) return found.map((workflow) => check(coded, workflow, objectSource(file)));
  throw configError(source, path, `${file} exports no workflow.`, 'Export the results of `defineWorkflow` from it.');
}

const isHigher = (a: WorkflowDefinition, b: WorkflowDefinition): boolean =>
  `${a.version ?? ''}`.localeCompare(`${b.version ?? ''}`, 'en', { numeric: true }) > 0;

export async function buildWorkflows(
  entries: z.output<typeof workflowSchema>[],
  known: Known,
): Promise<Map<string, Workflow>> {
  const workflows = new Map<string, Workflow>();
  for (const [index, entry] of entries.entries()) {
    const path = ['workflows', index];
    const definitions =
      typeof entry === 'string'
        ? await importWorkflows(entry, path, known.source)
        : ['run' in entry ? entry : buildSequence(entry, path, known)];
    for (const written of definitions) {
      const { name, version, inputSchema } = written;
      const definition = {
        ...written,
        input: inputSchema && (await compileAt(inputSchema, known.source, [...path, 'inputSchema'])),
      };
      const other = workflows.get(name);
      if (name === DIRECT_CALL.name) throw configError(known.source, path, `"${name}" is reserved.`, 'Rename it.');
      if (other?.versions.some((each) => isSameVersion(each.version, version))) {
        const hint = 'Rename one of them, or give each its own `version`.';
        throw configError(known.source, path, `two workflows are named "${name}".`, hint);
      }
      const highest = other && isHigher(other, definition) ? other : definition;
      workflows.set(name, { ...highest, limits: known.limits, versions: [...(other?.versions ?? []), definition] });
    }
  }
  checkChildren(entries, workflows, known.source);
  return workflows;
}

/** Last, since a sequence may start a workflow that is listed after it. */
function checkChildren(
  entries: z.output<typeof workflowSchema>[],
  workflows: Map<string, Workflow>,
  source: Source,
): void {
  for (const [index, entry] of entries.entries()) {
    if (typeof entry === 'string' || 'run' in entry) continue;
    for (const [at, first] of entry.steps.entries()) {
      for (const action of [first, ...(('fallback' in first && first.fallback) || [])]) {
        if (!('workflow' in action) || workflows.has(action.workflow)) continue;
        const hint = suggest(action.workflow, workflows.keys());
        throw configError(source, ['workflows', index, 'steps', at], `"${action.workflow}" is not a workflow.`, hint);
      }
    }
  }
}

/** Each is code, a straight sequence, or the path of a module that exports workflows. */
export type Workflows<Tools extends string = string> = readonly (
  | WorkflowDefinition<string, never, unknown, Tools>
  | (Sequence & Guards & { name: string; version?: Version })
  | string
)[];
