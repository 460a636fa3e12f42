// DingTalk's stream gateway, as dingtalk-stream's source describes it, and its robot API.
import { onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';
import { CSV, formOf, JPEG, listen } from './http.ts';

export async function dingTalkStandIn() {
  const [posts, uploads, acknowledged] = [[], [] as File[], [] as string[]];
  /** The statuses of the next downloads. */
  const faults: number[] = [];
  const { url, server } = await listen(async (request, body, response) => {
    const { pathname } = new URL(request.url!, url);
    if (pathname.startsWith('/files/')) {
      response.statusCode = faults.shift() ?? 200;
      return void response.end(pathname.endsWith('csv') ? CSV : JPEG);
    }
    if (pathname === '/media/upload') {
      uploads.push((await formOf(request, body)).get('media') as File);
      return { errcode: 0, media_id: `@media${uploads.length}` };
    }
    const args = JSON.parse(body.toString());
    if (pathname.endsWith('/connections/open')) return { endpoint: url.replace('http', 'ws'), ticket: 't' };
    if (args.appSecret === 'secret') return { accessToken: 'token', expireIn: 7200 };
    if (request.headers['x-acs-dingtalk-access-token'] !== 'token') {
      response.statusCode = 400;
      return { code: 'InvalidAuthentication' };
    }
    if (pathname.endsWith('/download')) return { downloadUrl: `${url}/files/${args.downloadCode}` };
    return { processQueryKey: `key${posts.push({ ...args, ...JSON.parse(args.msgParam) })}` };
  });
  const sockets = new WebSocketServer({ server });
  sockets.on('connection', (socket) =>
    socket.on('message', (data: Buffer) => acknowledged.push(JSON.parse(data.toString()).headers.messageId)),
  );
  onTestFinished(() => sockets.clients.forEach((socket) => socket.terminate()));

  function push(msgId: string, content: object) {
    const from = { conversationType: '1', conversationId: 'c1', senderId: '$1', senderStaffId: 'li', senderNick: 'Li' };
    const data = JSON.stringify({ msgId, createAt: Date.now(), ...from, ...content });
    const headers = { topic: '/v1.0/im/bot/messages/get', messageId: msgId };
    for (const socket of sockets.clients) socket.send(JSON.stringify({ type: 'CALLBACK', headers, data }));
  }
  const adapter = { use: 'dingtalk', clientId: 'app', clientSecret: 'secret', apiUrl: url } as const;
  return {
    adapter,
    posts,
    uploads,
    faults,
    acknowledged,
    push,
    texts: () => posts.map(({ content }) => content),
    sockets: sockets.clients,
  };
}
