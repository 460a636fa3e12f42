// Runs an adapter of the `chat` package. It stands where that package's own `Chat` would, whose queue is not durable.
import type {
  ActionEvent,
  Adapter,
  AdapterPostableMessage,
  Attachment,
  ChatInstance,
  Message,
  WebhookOptions,
} from 'chat';
import { LRUCache } from 'lru-cache';
import type { ChatAdapter } from '../config.ts';
import { split } from '../split.ts';
import { type Incoming, NotSent, type Post, type Sink, type Transport } from '../transport.ts';
import { other, type Platform, unfit } from './platform.ts';
import { slack } from './slack.ts';
import { whatsapp } from './whatsapp.ts';

const lark: Platform = {
  ...other,
  prepare(adapter) {
    throw unfit(adapter, 'acknowledges a message before it is stored', "Use { use: 'feishu', appId, appSecret }.");
  },
};

const platformOf = ({ name }: Adapter): Platform => ({ slack, whatsapp, lark })[name] ?? other;

/** `taken` gets the ids of the request's messages that the adapter has handed over. */
type Options = WebhookOptions & { taken?: Set<string> };

const ignore = async (): Promise<void> => {};

/** Whatever else an adapter calls does nothing. */
const withDefaults = <Whole>(members: object): Whole =>
  new Proxy(members, { get: (own, key) => Reflect.get(own, key) ?? (key === 'then' ? undefined : ignore) }) as Whole;

/** It keeps only profiles. An adapter that remembered a delivery would drop the repeat of one that we failed to store. */
function profileCache(): object {
  const profiles = new LRUCache<string, object>({ max: 5000, ttl: 600_000 });
  return withDefaults({
    get: async (key: string) => profiles.get(key) ?? null,
    set: async (key: string, value: object) => key.includes(':user:') && profiles.set(key, value),
    delete: async (key: string) => void profiles.delete(key),
    getList: async () => [],
    setIfNotExists: async () => true,
  });
}

function toIncoming(adapter: Adapter, thread: string, message: Message): Incoming {
  const { id, author, text, attachments, metadata, isMention, raw } = message;
  const incoming: Incoming = {
    id,
    thread,
    text,
    sender: { id: author.userId, name: author.fullName, email: author.email },
    sentAtMs: metadata.dateSent.getTime() || Date.now(),
    files: attachments.map(({ type, name, mimeType, url, fetchMetadata }) => ({
      name: name ?? type,
      mediaType: mimeType,
      ref: JSON.stringify({ type, url, fetchMetadata }),
    })),
    isAside: !isMention && !adapter.isDM?.(thread),
    isUnsupported: attachments.some(({ type }) => type === 'audio' || type === 'video'),
  };
  return platformOf(adapter).adjust?.(incoming, raw) ?? incoming;
}

function hostFor(adapter: Adapter, sink: Sink): ChatInstance {
  const state = profileCache();
  const logger: object = withDefaults({ child: () => logger });
  function track(work: Promise<void>, options: WebhookOptions | undefined): Promise<void> {
    options?.waitUntil?.(work);
    return work.catch(ignore);
  }
  async function take(thread: string, given: Message | (() => Promise<Message>), options?: Options): Promise<void> {
    const message = typeof given === 'function' ? await given() : given;
    options?.taken?.add(message.id);
    const { isMe, isBot, isSystem } = message.author;
    if (!isMe && isBot !== true && !isSystem) await sink.receive(toIncoming(adapter, thread, message));
  }
  async function click(
    { actionId, value, user, threadId, messageId, triggerId }: ActionEvent,
    options?: Options,
  ): Promise<void> {
    if (!actionId.startsWith('longrein-') || !value) return;
    options?.taken?.add(messageId);
    const id = `${triggerId ?? messageId} ${user.userId} ${value}`;
    const sender = { id: user.userId, name: user.fullName, email: (await adapter.getUser?.(user.userId))?.email };
    await sink.receive({ id, thread: threadId, sender, sentAtMs: Date.now(), text: value, files: [] });
  }
  return withDefaults({
    getState: () => state,
    getLogger: () => logger,
    getUserName: () => adapter.userName,
    processMessage: (_: Adapter, thread: string, message: Message, options?: WebhookOptions) =>
      track(take(thread, message, options), options),
    processAction: (event: ActionEvent, options?: WebhookOptions) => track(click(event, options), options),
  });
}

function toPostable(platform: Platform, post: Post, asCard = false): AdapterPostableMessage {
  if ('file' in post) {
    const { name: filename, mediaType: mimeType, data } = post.file;
    return { raw: '', files: [{ filename, mimeType, data: Buffer.from(data) }] };
  }
  if (!post.buttons?.length && !asCard) return { raw: platform.escape(post.text) };
  const texts = split(post.text, platform.longestBlock ?? Infinity).map(
    (part) => ({ type: 'text', content: platform.escape(part) }) as const,
  );
  const buttons = post.buttons?.map(
    ({ label, command }, index) => ({ type: 'button', id: `longrein-${index}`, label, value: command }) as const,
  );
  const actions = buttons?.length ? [{ type: 'actions', children: buttons } as const] : [];
  return { type: 'card', children: [...texts, ...actions] };
}

export function bridge(given: ChatAdapter, sink: Sink, timeoutMs: number): Transport {
  const adapter = given as Adapter;
  const platform = platformOf(adapter);
  platform.prepare?.(adapter, timeoutMs);

  let started: Promise<void> | undefined;
  async function initialize(): Promise<void> {
    await adapter.initialize(hostFor(adapter, sink));
    // Slack's adapter only logs this failure, and would then miss every mention.
    if (adapter.name === 'slack' && !adapter.botUserId)
      throw new Error('Slack is out of reach, or refuses the bot token.');
  }
  const start = (): Promise<void> =>
    (started ??= initialize().catch((error: unknown) => {
      started = undefined;
      throw new NotSent('down', error);
    }));
  async function call<Result>(work: () => Promise<Result>): Promise<Result> {
    await start();
    return work().catch((error: unknown) => Promise.reject(platform.classify(error)));
  }

  return {
    longestText: platform.longestText,
    longestCard: platform.longestCard,
    async webhook(request) {
      await start();
      const tasks: Promise<unknown>[] = [];
      const waitUntil = (task: Promise<unknown>): void => {
        tasks.push(task);
        task.catch(ignore);
      };
      const body = platform.readRest && (await request.clone().text());
      const options = { waitUntil, taken: new Set<string>() };
      const response = await adapter.handleWebhook(request, options);
      for (const task of tasks) await task;
      if (body && response.ok)
        await platform.readRest?.(adapter, body, {
          receive: async (message) => (options.taken.has(message.id) ? undefined : sink.receive(message)),
          refuse: (reason) => sink.refuse(reason),
          undelivered: (to, reason) => sink.undelivered(to, reason),
        });
      return response;
    },
    download: ({ ref }) =>
      call(async () => {
        const data = await adapter.rehydrateAttachment?.(JSON.parse(ref) as Attachment).fetchData?.();
        if (!data) throw new Error('The adapter cannot fetch files.');
        return new Uint8Array(data);
      }),
    send: (thread, post) => call(async () => (await adapter.postMessage(thread, toPostable(platform, post))).id),
    edit:
      platform.canEdit &&
      ((thread, id, post) => call(() => adapter.editMessage(thread, id, toPostable(platform, post, true)))),
    posted: (thread, sinceMs) =>
      call(async () => {
        const history = await platform.history?.(adapter, thread);
        const recent = history?.messages.filter(({ metadata }) => metadata.dateSent.getTime() >= sinceMs);
        if (history?.nextCursor && recent?.length === history.messages.length) return undefined;
        return recent?.filter(({ author }) => author.isMe).map(({ id, text }) => ({ id, text }));
      }),
    check: () =>
      call(async () => platform.check?.(adapter) ?? `The ${adapter.name} adapter starts. Its token was not tried.`),
  };
}
