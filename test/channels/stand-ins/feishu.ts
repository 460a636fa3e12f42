// Feishu's long connection and message API, as @larksuiteoapi/node-sdk's source describes them.
import { randomUUID } from 'node:crypto';
import protobuf from 'protobufjs';
import { onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';
import { CSV, formOf, JPEG, listen } from './http.ts';

const Frame = protobuf
  .parse(
    `message Header { required string key = 1; required string value = 2; }
     message Frame {
       required uint32 seq = 1; required uint32 log = 2; required int32 service = 3; required int32 method = 4;
       repeated Header headers = 5; optional bytes payload = 8;
     }`,
  )
  .root.lookupType('Frame');

export async function feishuStandIn() {
  const [posts, uploads, answers, faults] = [[], [] as File[], [] as number[], [] as ('lost' | 'limit')[]];
  const { url, server } = await listen(async (request, body, response) => {
    const { pathname } = new URL(request.url!, url);
    if (pathname.includes('/resources/')) return void response.end(pathname.endsWith('csv') ? CSV : JPEG);
    if (pathname.endsWith('/bot/v3/info')) return { code: 0, bot: { open_id: 'ou_bot' } };
    const [, kind] = /\/im\/v1\/(file|image)s$/.exec(pathname) ?? [];
    // The SDK gives the part no file name.
    if (kind) uploads.push(new File([(await formOf(request, body)).get(kind)!], kind));
    if (kind) return { code: 0, data: { [`${kind}_key`]: `${kind}_${uploads.length}` } };
    const args = JSON.parse(body.toString());
    if (pathname.endsWith('/internal'))
      return args.app_secret === 'secret' ? { code: 0, tenant_access_token: 't', expire: 7200 } : { code: 10_014 };
    if (pathname.endsWith('/ws/endpoint')) {
      const ClientConfig = { PingInterval: 120, ReconnectCount: -1, ReconnectInterval: 120, ReconnectNonce: 30 };
      return { code: 0, data: { URL: `${url.replace('http', 'ws')}/?device_id=1&service_id=1`, ClientConfig } };
    }
    if (request.method === 'PATCH') {
      const card = posts.find(({ uuid, config }) => pathname.endsWith(`om_${uuid}`) && config.update_multi);
      Object.assign(card, JSON.parse(args.content));
      return { code: 0 };
    }
    const fault = faults.shift();
    if (fault === 'limit') {
      response.setHeader('x-ogw-ratelimit-reset', '1').statusCode = 400;
      return { code: 99_991_400 };
    }
    if (!posts.some(({ uuid }) => uuid && uuid === args.uuid)) posts.push({ ...args, ...JSON.parse(args.content) });
    return fault ? void response.destroy() : { code: 0, data: { message_id: `om_${args.uuid}` } };
  });
  const sockets = new WebSocketServer({ server });
  // The SDK misses a frame that comes with the handshake. By its first ping it listens.
  const listening = new Set();
  sockets.on('connection', (socket) =>
    socket.on('message', (data: Buffer) => {
      const { method, payload } = Frame.toObject(Frame.decode(data));
      listening.add(socket);
      if (method === 1) answers.push(JSON.parse(Buffer.from(payload).toString()).code);
    }),
  );
  onTestFinished(() => sockets.clients.forEach((socket) => socket.terminate()));

  function push(message_id: string, content: object, more = {}, from = 'ou_li') {
    const about = {
      message_id,
      chat_id: 'oc_1',
      chat_type: 'p2p',
      message_type: 'text',
      create_time: String(Date.now()),
    };
    send('im.message.receive_v1', {
      sender: { sender_type: 'user', sender_id: { open_id: from } },
      message: { ...about, content: JSON.stringify(content), ...more },
    });
  }

  function click(open_id: string, card, label: string) {
    const { value } = card.elements.at(-1).actions.find(({ text }) => text.content === label);
    const context = { open_chat_id: card.receive_id, open_message_id: `om_${card.uuid}` };
    send('card.action.trigger', { operator: { open_id }, action: { tag: 'button', value }, context });
  }

  function send(event_type: string, event: object) {
    const message_id = randomUUID();
    const payload = Buffer.from(JSON.stringify({ schema: '2.0', header: { event_id: message_id, event_type }, event }));
    const headers = Object.entries({ type: 'event', message_id, sum: '1', seq: '0' }).map(([key, value]) => ({
      key,
      value,
    }));
    for (const socket of sockets.clients)
      socket.send(Frame.encode({ seq: 1, log: 1, service: 1, method: 1, headers, payload }).finish());
  }
  const adapter = { use: 'feishu', appId: 'cli_0123456789abcdef', appSecret: 'secret', apiUrl: url } as const;
  return {
    adapter,
    posts,
    answers,
    faults,
    uploads,
    push,
    click,
    sockets: listening,
    texts: () => posts.map(({ text }) => text),
  };
}
