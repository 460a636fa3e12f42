import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { PiiOptions } from './detection/detect.ts';
import { PII_KINDS } from './detection/span.ts';

export type PiiConfig =
  | boolean
  | (PiiOptions & {
      /** Also masks e-mail addresses. Off by default. */
      email?: boolean;
      /** Also masks phone numbers. Off by default. */
      phone?: boolean;
    });

export const piiSchema = field.flagOr(
  z.strictObject({
    kinds: field.listOf(z.enum(PII_KINDS)).optional(),
    email: field.flag.optional(),
    phone: field.flag.optional(),
    patterns: z
      .record(z.string(), field.expression)
      .refine(
        (patterns) => Object.keys(patterns).every((kind) => /^[a-z][a-z\d-]{0,31}$/i.test(kind)),
        'Name each pattern with up to 32 letters, digits and hyphens, as in employee-id.',
      )
      .optional(),
    allow: field.texts.optional(),
  }),
);
