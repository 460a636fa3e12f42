import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import type { User } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import type { Sender } from './transport.ts';

/** An adapter of the `chat` package. Its full type is left out, since that package is optional. */
export type ChatAdapter = { readonly name: string; handleWebhook(request: Request): Promise<Response> };

const chatAdapter = field.readAs<ChatAdapter>(
  'an adapter of the `chat` package, or settings whose `use` is dingtalk, feishu or mail',
  (value) => (typeof (value as ChatAdapter | null)?.handleWebhook === 'function' ? (value as ChatAdapter) : undefined),
);

const dingtalk = z.strictObject({
  use: z.literal('dingtalk'),
  clientId: field.name,
  clientSecret: field.name,
  /** Stands in for both of DingTalk's API hosts. */
  apiUrl: z.url().optional(),
});

const feishu = z.strictObject({
  use: z.literal('feishu'),
  appId: field.name,
  appSecret: field.name,
  /** `https://open.larksuite.com` for Lark. */
  apiUrl: z.url().optional(),
});

const mailServer = z.strictObject({
  host: field.name,
  port: field.count.optional(),
  user: field.name.optional(),
  password: field.name.optional(),
  /** `implicit` on the ports 993 and 465, and otherwise `starttls`. */
  tls: z.enum(['implicit', 'starttls', 'none']).optional(),
});

const mail = z.strictObject({
  use: z.literal('mail'),
  /** The mailbox's own address. */
  address: z.email(),
  imap: mailServer.required({ user: true, password: true }),
  smtp: mailServer,
  /** The name with which your mail server starts its Authentication-Results header. */
  verifiedBy: field.name.optional(),
});

const channel = z.strictObject({
  adapter: field.oneOf([chatAdapter, dingtalk, feishu, mail], (value) => {
    const use = isRecord(value) && value.use;
    if (use === 'dingtalk') return dingtalk;
    if (use === 'feishu') return feishu;
    return use === 'mail' ? mail : chatAdapter;
  }),
  /** Answers the messages. A channel that is only for staff has none. */
  agent: field.name.optional(),
  /** Whom a sender acts as. Without an answer, that is a user of their own with no roles. */
  user: field.fn<(sender: Sender) => User | undefined | Promise<User | undefined>>().optional(),
  /** Posts waits to this thread as cards: those of `tenant`, or else those of users without one. */
  waits: z.strictObject({ thread: field.name, tenant: field.name.optional() }).optional(),
  /** For one call to the platform. 15 seconds by default. */
  timeout: field.timeoutMs.default(15_000),
});

export const configKeys = {
  /** The chat apps and mailboxes in which agents answer. */
  channels: z.record(z.string().regex(/^[\w-]+$/, 'expected letters, digits and dashes'), channel).optional(),
};

export type ChannelSettings = z.output<typeof channel>;
export type DingTalkSettings = z.output<typeof dingtalk>;
export type FeishuSettings = z.output<typeof feishu>;
export type MailSettings = z.output<typeof mail>;
