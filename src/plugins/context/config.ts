// The feature's keys in the config, on an agent and on a task.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { STRATEGY_NAMES, type Summarize } from './compaction/strategies.ts';
import { isRecord } from '../../base/json.ts';
import type { Schema } from '../../tools/schema.ts';
import type { AttachmentRule } from './attachments.ts';

const LONGEST_SESSION_PROMPT = 100_000;
const MOST_ATTACHMENTS = 20;
const SMALLEST_WINDOW = 1000;

const schema = field.readAs('a Zod, Valibot or ArkType schema, or a JSON Schema', (value) =>
  isRecord(value) || (typeof value === 'function' && '~standard' in value) ? (value as Schema) : undefined,
);

const namedStrategy = field.readAs(`${STRATEGY_NAMES.join(', ')}, { focus: text } or a function`, (value) =>
  typeof value === 'function' ? (value as Summarize) : STRATEGY_NAMES.find((name) => name === value),
);
const focus = z.strictObject({ focus: field.name });

const context = z.strictObject({
  window: field
    .number(
      `a number of tokens, ${SMALLEST_WINDOW} or more`,
      (value) => Number.isInteger(value) && value >= SMALLEST_WINDOW,
    )
    .optional(),
  compactAt: field.number('a share of the window from 0.2 to 1', (value) => value >= 0.2 && value <= 1).optional(),
  keepTurns: field.count.optional(),
  strategy: field.oneOf([focus, namedStrategy], (value) => (isRecord(value) ? focus : namedStrategy)).optional(),
  pinning: field.flag.optional(),
});

const promptText = field.readAs(
  'text that is not empty',
  (value) => (typeof value === 'string' && value.trim()) || undefined,
);
const promptFile = z.strictObject({ file: field.name });
const prompts = z.strictObject({
  folder: field.name.optional(),
  global: field.oneOf([promptFile, promptText], (value) => (isRecord(value) ? promptFile : promptText)).optional(),
  scenarios: z.record(z.string(), promptText).optional(),
});
const promptFolder = field.name.transform((folder): z.output<typeof prompts> => ({ folder }));

export const configKeys = {
  context: context.optional(),
  prompts: field.oneOf([prompts, promptFolder], (value) => (isRecord(value) ? prompts : promptFolder)).optional(),
  attachments: z
    .record(
      z.string(),
      z.strictObject({ schema, instructions: field.text.optional(), rule: field.fn<AttachmentRule>().optional() }),
    )
    .optional(),
};

export const agentKeys = {
  context: context.optional(),
  prompt: field.name.optional(),
  outputSchema: schema.optional(),
};

const described = { name: field.name.optional(), schema: field.name.optional() };
const onDisk = z.strictObject({ path: field.name, mediaType: field.name.optional(), ...described });
const inMemory = z.strictObject({
  data: field.readAs('a Uint8Array or a Buffer', (value) => (value instanceof Uint8Array ? value : undefined)),
  mediaType: field.name,
  ...described,
});
const attachment = field.oneOf([onDisk, inMemory], (value) => (isRecord(value) && 'data' in value ? inMemory : onDisk));

export type TaskAttachment = z.output<typeof attachment>;

export const taskKeys = {
  scenario: field.name.optional(),
  sessionPrompt: field
    .readAs(`text of at most ${LONGEST_SESSION_PROMPT} characters`, (value) =>
      typeof value === 'string' && value.length <= LONGEST_SESSION_PROMPT ? value.toWellFormed() : undefined,
    )
    .optional(),
  attachments: z
    .array(attachment)
    .max(MOST_ATTACHMENTS, `expected a list of at most ${MOST_ATTACHMENTS} files`)
    .optional(),
};
