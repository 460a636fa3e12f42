import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export const artifactsSchema = z.strictObject({
  bucket: field.readAs("a bucket's name, with no s3:// and no path", (value) =>
    typeof value === 'string' && /^[\w.-]+$/.test(value) ? value : undefined,
  ),
  prefix: field.text.optional(),
  endpoint: field
    .readAs('an http:// or https:// URL', (value) =>
      typeof value === 'string' && /^https?:$/.test(URL.parse(value)?.protocol ?? '') ? value : undefined,
    )
    .optional(),
  region: field.name.optional(),
  accessKeyId: field.name.optional(),
  secretAccessKey: field.name.optional(),
  /** Smaller artifacts stay in the store. 256 KB by default. */
  above: field.number('a number of bytes', (value) => Number.isInteger(value) && value >= 0).optional(),
});
