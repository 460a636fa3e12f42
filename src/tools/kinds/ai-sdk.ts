// Tools made with the AI SDK's `tool()`. They are read by their shape, so `ai` itself is not needed.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../../base/errors.ts';
import type { JsonSchema } from '../../models/model.ts';
import type { Schema } from '../schema.ts';
import { type CallContext, type Effect, EFFECTS } from '../tool.ts';
import type { SourcedTool, ToolSource } from './kind.ts';

export type AiSdkTool = {
  description?: unknown;
  inputSchema: unknown;
  execute?: unknown;
  needsApproval?: unknown;
  inputExamples?: readonly { input: unknown }[];
  /** Not the AI SDK's: add it, as in `{ ...weather, effect: 'read' }`. Without it the tool is a write. */
  effect?: Effect;
};

export type AiSdkConfig = {
  /** Tools of the AI SDK, by name. Each is a write unless it has an `effect`. */
  aiSdk: Readonly<Record<string, AiSdkTool>>;
};

type Verdict = { success: true; value: unknown } | { success: false; error: unknown };
/** What `jsonSchema()` and `zodSchema()` return. */
type WrappedSchema = {
  jsonSchema: JsonSchema | PromiseLike<JsonSchema>;
  validate?(value: unknown): Verdict | PromiseLike<Verdict>;
};
type Handler = (input: unknown, options: object) => unknown;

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
const optionsOf = (call: CallContext): object => ({
  toolCallId: call.idempotencyKey,
  messages: [],
  abortSignal: call.signal,
  context: call,
});

/** A tool may yield its progress, and then the last value is its result. */
async function finalValue(returned: unknown): Promise<unknown> {
  if (typeof returned !== 'object' || returned === null || !(Symbol.asyncIterator in returned)) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}

async function adopt(name: string, tool: AiSdkTool): Promise<SourcedTool> {
  const { description, needsApproval } = tool;
  const when = async (args: unknown, call: CallContext): Promise<boolean> =>
    Boolean(await (needsApproval as Handler)(args, optionsOf(call)));
  const described: unknown = typeof description === 'function' ? description({ context: {} }) : description;
  return {
    name,
    description: typeof described === 'string' ? described : '',
    inputSchema: await schemaOf(tool.inputSchema),
    effect: EFFECTS.find((effect) => effect === tool.effect) ?? 'write',
    execute: (args, call) => finalValue((tool.execute as Handler)(args, optionsOf(call))),
    ...(Boolean(needsApproval) && { approval: typeof needsApproval === 'function' ? { when } : true }),
    ...(tool.inputExamples && { examples: tool.inputExamples.map(({ input }) => input as Record<string, unknown>) }),
  };
}

export async function openAiSdk({ aiSdk }: AiSdkConfig): Promise<ToolSource> {
  return { tools: await Promise.all(Object.entries(aiSdk).map(([name, tool]) => adopt(name, tool))) };
}
