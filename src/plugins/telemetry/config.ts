import * as z from 'zod';
import * as field from '../../base/config/fields.ts';

export type TelemetrySettings = {
  /** Puts inputs, answers, arguments and results on spans, masked. Off by default. */
  content?: boolean;
  /** How standard error is written. `'text'` by default. */
  logs?: 'text' | 'json';
  /** The share of the memory limit at which a heap profile is taken. 0.85 by default. */
  memoryPressure?: number;
  /** The folder for heap profiles. `.longrein/profiles` by default. */
  profiles?: string;
  /** Your own SDK's `SpanProcessor` and `LogRecordProcessor`. */
  spanProcessor?: object;
  /** Gets each log entry. */
  logProcessor?: object;
};

export type TelemetryConfig = boolean | TelemetrySettings;

const processor = (what: string, method: string) =>
  field.readAs(`an OpenTelemetry ${what}`, (value) => (method in Object(value) ? (value as object) : undefined));

const settingsSchema = z.strictObject({
  content: field.flag.optional(),
  logs: z.enum(['text', 'json']).optional(),
  memoryPressure: field.number('a share above 0, up to 1', (share) => share > 0 && share <= 1).optional(),
  profiles: field.name.optional(),
  spanProcessor: processor('SpanProcessor', 'onEnd').optional(),
  logProcessor: processor('LogRecordProcessor', 'onEmit').optional(),
});
export const telemetrySchema = field.oneOf([field.flag, settingsSchema], (value) =>
  typeof value === 'object' ? settingsSchema : field.flag,
);
