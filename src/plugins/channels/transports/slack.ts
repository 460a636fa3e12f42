// What the Slack adapter of the `chat` package leaves to its caller.
import { classify, NotSent } from '../transport.ts';
import { type Platform, unfit, unmention } from './platform.ts';

type SlackParts = {
  mode?: string;
  _client?: { retryConfig?: object; rejectRateLimitedCalls?: boolean; axios?: { defaults: { timeout: number } } };
};
type SlackError = { code?: string; statusCode?: number; retryAfter?: number; data?: { error?: string } };

export const slack: Platform = {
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
  // The metadata names a workspace, for which the adapter would look for an installation and not use the bot's token.
  adjust: (message) => ({
    ...message,
    files: message.files.map((file) => ({
      ...file,
      ref: JSON.stringify({ ...JSON.parse(file.ref), fetchMetadata: undefined }),
    })),
  }),
  history: async (adapter, thread) =>
    (adapter.decodeThreadId(thread) as { threadTs: string }).threadTs
      ? adapter
          .fetchMessages(thread, { direction: 'forward', limit: 1000 })
          .then((all) => (all.nextCursor ? undefined : all))
      : adapter.fetchChannelMessages?.(adapter.channelIdFromThreadId(thread), { limit: 100 }),
  check: async (adapter) => `Slack knows the bot as ${adapter.userName}.`,
};
