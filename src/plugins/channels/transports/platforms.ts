// What the adapters of the `chat` package leave to their caller, for each platform.
import type { Adapter, FetchResult } from 'chat';
import { LongreinError } from '../../../base/errors.ts';
import { classify, NotSent } from '../transport.ts';

export type Platform = {
  longestText: number;
  longestCard?: number;
  longestBlock?: number;
  canEdit?: true;
  /** Makes text that mentions nobody and hides no link. */
  escape(text: string): string;
  /** Before the adapter is first used. */
  prepare?(adapter: Adapter, timeoutMs: number): void;
  classify(error: unknown): unknown;
  /** The thread's last messages, where the adapter asks the platform for them. */
  history?(adapter: Adapter, thread: string): Promise<FetchResult | undefined>;
  check?(adapter: Adapter): Promise<string>;
};

export const unfit = (adapter: Adapter, problem: string, hint: string): LongreinError =>
  new LongreinError('invalid_config', `The ${adapter.name} adapter ${problem}.`, hint);

/** A zero-width space keeps an adapter from making a mention of `@name`. */
const unmention = (text: string): string => text.replaceAll(/(?<!\w)@/g, '@\u200B');

export const defuse = (text: string): string => unmention(text).replaceAll('<', '<\u200B').replaceAll('](', ']\u200B(');

const other: Platform = {
  longestText: 2000,
  escape: defuse,
  classify(error) {
    const { code, status, retryAfter } = error as { code?: string; status?: number; retryAfter?: number };
    return code === 'RATE_LIMITED'
      ? new NotSent('busy', error, retryAfter && retryAfter * 1000)
      : classify(error, status);
  },
};

type SlackParts = {
  mode?: string;
  _client?: { retryConfig?: object; rejectRateLimitedCalls?: boolean; axios?: { defaults: { timeout: number } } };
};
type SlackError = { code?: string; statusCode?: number; retryAfter?: number; data?: { error?: string } };

const slack: Platform = {
  longestText: 3500,
  longestCard: 3500,
  // A block takes 3,000 characters, and escaping makes up to five of one.
  longestBlock: 600,
  canEdit: true,
  escape: (text) => unmention(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
  prepare(adapter, timeoutMs) {
    const { mode, _client: client } = adapter as SlackParts;
    if (mode === 'socket') throw unfit(adapter, 'acknowledges a message before it is stored', 'Use its webhook mode.');
    if (!client?.retryConfig || !client.axios)
      throw unfit(adapter, 'is of a version whose retries cannot be turned off', 'Install @chat-adapter/slack 4.41.');
    // Slack's client would repeat a post up to ten times, also one that has arrived.
    client.retryConfig = { retries: 0 };
    client.rejectRateLimitedCalls = true;
    client.axios.defaults.timeout = timeoutMs;
  },
  classify(error) {
    const { code, statusCode, retryAfter = 1, data } = error as SlackError;
    if (code === 'slack_webapi_rate_limited_error' || code === 'RATE_LIMITED')
      return new NotSent('busy', error, retryAfter * 1000);
    if (!data?.error) return classify(error, statusCode);
    // Slack says of these that part of the operation may have succeeded.
    if (/^(fatal_error|internal_error|request_timeout)$/.test(data.error)) return error;
    return new NotSent(/auth|token|scope|inactive|unavailable/.test(data.error) ? 'down' : 'refused', error);
  },
  history: async (adapter, thread) =>
    (adapter.decodeThreadId(thread) as { threadTs: string }).threadTs
      ? adapter
          .fetchMessages(thread, { direction: 'forward', limit: 1000 })
          .then((all) => (all.nextCursor ? undefined : all))
      : adapter.fetchChannelMessages?.(adapter.channelIdFromThreadId(thread), { limit: 100 }),
  check: async (adapter) => `Slack knows the bot as ${adapter.userName}.`,
};

/** Meta's codes for a rate limit, which come with the status 400 too. */
const WHATSAPP_LIMITS = new Set([4, 80_007, 130_429, 131_056]);

const whatsapp: Platform = {
  longestText: 4000,
  longestCard: 1000,
  // It has neither mentions nor links behind other words.
  escape: (text) => text,
  classify: (error) =>
    WHATSAPP_LIMITS.has((error as { errorCode?: number }).errorCode ?? 0)
      ? new NotSent('busy', error)
      : other.classify(error),
};

const lark: Platform = {
  ...other,
  prepare(adapter) {
    throw unfit(adapter, 'acknowledges a message before it is stored', "Use { use: 'feishu', appId, appSecret }.");
  },
};

export const platformOf = ({ name }: Adapter): Platform => ({ slack, whatsapp, lark })[name] ?? other;
