import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';

const LONGEST_SESSION_PROMPT = 100_000;

const promptText = field.readAs(
  'text that is not empty',
  (value) => (typeof value === 'string' && value.trim()) || undefined,
);
const promptFile = z.strictObject({
  /** The file that holds them. Its absence is an error. */
  file: field.name,
});
const prompts = z.strictObject({
  /** Holds `global.md`, `NAME.md` for agents' prompts, and `scenarios/NAME.md`. */
  folder: field.name.optional(),
  /** Rules for every agent. No API can change them. */
  global: field.oneOf([promptFile, promptText], (value) => (isRecord(value) ? promptFile : promptText)).optional(),
  /** The text of each scenario that a task can name. */
  scenarios: z.record(z.string(), promptText).optional(),
});
export type PromptsConfig = z.output<typeof prompts>;

const promptFolder = field.name.transform((folder): PromptsConfig => ({ folder }));

export const configKeys = {
  /** The prompts' folder, or that and more. */
  prompts: field.oneOf([prompts, promptFolder], (value) => (isRecord(value) ? prompts : promptFolder)).optional(),
};

export const agentKeys = {
  /** The name of a versioned prompt, which comes before `instructions`. */
  prompt: field.name.optional(),
};

export const taskKeys = {
  /** Adds that scenario's prompt for this run. */
  scenario: field.name.optional(),
  /** Holds for the session until a task gives another. `''` removes it. */
  sessionPrompt: field
    .readAs(`text of at most ${LONGEST_SESSION_PROMPT} characters`, (value) =>
      typeof value === 'string' && value.length <= LONGEST_SESSION_PROMPT ? value.toWellFormed() : undefined,
    )
    .optional(),
};
