import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export const artifactsSchema = z.strictObject({
  /** Must exist, and allow put, get, delete and list. */
  bucket: field.readAs("a bucket's name, with no s3:// and no path", (value) =>
    typeof value === 'string' && /^[\w.-]+$/.test(value) ? value : undefined,
  ),
  /** Goes in front of each object's name. `longrein` by default. */
  prefix: field.text.optional(),
  /** For an S3-compatible server other than AWS. */
  endpoint: field
    .readAs('an http:// or https:// URL', (value) =>
      typeof value === 'string' && /^https?:$/.test(URL.parse(value)?.protocol ?? '') ? value : undefined,
    )
    .optional(),
  /** The bucket's region. */
  region: field.name.optional(),
  /** By default from where AWS's tools find it. */
  accessKeyId: field.name.optional(),
  /** Goes with `accessKeyId`. */
  secretAccessKey: field.name.optional(),
  /** Smaller artifacts stay in the store. 256 KB by default. */
  above: field.number('a number of bytes', (value) => Number.isInteger(value) && value >= 0).optional(),
});
