// A DingTalk app's robot. It receives over the vendor's stream client, which has no calls for sending.
import { once } from 'node:events';
import { extname } from 'node:path';
import { codeOf, importOptional, readBytes } from '../../../kernel/plugin/public.ts';
import type { DingTalkSettings } from '../config.ts';
import {
  classify,
  type File,
  type Incoming,
  LARGEST_FILE_BYTES,
  NotSent,
  type Sink,
  type Transport,
} from '../transport.ts';

type Part = { text?: string; downloadCode?: string; fileName?: string };
type RobotMessage = {
  msgId: string;
  msgtype: string;
  createAt: number;
  conversationId: string;
  /** `'1'` for a chat with one person, and `'2'` for a group. */
  conversationType: string;
  senderId: string;
  senderStaffId?: string;
  senderNick: string;
  text?: { content: string };
  content?: Part & { richText?: Part[] };
};

const TOKEN_MARGIN_S = 300;

function toIncoming(message: RobotMessage): Incoming {
  const { msgtype, content, senderStaffId, conversationId } = message;
  const parts = content?.richText ?? [{ ...content, text: message.text?.content }];
  return {
    id: message.msgId,
    thread: message.conversationType === '1' ? `user:${senderStaffId}` : `group:${conversationId}`,
    sender: { id: senderStaffId || message.senderId, name: message.senderNick },
    sentAtMs: message.createAt,
    text: parts.flatMap(({ text }) => text ?? []).join('\n'),
    files: parts.flatMap(({ downloadCode: ref, fileName: name = 'picture' }) => (ref ? { name, ref } : [])),
    isUnsupported: !['text', 'richText', 'picture', 'file'].includes(msgtype),
  };
}

export function dingtalk(
  { clientId, clientSecret, apiUrl }: DingTalkSettings,
  sink: Sink,
  timeoutMs: number,
): Transport {
  const [api, oldApi] = [apiUrl ?? 'https://api.dingtalk.com', apiUrl ?? 'https://oapi.dingtalk.com'];
  let token: { value: string; untilMs: number } | undefined;

  async function request(url: string, init?: RequestInit): Promise<Response> {
    const response = await fetch(url, { ...init, signal: AbortSignal.timeout(timeoutMs) }).catch((error: unknown) =>
      Promise.reject(classify(error)),
    );
    if (response.ok) return response;
    const error = new Error(`DingTalk answered ${response.status}: ${(await response.text()).slice(0, 300)}`);
    if (/QpsLimit|too\.?fast/i.test(error.message)) throw new NotSent('busy', error);
    if (!error.message.includes('InvalidAuthentication')) throw classify(error, response.status);
    token = undefined;
    throw new NotSent('down', error);
  }

  async function post<Answer>(path: string, body: object, headers = {}): Promise<Answer> {
    const init = {
      method: 'POST',
      headers: { 'content-type': 'application/json', accept: 'application/json', ...headers },
    };
    return (await request(`${api}/v1.0/${path}`, { ...init, body: JSON.stringify(body) })).json() as Promise<Answer>;
  }

  async function accessToken(): Promise<string> {
    if (token && token.untilMs > Date.now()) return token.value;
    const got = await post<{ accessToken: string; expireIn: number }>('oauth2/accessToken', {
      appKey: clientId,
      appSecret: clientSecret,
    }).catch((error: unknown) => Promise.reject(new NotSent('down', error)));
    token = { value: got.accessToken, untilMs: Date.now() + (got.expireIn - TOKEN_MARGIN_S) * 1000 };
    return token.value;
  }

  const robot = async <Answer>(path: string, body: object): Promise<Answer> =>
    post(`robot/${path}`, { robotCode: clientId, ...body }, { 'x-acs-dingtalk-access-token': await accessToken() });

  /** An upload shows nothing to anybody, so it may be repeated. */
  async function upload({ name, mediaType, data }: File): Promise<[string, object]> {
    const type = /^image\/(png|jpeg|gif)$/.test(mediaType) ? 'image' : 'file';
    const body = new FormData();
    body.set('media', new Blob([new Uint8Array(data)]), name);
    const query = new URLSearchParams({ access_token: await accessToken(), type }).toString();
    const answer = await request(`${oldApi}/media/upload?${query}`, { method: 'POST', body })
      .then((response) => response.json() as Promise<{ errcode: number; errmsg: string; media_id: string }>)
      .catch((error: unknown) => Promise.reject(error instanceof NotSent ? error : new NotSent('down', error)));
    // The code -1 means that the system is busy.
    if (answer.errcode !== 0) throw new NotSent(answer.errcode === -1 ? 'down' : 'refused', answer.errmsg);
    if (type === 'image') return ['sampleImageMsg', { photoURL: answer.media_id }];
    return ['sampleFile', { mediaId: answer.media_id, fileName: name, fileType: extname(name).slice(1) }];
  }

  return {
    longestText: 3500,
    async listen(signal) {
      const { DWClient, TOPIC_ROBOT } = await importOptional(
        'dingtalk-stream',
        'DingTalk',
        () => import('dingtalk-stream'),
      );
      // The client's own `connect` has a fixed host, and hides its failures.
      const { endpoint, ticket } = await post<{ endpoint: string; ticket: string }>('gateway/connections/open', {
        clientId,
        clientSecret,
        subscriptions: [{ type: 'CALLBACK', topic: TOPIC_ROBOT }],
      });
      const client = new DWClient({ clientId, clientSecret, keepAlive: true });
      Object.assign(client, { dw_url: `${endpoint}?ticket=${encodeURIComponent(ticket)}` });
      client.config.autoReconnect = false;
      const failed = Promise.withResolvers<never>();
      client.on(TOPIC_ROBOT, ({ headers, data }: { headers: { messageId: string }; data: string }) => {
        const take = async () => sink.receive(toIncoming(JSON.parse(data) as RobotMessage));
        take().then(() => client.socketCallBackResponse(headers.messageId, null), failed.reject);
      });
      try {
        await client._connect();
        const { socket } = client as unknown as { socket: NodeJS.EventEmitter };
        await Promise.race([once(socket, 'close', { signal }), failed.promise]);
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        client.disconnect();
      }
    },
    async download({ ref }) {
      const { downloadUrl } = await robot<{ downloadUrl: string }>('messageFiles/download', { downloadCode: ref });
      try {
        return new Uint8Array(await readBytes(await request(downloadUrl), LARGEST_FILE_BYTES));
      } catch (error) {
        throw codeOf(error) === 'body_too_large' ? new NotSent('refused', error) : error;
      }
    },
    async send(thread, message) {
      const [, kind, id] = /^(user|group):(.+)$/.exec(thread) ?? [];
      if (!id) throw new NotSent('refused', 'A DingTalk thread is "user:STAFF_ID" or "group:CONVERSATION_ID".');
      // Plain text has no markup, and mentions nobody.
      const [msgKey, content] =
        'file' in message ? await upload(message.file) : ['sampleText', { content: message.text }];
      const [path, to] =
        kind === 'user'
          ? ['oToMessages/batchSend', { userIds: [id] }]
          : ['groupMessages/send', { openConversationId: id }];
      const answer = await robot<{
        processQueryKey: string;
        invalidStaffIdList?: string[];
        flowControlledStaffIdList?: string[];
      }>(path, { ...to, msgKey, msgParam: JSON.stringify(content) });
      if (answer.flowControlledStaffIdList?.length) throw new NotSent('busy', 'DingTalk limits messages to that user.');
      if (answer.invalidStaffIdList?.length) throw new NotSent('refused', 'DingTalk does not know that user.');
      return answer.processQueryKey;
    },
    async check() {
      await importOptional('dingtalk-stream', 'DingTalk', () => import('dingtalk-stream'));
      await accessToken();
      return "DingTalk takes the app's id and secret.";
    },
  };
}
