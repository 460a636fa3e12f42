import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { rules } from '../../tools/rules/config.ts';
import type { Guardrail } from '../../tools/rules/types.ts';

export type OffTopic = {
  /** A call whose similarity to every request is below this goes to a person. */
  threshold?: number;
  /** `'writes'` by default. */
  calls?: 'writes' | 'all';
};

export type Guardrails = {
  /** On the task's input, before the model reads it. */
  input?: Guardrail | readonly Guardrail[];
  /** On each call's arguments, before it runs. */
  calls?: Guardrail | readonly Guardrail[];
  /** On each answer, before it is shown. */
  output?: Guardrail | readonly Guardrail[];
  /** On by default where there is an `embedder`. */
  offTopic?: boolean | OffTopic;
};

export const guardrailsSchema = z.strictObject({
  input: rules.optional(),
  calls: rules.optional(),
  output: rules.optional(),
  offTopic: field
    .flagOr(
      z.strictObject({
        threshold: field.number('a cosine from -1 to 1', (value) => Math.abs(value) <= 1).optional(),
        calls: z.enum(['writes', 'all']).optional(),
      }),
    )
    .optional(),
});

export type CheckedGuardrails = z.output<typeof guardrailsSchema>;
