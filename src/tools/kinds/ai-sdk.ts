// Tools made with the AI SDK's `tool()`. They are read by their shape, so `ai` itself is not needed.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { JsonSchema } from '../../models/model.ts';
import type { Schema } from '../schema.ts';
import { type CallContext, type Effect, EFFECTS } from '../tool.ts';
import type { SourcedTool, ToolSource } from './kind.ts';

export type AiSdkTool = {
  description?: unknown;
  inputSchema: unknown;
  execute?: unknown;
  needsApproval?: unknown;
  contextSchema?: unknown;
  toModelOutput?: unknown;
  inputExamples?: readonly { input: unknown }[];
  /** Not the AI SDK's: add it, as in `{ ...weather, effect: 'read' }`. Without it the tool is a write. */
  effect?: Effect;
};

export type AiSdkConfig = {
  /**
   * Tools of the AI SDK, by name. Each is a write unless it has an `effect`. If `execute` yields, its last value
   * counts. `toModelOutput` is used without its media, and the `onInput` callbacks are not called. A `contextSchema`
   * with required fields is refused.
   */
  aiSdk: Readonly<Record<string, AiSdkTool>>;
};

type Verdict = { success: true; value: unknown } | { success: false; error: unknown };
/** What `jsonSchema()` and `zodSchema()` return. */
type WrappedSchema = {
  jsonSchema: JsonSchema | PromiseLike<JsonSchema>;
  validate?(value: unknown): Verdict | PromiseLike<Verdict>;
};
type Handler = (input: unknown, options: object) => unknown;

type ModelOutput =
  | { type: 'content'; value: { type: string; text?: string }[] }
  | { type: 'execution-denied'; reason?: string }
  | { type: 'text' | 'json' | 'error-text' | 'error-json'; value: unknown };

/** Other frameworks' tools have the AI SDK's shape and a flag of their own, such as Mastra's `requireApproval`. */
const APPROVAL_FLAG = /^(needs?|requires?)_?(approval|confirmation)/i;

async function schemaOf(given: unknown): Promise<Schema> {
  if ('~standard' in (given as object)) return given as Schema;
  if (typeof given === 'function') return schemaOf((given as () => unknown)());
  const wrapped = given as WrappedSchema;
  const json = await wrapped.jsonSchema;
  if (!wrapped.validate) return json ?? given;
  const standard: StandardSchemaV1.Props & StandardJSONSchemaV1.Props = {
    version: 1,
    vendor: 'ai-sdk',
    jsonSchema: { input: () => json, output: () => json },
    async validate(value) {
      const verdict = (await wrapped.validate?.(value)) as Verdict;
      return verdict.success ? { value: verdict.value } : { issues: [{ message: messageOf(verdict.error) }] };
    },
  };
  return { '~standard': standard };
}

/** The id of the call is its idempotency key. The history is not handed over, since it may be masked or compacted. */
const optionsOf = (call: CallContext, context: unknown = call): object => ({
  toolCallId: call.idempotencyKey,
  messages: [],
  abortSignal: call.signal,
  context,
});

/** A tool may yield its progress, and then the last value is its result. */
async function finalValue(returned: unknown): Promise<unknown> {
  if (typeof returned !== 'object' || returned === null || !(Symbol.asyncIterator in returned)) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}

/** Longrein has no context to give, so only a schema that is content with an empty one is met. Its defaults hold. */
async function contextOf(name: string, { contextSchema }: AiSdkTool): Promise<unknown> {
  if (contextSchema === undefined) return undefined;
  const schema = await schemaOf(contextSchema);
  const verdict =
    '~standard' in schema
      ? await (schema as StandardSchemaV1)['~standard'].validate({})
      : { value: {}, issues: (schema as { required?: string[] }).required };
  if (!verdict.issues?.length) return (verdict as { value: unknown }).value;
  throw new LongreinError(
    'invalid_config',
    `The tool ${name} has a \`contextSchema\` with required fields, which nothing here would fill in.`,
    'Wrap it in `defineTool`, and make its context there from `call.user`.',
  );
}

/** What `toModelOutput` keeps back is not kept at all. Its errors are results too, since the call has run. */
function resultOf(output: ModelOutput): unknown {
  if (output.type === 'execution-denied') return output.reason ?? 'Denied.';
  if (output.type !== 'content') return output.value;
  return output.value.map((part) => part.text ?? `[A part of type ${part.type} is left out.]`).join('\n');
}

async function adopt(name: string, tool: AiSdkTool): Promise<SourcedTool> {
  const { description, needsApproval, toModelOutput } = tool;
  const context = await contextOf(name, tool);
  const isFlagged = Object.entries(tool).some(([key, on]) => on && key !== 'needsApproval' && APPROVAL_FLAG.test(key));
  const when = async (args: unknown, call: CallContext): Promise<boolean> =>
    Boolean(await (needsApproval as Handler)(args, optionsOf(call, context)));
  const described: unknown = typeof description === 'function' ? description({ context: {} }) : description;
  return {
    name,
    description: typeof described === 'string' ? described : '',
    inputSchema: await schemaOf(tool.inputSchema),
    effect: EFFECTS.find((effect) => effect === tool.effect) ?? 'write',
    async execute(input, call) {
      const output = await finalValue((tool.execute as Handler)(input, optionsOf(call, context)));
      if (typeof toModelOutput !== 'function') return output;
      const given = { toolCallId: call.idempotencyKey, input, output };
      return resultOf(await (toModelOutput as (given: unknown) => Promise<ModelOutput>)(given));
    },
    ...(Boolean(needsApproval) && { approval: typeof needsApproval === 'function' ? { when } : true }),
    ...(isFlagged && { approval: true }),
    ...(tool.inputExamples && { examples: tool.inputExamples.map(({ input }) => input as Record<string, unknown>) }),
  };
}

export async function openAiSdk({ aiSdk }: AiSdkConfig): Promise<ToolSource> {
  return { tools: await Promise.all(Object.entries(aiSdk).map(([name, tool]) => adopt(name, tool))) };
}
