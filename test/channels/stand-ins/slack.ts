// Slack's Web API and Events API, as @slack/web-api and the adapter's source describe them.
import { createHmac } from 'node:crypto';
import { createSlackAdapter } from '@chat-adapter/slack';
import { ConsoleLogger } from 'chat';
import { CSV, fileTransportTo, formOf, JPEG, listen } from './http.ts';

const SECRET = 'signing-secret';

/** `lost` takes the post and drops the connection, and `dropped` drops it before. */
export type Fault = 429 | 503 | 'lost' | 'dropped' | 'refused' | undefined;

export const slackAdapter = (url: string) =>
  createSlackAdapter({
    botToken: 'xoxb-test',
    signingSecret: SECRET,
    apiUrl: `${url}/api/`,
    fileTransport: fileTransportTo(url),
    logger: new ConsoleLogger('silent'),
  });

let count = 0;
const nextTs = () => `${Math.floor(Date.now() / 1000)}.${String(++count).padStart(6, '0')}`;

export function signed(body: string, { secret = SECRET, ageS = 0, type = 'application/json' } = {}) {
  const timestamp = String(Math.floor(Date.now() / 1000) - ageS);
  const signature = `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`;
  const headers = { 'content-type': type, 'x-slack-request-timestamp': timestamp, 'x-slack-signature': signature };
  return { method: 'POST', headers, body };
}

/** A direct message, unless `more` says otherwise. */
export function event(user: string, text: string, more = {}) {
  const message = { type: 'message', channel: `D${user}`, channel_type: 'im', user, text, ts: nextTs(), ...more };
  return JSON.stringify({ type: 'event_callback', team_id: 'T1', event_id: `Ev${count}`, event: message });
}

export function click(user: string, card, label: string) {
  const button = card.blocks.at(-1).elements.find(({ text }) => text.text === label);
  const payload = {
    type: 'block_actions',
    user: { id: user },
    trigger_id: nextTs(),
    channel: { id: card.channel },
    message: { ts: card.ts },
    actions: [button],
  };
  const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
  return signed(body, { type: 'application/x-www-form-urlencoded' });
}

export async function slackStandIn({ tls = false } = {}) {
  const slack = { posts: [], uploads: [] as File[], shared: [], fault: (): Fault => undefined };
  const { url } = await listen(
    (request, body, response) => {
      if (request.url === '/upload')
        return formOf(request, body).then((form) => slack.uploads.push(form.get('body') as File));
      if (request.url!.startsWith('/files/')) {
        // Without the token, Slack answers with its sign-in page.
        if (request.headers.authorization !== 'Bearer xoxb-test')
          return void response.setHeader('content-type', 'text/html').end();
        return void response.end(request.url!.endsWith('.csv') ? CSV : JPEG);
      }
      const args = Object.fromEntries(new URLSearchParams(body.toString()));
      const content = { ...args, blocks: args.blocks && JSON.parse(args.blocks) };
      const inChannel = () => slack.posts.filter(({ channel }) => channel === args.channel);
      switch (request.url!.replace('/api/', '')) {
        case 'auth.test':
          return { ok: true, user_id: 'UBOT', bot_id: 'BBOT', user: 'helper' };
        case 'users.info':
          return { ok: true, user: { id: args.user, name: args.user, profile: {} } };
        case 'chat.postMessage': {
          const fault = slack.fault();
          if (typeof fault === 'number') return void response.writeHead(fault, { 'retry-after': '1' }).end();
          if (fault === 'refused') return { ok: false, error: 'is_archived' };
          const ts = nextTs();
          if (fault !== 'dropped') slack.posts.push({ ...content, ts, user: 'UBOT', bot_id: 'BBOT' });
          return fault ? void response.destroy() : { ok: true, ts };
        }
        case 'chat.update':
          Object.assign(
            inChannel().find(({ ts }) => ts === args.ts),
            content,
          );
          return { ok: true, ts: args.ts };
        case 'conversations.history':
          return {
            ok: true,
            messages: inChannel()
              .filter((post) => !post.thread_ts)
              .toReversed(),
          };
        case 'conversations.replies':
          return { ok: true, messages: inChannel().filter((post) => post.thread_ts === args.ts) };
        case 'files.getUploadURLExternal':
          return { ok: true, upload_url: `${url}/upload`, file_id: 'F1' };
        case 'files.completeUploadExternal':
          slack.shared.push({ channel: args.channel_id, name: JSON.parse(args.files)[0].title });
          return { ok: true, files: [{ id: 'F1' }] };
        default:
          return { ok: false, error: 'unknown_method' };
      }
    },
    { tls },
  );
  return Object.assign(slack, { url, texts: () => slack.posts.map(({ text }) => text) });
}
