// One checked definition becomes a `Tool`, with the checks that a config's schema cannot make.
import { messageOf, ToolError } from '../../base/errors.ts';
import { digestValue, toStorable } from '../../base/json.ts';
import type { RetryPolicy } from '../../base/resilience/retry.ts';
import { suggest } from '../../base/spelling.ts';
import { retryPolicy } from '../../models/config.ts';
import { hideBound, listIssues } from '../arguments.ts';
import { sampleOf } from '../example.ts';
import { propertiesOf } from '../fields.ts';
import type { KindContext } from '../kinds/kind.ts';
import { onceRule } from '../once.ts';
import { Parked, WithFiles } from '../outcomes.ts';
import { type CompiledSchema, compileSchema, isStandard, type Schema } from '../schema.ts';
import { DEFAULT_APPROVAL_MS, DEFAULT_TIMEOUT_MS, type Tool } from '../tool.ts';
import { Traffic } from '../traffic.ts';
import { policyOf } from './approval.ts';
import type { Definition } from './schema.ts';

export interface BuildContext extends KindContext {
  readonly retry: RetryPolicy;
  /** `key` narrows the place in the file to one key of the tool. */
  wrong(problem: string, hint: string, key?: string): Error;
}

/** How a tool that is not a function was declared. `config` is part of its revision. */
export type Origin = { kind: string; config?: unknown; input?: CompiledSchema };

export async function compileInput(name: string, schema: Schema, context: BuildContext): Promise<CompiledSchema> {
  const compiled = await compileSchema(schema).catch((error: unknown) => {
    const hint = 'Describe an object of JSON values, with a property for each argument.';
    throw context.wrong(`the input schema of ${name} is wrong: ${messageOf(error)}.`, hint, 'inputSchema');
  });
  if (compiled.json.type === undefined || compiled.json.type === 'object') return compiled;
  const hint = 'Models pass named arguments: wrap it, as in z.object({ value: … }).';
  throw context.wrong(`the input schema of ${name} is not an object.`, hint, 'inputSchema');
}

async function checkExamples(config: Definition, input: CompiledSchema, context: BuildContext): Promise<void> {
  const bound = Object.keys(config.bind ?? {});
  const isOfBound = (issue: string): boolean => bound.includes(issue.split(/[.:]/, 1)[0] ?? '');
  for (const [index, example] of (config.examples ?? []).entries()) {
    const standIns = toStorable(sampleOf({ ...input.json, required: bound })) as object;
    const { issues = [] } = await input.validate({ ...(toStorable(example) as object), ...(bound[0] && standIns) });
    const own = issues.filter((issue) => !isOfBound(issue));
    if (own.length === 0) continue;
    const problem = `example ${index + 1} of ${config.name} does not fit its input schema: ${listIssues(own)}.`;
    throw context.wrong(problem, 'Models copy examples, so mend it or remove it.', 'examples');
  }
}

async function compileOutput(name: string, schema: Schema, context: BuildContext) {
  const { json, validate } = await compileSchema(schema, 'output').catch((error: unknown) => {
    const hint = 'Results are stored and sent as JSON. Dates become ISO 8601 text.';
    throw context.wrong(`the output schema of ${name} is wrong: ${messageOf(error)}.`, hint, 'outputSchema');
  });
  async function check(result: unknown): Promise<unknown> {
    if (result instanceof Parked) return result;
    if (result instanceof WithFiles) return new WithFiles(await check(result.value), result.files);
    // A JSON Schema speaks of the result as it will be sent, in which a date is text.
    const validation = await validate(isStandard(schema) ? result : toStorable(result));
    if (!validation.issues) return validation.value;
    throw new ToolError(`The result of ${name} does not fit its output schema: ${listIssues(validation.issues)}.`);
  }
  return { json, check };
}

function compileOnce(
  { name, effect, aliases = [], once }: Definition,
  properties: string[],
  context: BuildContext,
): Tool['once'] {
  if (!once) return undefined;
  if (effect === 'read')
    throw context.wrong(`${name} has \`once\`, but it is a read.`, "Remove `once`, or set `effect: 'write'`.", 'once');
  const { key, within } = 'key' in once ? once : { key: once, within: undefined };
  const stray = typeof key === 'function' ? undefined : key.find((argument) => !properties.includes(argument));
  if (stray !== undefined)
    throw context.wrong(
      `\`once\` of ${name} names "${stray}", which is not in its input schema.`,
      suggest(stray, properties),
      'once',
    );
  return [onceRule([name, ...aliases], key, Number.isFinite(within) ? within : undefined)];
}

export async function buildTool(
  config: Definition,
  context: BuildContext,
  origin: Origin = { kind: 'function' },
): Promise<Tool> {
  const { name, description, inputSchema, outputSchema, timeout, approval, once, ...more } = config;
  const { rateLimit, concurrency, breaker, cache, sandbox: _trusted, ...rest } = more;
  const input = origin.input ?? (await compileInput(name, inputSchema, context));

  const bound = Object.keys(config.bind ?? {});
  const properties = Object.keys(propertiesOf(input.json));
  const stray = bound.find((argument) => !properties.includes(argument));
  if (stray) {
    const problem = `${name} binds "${stray}", which is not in its input schema.`;
    throw context.wrong(problem, suggest(stray, properties), 'bind');
  }
  if (cache && config.effect !== 'read') {
    const hint = 'Remove `cache`: a call that is answered from it would not take effect.';
    throw context.wrong(`${name} has a cache, but it is not a read.`, hint, 'cache');
  }
  await checkExamples(config, input, context);

  const { expires = DEFAULT_APPROVAL_MS, ...rule } = typeof approval === 'object' ? approval : {};
  const tool: Tool = {
    ...rest,
    name,
    kind: origin.kind,
    spec: { name, description, inputSchema: hideBound({ type: 'object', ...input.json }, bound) },
    validate: input.validate,
    revision: digestValue([
      origin.config && [origin.config, { ...rest, aliases: undefined }],
      config.bind,
      rule.by,
      rule.self,
    ]),
    timeoutMs: timeout ?? DEFAULT_TIMEOUT_MS,
    retry: retryPolicy(context.retry, config.retry),
    once: compileOnce(config, properties, context),
    approval: approval ? { ...policyOf(rule), expiresMs: expires } : undefined,
  };

  if (outputSchema) {
    const { json, check } = await compileOutput(name, outputSchema, context);
    tool.outputJsonSchema = json;
    // A read with a wrong result has failed, and its fallback may run. Anything else has happened all the same.
    if (tool.effect === 'read') tool.execute = async (args, call) => check(await config.execute(args, call));
    else tool.checkOutput = check;
  }
  if (rateLimit || concurrency || breaker || cache) {
    const traffic = new Traffic({ ...tool }, { rate: rateLimit, concurrency, breaker, cacheMs: cache }, context);
    tool.traffic = traffic;
    tool.execute = (args, call) => traffic.execute(args, call);
  }
  return tool;
}
