import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { rules } from '../../tools/rules/config.ts';

export type OffTopic = z.input<typeof offTopic>;

export type Guardrails = z.input<typeof guardrailsSchema>;

const offTopic = z.strictObject({
  /**
   * A call whose similarity to every request is below this goes to a person. 0.14 by default. It is compared with the
   * session's first message and its latest 23. If the embedder fails, a person is asked.
   */
  threshold: field.number('a cosine from -1 to 1', (value) => Math.abs(value) <= 1).optional(),
  /** `'writes'` by default. */
  calls: z.enum(['writes', 'all']).optional(),
});

export const guardrailsSchema = z.strictObject({
  /** On the task's input, before the model reads it. */
  input: rules.optional(),
  /** On each call's arguments, before it runs. */
  calls: rules.optional(),
  /**
   * On each answer, before it is shown. Tests of shape hold for the final answer, and all others also for text that
   * comes with calls.
   */
  output: rules.optional(),
  /** On by default where there is an `embedder`. */
  offTopic: field.flagOr(offTopic).optional(),
});

export type CheckedGuardrails = z.output<typeof guardrailsSchema>;
