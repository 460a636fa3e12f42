// The tools that come with Longrein: `{ use: NAME, with: { … } }`.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import type { Settings } from '../../sandbox/policy.ts';
import type { KindContext, SourcedTool } from '../kinds/kind.ts';
import type { SandboxConfig } from './sandbox.ts';

const webhook = field.readAs('the http(s) URL of the webhook', (value) => {
  const url = URL.parse(String(value));
  return url && /^https?:$/.test(url.protocol) && !url.username ? url.href : undefined;
});

const matching = (expected: string, pattern: RegExp) =>
  field.readAs(expected, (value) => pattern.exec(String(value).trim())?.[0]);

// A number has lost its +, its leading 0 or its last digits by the time YAML has read it.
const quoted = field.readAs('text, in quotes', (value) => (typeof value === 'string' && value ? value : undefined));
const mobile = field.readAs(
  "a mobile number in quotes, such as '+86-10000000000', or { userId }",
  (value) =>
    (typeof value === 'string' ? /^\+?\d[\d-]{5,}$/ : /^1\d{10}$/).exec(String(value).replaceAll(' ', ''))?.[0],
);
const byUserId = z.strictObject({
  /** A DingTalk user id, in place of a mobile number. */
  userId: quoted,
});

export const READY_MADE = {
  email: z.strictObject({
    /** For `email`: the SMTP server. */
    host: field.name,
    /** 587 by default, or 465 for implicit TLS. */
    port: field.count.optional(),
    /** By default `implicit` on port 465, `none` on loopback, and otherwise `starttls`. */
    tls: field
      .readAs("'starttls', 'implicit' or 'none'", (value) =>
        (['starttls', 'implicit', 'none'] as const).find((it) => it === value),
      )
      .optional(),
    /** The SMTP login, if one is needed. */
    user: quoted.optional(),
    /** That login's password. */
    password: quoted.optional(),
    /** Patterns of the addresses that need no approval. */
    recipients: field.listOf(field.name).optional(),
    /** The sender of every mail. */
    from: matching("an address, as in 'Shop <help@shop.example>'", /^.+@.+$/),
  }),
  dingtalk: z.strictObject({
    /** For `dingtalk` and `slack`: where messages are posted. */
    webhook,
    /** For `dingtalk`: signs each request. */
    secret: field.text.optional(),
    /** For `dingtalk`: is added to a message that lacks it. */
    keyword: field.name.optional(),
    /** Whom a message can mention, by name. */
    people: z
      .record(
        z.string(),
        field.oneOf([byUserId, mobile], (value) => (isRecord(value) ? byUserId : mobile)),
      )
      .optional(),
  }),
  slack: z.strictObject({
    webhook,
    people: z.record(z.string(), matching("a member id such as 'U012AB3CD'", /^[UW][A-Z\d]+$/)).optional(),
  }),
  chart: z.strictObject({}),
  workbook: z.strictObject({
    /** For `workbook`: an .xlsx file to fill in. */
    template: field.name.optional(),
    /** The sheet to write. */
    sheet: field.name.optional(),
  }),
  run_code: z.strictObject({
    /** For `run_code`: keeps its working folder for the session, as artifacts. */
    keep: field.flag.optional(),
  }),
  transfer_to_person: z.strictObject({
    /** For `transfer_to_person`: how long the user waits for a person, 15 minutes by default. */
    within: field.durationMs.optional(),
  }),
};

type Options = { [Use in keyof typeof READY_MADE]: z.output<(typeof READY_MADE)[Use]> };

export type ReadyMadeConfig =
  | {
      [Use in 'email' | 'dingtalk' | 'slack']: {
        /** Names a ready-made tool. */
        use: Use;
        /** That tool's settings. */
        with: Options[Use];
      };
    }['email' | 'dingtalk' | 'slack']
  | { use: 'chart' }
  | { use: 'transfer_to_person'; with?: z.input<typeof READY_MADE.transfer_to_person> }
  | { use: 'workbook'; with?: Options['workbook'] }
  | { use: 'run_code'; with?: Options['run_code']; sandbox?: Exclude<SandboxConfig, false> };

type Entry = { use: string; with?: unknown; name?: string; sandbox?: Settings | boolean; timeout?: number };

/** `entry.with` has been checked against `READY_MADE`. */
export async function readyMade(
  entry: Entry,
  context: KindContext,
): Promise<SourcedTool & { close?(): Promise<void> }> {
  const options = (entry.with ?? {}) as never;
  const builders = {
    email: async () => (await import('../ready/email.ts')).emailTool(options, context),
    dingtalk: async () => (await import('../ready/dingtalk.ts')).dingtalkTool(options, context),
    slack: async () => (await import('../ready/slack.ts')).slackTool(options, context),
    chart: async () => (await import('../ready/chart.ts')).chartTool(),
    workbook: async () => (await import('../ready/workbook.ts')).workbookTool(options, context),
    transfer_to_person: async () => (await import('../ready/transfer.ts')).transferTool(options),
    run_code: async () => (await import('../ready/run-code.ts')).runCodeTool(entry, options, context),
  };
  return builders[entry.use as keyof Options]() as Promise<SourcedTool>;
}
