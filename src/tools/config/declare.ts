// A declaration becomes a `Tool`: its kind supplies the code.
import { check as checkConfig } from '../../base/config/check.ts';
import { objectSource } from '../../base/config/source.ts';
import { isRecord } from '../../base/json.ts';
import { suggest } from '../../base/spelling.ts';
import { balance, type Endpoint } from '../endpoints.ts';
import { propertiesOf } from '../fields.ts';
import type { Declared, Implementation } from '../kinds/kind.ts';
import type { Reconciliation, Tool } from '../tool.ts';
import { type BuildContext, buildTool, compileInput } from './build.ts';
import { declarationKeys, type Kinds } from './kinds.ts';
import { readyMade } from './ready-made.ts';
import { type Declaration, type DeclaredCheck, type Definition, definition, type ReadyEntry } from './schema.ts';

export type Opened = { close?(): Promise<void>; relist?(): Promise<unknown> };

export interface DeclareContext extends BuildContext {
  kinds: Kinds;
  /** Takes whatever must be closed when the tool goes. */
  keep(opened: Opened): void;
  /** The tags that `longrein tools probe` stored for a tool. */
  probedTags: (name: string) => Promise<readonly string[]>;
}

const NO_ARGUMENTS = { type: 'object', properties: {} };
const KEY_ARGUMENT = 'idempotencyKey';

const kindsIn = (block: Record<string, unknown>, { kinds }: DeclareContext) =>
  Object.entries(kinds).filter(([key]) => block[key] !== undefined);

async function implement(block: Record<string, unknown>, tool: Declared, context: DeclareContext, place?: string) {
  const [first, second] = kindsIn(block, context);
  if (!first || second) {
    const problem = first ? `has both \`${first[0]}\` and \`${second?.[0]}\`` : 'does not say what it runs';
    const hint = `Give it one of ${Object.keys(context.kinds).join(', ')}${place ? '' : ', or an `execute` function'}.`;
    throw context.wrong(`${place ? `\`${place}\` of ` : ''}${tool.name} ${problem}.`, hint, place);
  }
  const [kind, { build, isConfined }] = first;
  if ('sandbox' in tool && !isConfined && place !== 'reconcile') {
    const hint = 'Remove it: only `process` and `module` tools run in the sandbox.';
    throw context.wrong(`${tool.name} has \`sandbox\`, which does nothing for \`${kind}\`.`, hint, 'sandbox');
  }
  const wrong = (problem: string, hint: string): Error => context.wrong(problem, hint, place ?? kind);
  const implementation = await build(block[kind] as never, tool as never, { ...context, wrong });
  context.keep(implementation);
  return { kind, implementation };
}

async function implementEndpoints(config: Declaration, tool: Declared, context: DeclareContext) {
  const wrong = (problem: string, hint: string): Error => context.wrong(`${tool.name} ${problem}.`, hint, 'endpoints');
  const [beside] = kindsIn(config, context);
  if (beside) throw wrong(`has both \`endpoints\` and \`${beside[0]}\``, `Move \`${beside[0]}\` into the list.`);
  const endpoints: (Endpoint & { kind: string })[] = [];
  for (const block of config.endpoints ?? []) {
    endpoints.push({ ...(await implement(block, tool, context, 'endpoints')), tags: block.tags ?? [] });
  }
  const [first] = endpoints;
  if (!first) throw wrong('has no endpoint', 'List one or more.');
  const { effect, timeoutMs } = first.implementation;
  if (endpoints.some((each) => each.implementation.effect !== effect))
    throw wrong('has endpoints with different effects', 'Declare its `effect`.');
  const tags = async (): Promise<string[]> => [...(config.tags ?? []), ...(await context.probedTags(tool.name))];
  const execute = balance(endpoints, tags, context.clock);
  return { kind: first.kind, implementation: { effect, timeoutMs, execute } satisfies Implementation };
}

function readVerdict({ happened: path, absent }: DeclaredCheck, answer: unknown): Reconciliation {
  if (path === undefined && absent !== undefined) return { happened: true, result: answer };
  const step = (at: unknown, key: string): unknown => (at as Record<string, unknown> | null | undefined)?.[key];
  const said = (path ?? 'happened').split('.').reduce(step, answer);
  // SQLite has no booleans.
  if (said === false || said === 0) return { happened: false };
  if (said !== true && said !== 1) throw new Error(`its answer has no true or false at "${path ?? 'happened'}"`);
  return { happened: true, result: isRecord(answer) && 'result' in answer ? answer.result : answer };
}

/** A read of any kind that is given the call's key, or the arguments that it names. */
export async function declareCheck(
  check: Declaration['reconcile'],
  tool: Declared,
  context: DeclareContext,
): Promise<Tool['reconcile']> {
  if (typeof check !== 'object') return check;
  const known = { [KEY_ARGUMENT]: { type: 'string' }, ...propertiesOf(tool.inputSchema) };
  const names = check.arguments ?? [KEY_ARGUMENT];
  const stray = names.find((name) => !Object.hasOwn(known, name));
  if (stray) {
    const problem = `\`reconcile\` of ${tool.name} takes "${stray}", which is not an argument.`;
    throw context.wrong(problem, suggest(stray, Object.keys(known)), 'reconcile');
  }
  const pick = (from: Record<string, unknown>) => Object.fromEntries(names.map((name) => [name, from[name]]));
  const inputSchema = { type: 'object', properties: pick(known), required: names };
  const { implementation } = await implement(check, { ...tool, inputSchema, effect: 'read' }, context, 'reconcile');
  return async (args, call) => {
    try {
      const given = pick({ ...(args as object), [KEY_ARGUMENT]: call.idempotencyKey });
      return readVerdict(check, await implementation.execute(given, call));
    } catch (error) {
      if (check.absent !== undefined && isRecord(error) && error.status === check.absent) return { happened: false };
      throw error;
    }
  };
}

export async function declareTool(config: Declaration, context: DeclareContext): Promise<Tool> {
  const isOfKind = ([key]: [string, unknown]): boolean =>
    key in context.kinds || key in declarationKeys || key === 'endpoints';
  const ofKind = Object.fromEntries(Object.entries(config).filter(isOfKind));
  const common = Object.fromEntries(Object.entries(config).filter((entry) => !isOfKind(entry)));

  const { name, inputSchema = NO_ARGUMENTS, reconcile } = config;
  const input = await compileInput(name, inputSchema, context);
  const declared = { ...ofKind, name, inputSchema: input.json, effect: config.effect, timeout: config.timeout };
  const { kind, implementation } = config.endpoints
    ? await implementEndpoints(config, declared, context)
    : await implement(config, declared, context);
  const whole = {
    ...common,
    inputSchema,
    effect: implementation.effect,
    timeout: config.timeout ?? implementation.timeoutMs,
    execute: (args, call) => implementation.execute(args as Record<string, unknown>, call),
    reconcile: await declareCheck(reconcile, declared, context),
  } as Definition;
  return buildTool(whole, context, { kind, config: ofKind, input });
}

export async function declareReadyMade(entry: ReadyEntry, context: DeclareContext): Promise<Tool> {
  const { use, with: options, sandbox, reconcile, ...fields } = entry;
  const made = await readyMade(entry, context);
  context.keep(made);
  const plain = { ...made };
  delete plain.close;
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  const whole = { ...checkConfig(definition, plain, objectSource(use)), ...given };
  const input = await compileInput(whole.name, whole.inputSchema, context);
  if (reconcile)
    whole.reconcile = await declareCheck(reconcile, { name: whole.name, inputSchema: input.json }, context);
  return buildTool(whole, context, { kind: use, config: [options, sandbox], input });
}
