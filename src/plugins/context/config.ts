// The plug-in's keys in the config, on an agent and on a task.
import * as z from 'zod';
import type { Attachment } from '../../base/artifact.ts';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import type { Reader } from '../../readers/document.ts';
import { schemaField } from '../../tools/config/schema-field.ts';
import type { RunContext } from '../../tools/tool.ts';
import { STRATEGY_NAMES, type Summarize } from './compaction/strategies.ts';

/** Gets what passed the schema. Returning `{ refuse }` or `false`, or throwing, stops the run. */
export type AttachmentRule<Fields = never> = (
  fields: Fields,
  given: { run: RunContext; attachment: Attachment },
) => unknown;

const MOST_ATTACHMENTS = 20;
const SMALLEST_WINDOW = 1000;

const namedStrategy = field.readAs(`${STRATEGY_NAMES.join(', ')}, { focus: text } or a function`, (value) =>
  typeof value === 'function' ? (value as Summarize) : STRATEGY_NAMES.find((name) => name === value),
);
const focus = z.strictObject({
  /** What summaries should keep, in your own words. */
  focus: field.name,
});

const context = z.strictObject({
  /** Use no more of the model's window than this many tokens. */
  window: field
    .number(
      `a number of tokens, ${SMALLEST_WINDOW} or more`,
      (value) => Number.isInteger(value) && value >= SMALLEST_WINDOW,
    )
    .optional(),
  /** The share of the window at which the history is compacted. 0.7 by default. */
  compactAt: field.number('a share of the window from 0.2 to 1', (value) => value >= 0.2 && value <= 1).optional(),
  /** How many of the last turns stay whole. 3 by default. */
  keepTurns: field.count.optional(),
  /** `'general'` by default. A function gets `{ text, kind, maxTokens }` and returns the summary. */
  strategy: field.oneOf([focus, namedStrategy], (value) => (isRecord(value) ? focus : namedStrategy)).optional(),
  /**
   * Offers the model the tool `pin`, for facts and constraints that must outlast compaction. Pins take at most a tenth
   * of the window, and tools read them with `state.pinned()`.
   */
  pinning: field.flag.optional(),
});

/** The `context` key, of the config and of an agent. */
export type ContextSettings = z.input<typeof context>;

export const configKeys = {
  /**
   * Your own readers for knowledge, attachments and downloads, by media type or by a name's ending such as `.pptx`.
   * They run on the main thread, without the built-in readers' limits.
   */
  readers: z.record(z.string(), field.fn<Reader>()).optional(),
  /** How a history is kept within the model's window. */
  context: context.optional(),
  /** Kinds of document that a task's attachment can name as its `schema`. */
  attachments: z
    .record(
      z.string(),
      z.strictObject({
        /** The fields that a model reads from the document. */
        schema: schemaField,
        /** Tells it how to read them. */
        instructions: field.text.optional(),
        /** Checks the fields, and can refuse the task. */
        rule: field.fn<AttachmentRule>().optional(),
      }),
    )
    .optional(),
};

export const agentKeys = {
  /** Laid over the config's. */
  context: context.optional(),
};

const described = { name: field.name.optional(), schema: field.name.optional() };
const onDisk = z.strictObject({ path: field.name, mediaType: field.name.optional(), ...described });
const inMemory = z.strictObject({
  data: field.readAs('a Uint8Array or a Buffer', (value) => (value instanceof Uint8Array ? value : undefined)),
  mediaType: field.name,
  ...described,
});
/** Its media type may follow from its name. */
const named = inMemory.extend({ name: field.name, mediaType: field.name.optional() });
const attachment = field.oneOf([onDisk, inMemory, named], (value) => {
  if (!isRecord(value) || !('data' in value)) return onDisk;
  return value.name === undefined ? inMemory : named;
});

export type TaskAttachment = z.output<typeof attachment>;

export const taskKeys = {
  attachments: z
    .array(attachment)
    .max(MOST_ATTACHMENTS, `expected a list of at most ${MOST_ATTACHMENTS} files`)
    .readonly()
    .optional(),
};
