// A Feishu or Lark app's bot, on the vendor's SDK. The `chat` adapter for it acknowledges a message before handing it on.
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, EventHandles } from '@larksuiteoapi/node-sdk';
import { importOptional } from '../../../kernel/plugin/public.ts';
import type { FeishuSettings } from '../config.ts';
import { classify, type File, type Incoming, NotSent, type Post, type Sink, type Transport } from '../transport.ts';
import { defuse } from './platform.ts';

type Received = Parameters<NonNullable<EventHandles['im.message.receive_v1']>>[0];
type Part = { text?: string; image_key?: string; file_key?: string; file_name?: string };
type Click = {
  event_id: string;
  operator: { open_id: string };
  action: { value?: { command?: string } };
  context: { open_chat_id: string };
};
type Refusal = { status: number; headers: Record<string, string>; data?: { code?: number; msg?: string } };

const RATE_LIMITS = new Set([99_991_400, 230_020]);
/** The SDK would log whole requests, with their tokens. */
const logger = { error() {}, warn() {}, info() {}, debug() {}, trace() {} };

const loadSdk = () => importOptional('@larksuiteoapi/node-sdk', 'Feishu', () => import('@larksuiteoapi/node-sdk'));

function classifyAnswer(error: unknown): unknown {
  const { response } = error as { response?: Refusal };
  if (!response) return classify(error);
  const { code = 0, msg = '' } = response.data ?? {};
  const refusal = new Error(`Feishu answered ${response.status}: ${code} ${msg}`);
  if (RATE_LIMITS.has(code))
    return new NotSent('busy', refusal, Number(response.headers['x-ogw-ratelimit-reset']) * 1000 || undefined);
  // These codes are about the app's token and scopes.
  return String(code).startsWith('999916') ? new NotSent('down', refusal) : classify(refusal, response.status);
}

function toIncoming({ sender, message }: Received, botId: string): Incoming | undefined {
  const { message_id: id, message_type: type, mentions = [] } = message;
  const isAddressed = message.chat_type === 'p2p' || mentions.some((mention) => mention.id.open_id === botId);
  if (sender.sender_type !== 'user' || !sender.sender_id?.open_id || !isAddressed) return undefined;
  const isUnsupported = !['text', 'post', 'image', 'file'].includes(type);
  const content = (isUnsupported ? {} : JSON.parse(message.content)) as Part & { title?: string; content?: Part[][] };
  const lines = content.content ? [[{ text: content.title }], ...content.content] : [[content]];
  const nameOf = (key: string): string => {
    const mention = mentions.find((each) => each.key === key);
    return mention?.id.open_id === botId ? '' : (mention?.name ?? key);
  };
  return {
    id,
    thread: message.chat_id,
    sender: { id: sender.sender_id.open_id },
    sentAtMs: Number(message.create_time),
    text: lines
      .map((line) => line.map(({ text = '' }) => text).join(''))
      .join('\n')
      .replaceAll(/@_user_\d+/g, nameOf),
    files: lines
      .flat()
      .flatMap(({ image_key, file_key = image_key, file_name: name = 'picture' }: Part) =>
        file_key ? { name, ref: JSON.stringify([id, file_key, file_key === image_key ? 'image' : 'file']) } : [],
      ),
    isUnsupported,
  };
}

/** Plain text has no markup. Only a card with `update_multi` can be edited for everybody. */
function toCard({ text, buttons = [] }: Exclude<Post, { file: File }>): object {
  const plain = (content: string) => ({ tag: 'plain_text', content });
  const actions = buttons.map(({ label, command }) => ({ tag: 'button', text: plain(label), value: { command } }));
  return {
    config: { update_multi: true },
    elements: [{ tag: 'div', text: plain(defuse(text)) }, ...(actions.length > 0 ? [{ tag: 'action', actions }] : [])],
  };
}

export function feishu({ appId, appSecret, apiUrl: domain }: FeishuSettings, sink: Sink, timeoutMs: number): Transport {
  let client: Client | undefined;

  /** Gives the client once it has a token, so that a later failure is the call's own. */
  async function signIn(): Promise<Client> {
    try {
      const { Client, DefaultCache } = await loadSdk();
      client ??= new Client({ appId, appSecret, domain, logger, cache: new DefaultCache() });
      if (await client.tokenManager.getTenantAccessToken({}).catch(() => undefined)) return client;
      throw new Error("Feishu is out of reach, or refuses the app's id and secret.");
    } catch (error) {
      throw new NotSent('down', error);
    }
  }

  async function botId(): Promise<string> {
    const { bot } = await (
      await signIn()
    ).request<{ bot?: { open_id: string } }>({ method: 'GET', url: '/open-apis/bot/v3/info' });
    if (!bot) throw new Error('The Feishu app has no bot.');
    return bot.open_id;
  }

  async function upload({ im }: Client, { name, mediaType, data }: File): Promise<[string, unknown]> {
    const bytes = Buffer.from(data);
    return /^image\/(png|jpeg|gif|webp)$/.test(mediaType)
      ? ['image', await im.image.create({ data: { image_type: 'message', image: bytes } })]
      : ['file', await im.file.create({ data: { file_type: 'stream', file_name: name, file: bytes } })];
  }

  async function contentOf(signedIn: Client, post: Post): Promise<[string, unknown]> {
    if ('file' in post) return upload(signedIn, post.file);
    return post.buttons ? ['interactive', toCard(post)] : ['text', { text: defuse(post.text) }];
  }

  return {
    longestText: 10_000,
    // A card takes 30 KB.
    longestCard: 5000,
    keyHoldsMs: 3_600_000,
    async listen(signal) {
      const [{ EventDispatcher, WSClient }, ownId] = [await loadSdk(), await botId()];
      const [ready, ended] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
      const eventDispatcher = new EventDispatcher({ logger }).register({
        // The SDK acknowledges when this resolves. If it rejects, Feishu sends the event again.
        async 'im.message.receive_v1'(event) {
          const message = toIncoming(event, ownId);
          if (message) await sink.receive(message);
        },
        async 'card.action.trigger'({ event_id: id, operator, action, context }: Click) {
          const [thread, text] = [context.open_chat_id, action.value?.command];
          if (text)
            await sink.receive({ id, thread, sender: { id: operator.open_id }, sentAtMs: Date.now(), text, files: [] });
        },
      });
      const callbacks = { onReady: ready.resolve, onError: ready.reject, onReconnecting: ended.resolve };
      const socket = new WSClient({ appId, appSecret, domain, logger, ...callbacks });
      const over = new AbortController();
      try {
        void socket.start({ eventDispatcher });
        const late = sleep(timeoutMs, undefined, { signal }).then(() =>
          Promise.reject(new Error("Feishu's stream does not open.")),
        );
        await Promise.race([ready.promise, late]);
        if (!signal.aborted) await Promise.race([ended.promise, once(signal, 'abort', { signal: over.signal })]);
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        over.abort();
        socket.close({ force: true });
      }
    },
    async download({ ref }) {
      const [message_id, file_key, type] = JSON.parse(ref) as [string, string, string];
      const resource = await (
        await signIn()
      ).im.messageResource
        .get({ path: { message_id, file_key }, params: { type } })
        .catch((error: unknown) => Promise.reject(classifyAnswer(error)));
      return buffer(resource.getReadableStream());
    },
    async send(thread, post, uuid) {
      const signedIn = await signIn();
      try {
        const [msg_type, content] = await contentOf(signedIn, post);
        const { data, code, msg } = await signedIn.im.message.create({
          params: { receive_id_type: 'chat_id' },
          data: { receive_id: thread, msg_type, content: JSON.stringify(content), uuid },
        });
        if (data?.message_id) return data.message_id;
        throw new Error(`Feishu answered ${code}: ${msg}`);
      } catch (error) {
        throw classifyAnswer(error);
      }
    },
    async edit(_thread, message_id, post) {
      const signedIn = await signIn();
      const content = JSON.stringify((await contentOf(signedIn, post))[1]);
      await signedIn.im.message
        .patch({ path: { message_id }, data: { content } })
        .catch((error: unknown) => Promise.reject(classifyAnswer(error)));
    },
    check: () => botId().then(() => "Feishu takes the app's id and secret."),
  };
}
