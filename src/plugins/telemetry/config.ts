import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export type TelemetrySettings = z.output<typeof settingsSchema>;

export type TelemetryConfig = z.input<typeof telemetrySchema>;

const processor = (what: string, method: string) =>
  field.readAs(`an OpenTelemetry ${what}`, (value) => (method in Object(value) ? (value as object) : undefined));

const settingsSchema = z.strictObject({
  /** Puts inputs, answers, arguments and results on spans, masked. Off by default. */
  content: field.flag.optional(),
  /** How standard error is written. `'text'` by default. */
  logs: z.enum(['text', 'json']).optional(),
  /** The share of the memory limit at which a heap profile is taken. 0.85 by default. */
  memoryPressure: field.number('a share above 0, up to 1', (share) => share > 0 && share <= 1).optional(),
  /** The folder for heap profiles. `.longrein/profiles` by default. */
  profiles: field.name.optional(),
  /**
   * Your own SDK's `SpanProcessor` and `LogRecordProcessor`. Longrein takes no provider, since it must choose its
   * spans' ids, so the sampler and the resource come from the `OTEL_*` variables.
   */
  spanProcessor: processor('SpanProcessor', 'onEnd').optional(),
  /** Gets each log entry. */
  logProcessor: processor('LogRecordProcessor', 'onEmit').optional(),
});
export const telemetrySchema = field.oneOf([field.flag, settingsSchema], (value) =>
  typeof value === 'object' ? settingsSchema : field.flag,
);
