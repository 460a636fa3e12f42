import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { PII_KINDS } from './detection/span.ts';

export type PiiConfig = z.input<typeof piiSchema>;

export const piiSchema = field.flagOr(
  z.strictObject({
    /** By default all but `email` and `phone`. */
    kinds: field.listOf(z.enum(PII_KINDS)).optional(),
    /** Also masks e-mail addresses. Off by default. */
    email: field.flag.optional(),
    /** Also masks phone numbers. Off by default. */
    phone: field.flag.optional(),
    /** Further kinds, by name. A stream then holds back its last 64 characters. */
    patterns: z
      .record(z.string(), field.expression)
      .refine(
        (patterns) => Object.keys(patterns).every((kind) => /^[a-z][a-z\d-]{0,31}$/i.test(kind)),
        'Name each pattern with up to 32 letters, digits and hyphens, as in employee-id.',
      )
      .optional(),
    /** Values that are public, such as your own IBAN. */
    allow: field.texts.optional(),
  }),
);
