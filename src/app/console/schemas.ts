import * as z from 'zod';
import { name } from '../../kernel/plugin/schemas.ts';

/** What an admin chooses of an OpenAPI document. */
export const choices = z.strictObject({
  baseUrl: name.optional(),
  secret: z.string().max(200).optional().describe('The variable that holds the bearer token.'),
  operations: z.array(name).optional().describe('By default, only the reads.'),
  prefix: z
    .string()
    .regex(/^[\w-]{0,32}$/, 'expected up to 32 letters, digits, _ and -')
    .optional(),
  permissions: z.array(name).optional().describe('What every operation needs.'),
  writePermissions: z.array(name).min(1).optional().describe('What a write needs besides. By default `call:NAME`.'),
});

export type Choices = z.output<typeof choices>;
