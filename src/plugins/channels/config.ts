import * as z from 'zod';
import { field, type User } from '../../kernel/plugin/public.ts';
import type { Sender } from './transport.ts';

/** An adapter of the `chat` package. Its full type is left out, since that package is optional. */
export type ChatAdapter = { readonly name: string; handleWebhook(request: Request): Promise<Response> };

const chatAdapter = field.readAs<ChatAdapter>(
  'an adapter of the `chat` package, or settings whose `use` is dingtalk, feishu or mail',
  (value) => (typeof (value as ChatAdapter | null)?.handleWebhook === 'function' ? (value as ChatAdapter) : undefined),
);

const dingtalk = z.strictObject({
  /** The platform. */
  use: z.literal('dingtalk'),
  /** The DingTalk app's client id. */
  clientId: field.name,
  /** The DingTalk app's client secret. */
  clientSecret: field.name,
  /** Replaces the platform's API hosts, as `https://open.larksuite.com` does for Lark. */
  apiUrl: z.url().optional(),
});

const feishu = z.strictObject({
  /** The platform. */
  use: z.literal('feishu'),
  /** The Feishu app's id. */
  appId: field.name,
  /** The Feishu app's secret. */
  appSecret: field.name,
  /** `https://open.larksuite.com` for Lark. */
  apiUrl: z.url().optional(),
});

const mailServer = z.strictObject({
  /** The server's name or address. */
  host: field.name,
  /** 993 for IMAP and 465 for SMTP by default. */
  port: field.count.optional(),
  /** The name to sign in with. */
  user: field.name.optional(),
  /** That user's password. */
  password: field.name.optional(),
  /** `implicit` on the ports 993 and 465, and otherwise `starttls`. */
  tls: z.enum(['implicit', 'starttls', 'none']).optional(),
});

const mail = z.strictObject({
  /** The platform. */
  use: z.literal('mail'),
  /** The mailbox's own address. */
  address: z.email(),
  /** The server from which mail is read. */
  imap: mailServer.required({ user: true, password: true }),
  /** The server through which replies are sent. */
  smtp: mailServer,
  /** The name with which your mail server starts its Authentication-Results header. */
  verifiedBy: field.name.optional(),
});

const channel = z.strictObject({
  /** How the platform is reached. */
  adapter: field.oneOf([chatAdapter, dingtalk, feishu, mail], (value) => {
    const use = (value as { use?: unknown } | null)?.use;
    if (use === 'dingtalk') return dingtalk;
    if (use === 'feishu') return feishu;
    return use === 'mail' ? mail : chatAdapter;
  }),
  /** Answers the messages. A channel that is only for staff has none. */
  agent: field.name.optional(),
  /** Whom a sender acts as. Without an answer, that is a user of their own with no roles. */
  user: field.fn<(sender: Sender) => User | undefined | Promise<User | undefined>>().optional(),
  /** The tenant of its senders, unless `user` names another, and the one whose waits are posted. */
  tenant: field.name.optional(),
  /** Posts waits to this thread as cards: those of `tenant`, or else those of users without one. */
  waits: z
    .strictObject({
      /** The platform's id for it, such as `slack:C0123456789:`. */
      thread: field.name,
    })
    .optional(),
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
