// Where messages and files go: to the robots that the environment names, or else to a stand-in that prints them.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer, json } from 'node:stream/consumers';
import { LongreinError } from 'longrein';

/** A custom robot can mention people, and only an app's robot can send files. */
export type Robot = { webhook: string; secret?: string; people: { owner: string } };
type App = { group: string; adapter: { use: 'dingtalk'; clientId: string; clientSecret: string; apiUrl?: string } };

const NOBODYS_MOBILE = '10000000000';

async function answer(request: IncomingMessage): Promise<object> {
  if (request.url === '/v1.0/oauth2/accessToken') return { accessToken: 'stand-in', expireIn: 7200 };
  if (request.url?.startsWith('/media/upload')) {
    const headers = { 'content-type': request.headers['content-type'] ?? '' };
    const form = await new Response(new Uint8Array(await buffer(request)), { headers }).formData();
    const { name, size } = form.get('media') as File;
    console.log(`  The stand-in for DingTalk got a file of ${size} bytes: ${name}`);
    return { errcode: 0, media_id: `@${name}` };
  }
  console.log(`  The stand-in for DingTalk got: ${JSON.stringify(await json(request))}`);
  return request.url === '/robot/send' ? { errcode: 0, errmsg: 'ok' } : { processQueryKey: crypto.randomUUID() };
}

async function startStandIn(): Promise<string> {
  const server = createServer((request, response) => {
    answer(request)
      .then((body) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body)))
      .catch(() => response.writeHead(400).end());
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function findApp(): App | undefined {
  const { DINGTALK_CLIENT_ID: clientId, DINGTALK_CLIENT_SECRET: clientSecret, DINGTALK_GROUP: group } = process.env;
  if (!clientId) return undefined;
  if (clientSecret && group) return { group, adapter: { use: 'dingtalk', clientId, clientSecret } };
  throw new LongreinError(
    'no_app',
    'DINGTALK_CLIENT_ID is set alone.',
    'Set DINGTALK_CLIENT_SECRET and DINGTALK_GROUP.',
  );
}

export async function findDingTalk(): Promise<{ robot: Robot; app?: App }> {
  const { DINGTALK_WEBHOOK: webhook, DINGTALK_SECRET: secret, DINGTALK_OWNER: owner } = process.env;
  if (!webhook) {
    const apiUrl = await startStandIn();
    const adapter = { use: 'dingtalk', clientId: 'stand-in', clientSecret: 'stand-in', apiUrl } as const;
    const robot = { webhook: `${apiUrl}/robot/send`, people: { owner: owner || NOBODYS_MOBILE } };
    return { robot, app: findApp() ?? { group: 'sales', adapter } };
  }
  if (owner) return { robot: { webhook, secret, people: { owner } }, app: findApp() };
  throw new LongreinError('no_owner', 'DINGTALK_OWNER is not set.', 'Set it to the mobile number of whom to mention.');
}
