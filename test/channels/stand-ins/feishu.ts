// Feishu's long connection and message API, as @larksuiteoapi/node-sdk's source describes them.
import protobuf from 'protobufjs';
import { onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';
import { listen } from './http.ts';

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
  const [posts, answers, faults] = [[], [] as number[], [] as ('lost' | 'limit')[]];
  const { url, server } = await listen((request, body, response) => {
    const { pathname } = new URL(request.url!, url);
    if (pathname.includes('/resources/')) return void response.end('order,amount\nA-17,30\n');
    if (pathname.endsWith('/bot/v3/info')) return { code: 0, bot: { open_id: 'ou_bot' } };
    if (pathname.endsWith('/im/v1/files')) return { code: 0, data: { file_key: 'file_1' } };
    const args = JSON.parse(body.toString());
    if (pathname.endsWith('/internal'))
      return args.app_secret === 'secret' ? { code: 0, tenant_access_token: 't', expire: 7200 } : { code: 10_014 };
    if (pathname.endsWith('/ws/endpoint')) {
      const ClientConfig = { PingInterval: 120, ReconnectCount: -1, ReconnectInterval: 120, ReconnectNonce: 30 };
      return { code: 0, data: { URL: `${url.replace('http', 'ws')}/?device_id=1&service_id=1`, ClientConfig } };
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

  function push(message_id: string, content: object, more = {}) {
    const about = {
      message_id,
      chat_id: 'oc_1',
      chat_type: 'p2p',
      message_type: 'text',
      create_time: String(Date.now()),
    };
    const event = {
      sender: { sender_type: 'user', sender_id: { open_id: 'ou_li' } },
      message: { ...about, content: JSON.stringify(content), ...more },
    };
    const payload = Buffer.from(
      JSON.stringify({ schema: '2.0', header: { event_type: 'im.message.receive_v1' }, event }),
    );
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
    push,
    sockets: listening,
    texts: () => posts.map(({ text }) => text),
  };
}
