// WhatsApp's Cloud API, as the adapter's source describes it.
import { createHmac } from 'node:crypto';
import { createWhatsAppAdapter } from '@chat-adapter/whatsapp';
import { ConsoleLogger } from 'chat';
import { listen } from './http.ts';

const SECRET = 'app-secret';
let count = 0;

export function inbound(from: string, content: object, secret = SECRET) {
  const message = { from, id: `wamid.in${++count}`, timestamp: String(Math.floor(Date.now() / 1000)), ...content };
  const value = {
    metadata: { phone_number_id: '100' },
    contacts: [{ wa_id: from, profile: { name: 'Ana' } }],
    messages: [message],
  };
  const body = JSON.stringify({
    object: 'whatsapp_business_account',
    entry: [{ changes: [{ field: 'messages', value }] }],
  });
  const headers = { 'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}` };
  return { method: 'POST', headers, body };
}

export const text = (body: string) => ({ type: 'text', text: { body } });

export async function whatsAppStandIn() {
  const [posts, faults] = [[], [] as ('lost' | 'limit')[]];
  const { url } = await listen((_request, body, response) => {
    const fault = faults.shift();
    if (fault === 'limit') {
      response.statusCode = 400;
      return { error: { code: 130_429, message: 'Rate limit hit' } };
    }
    posts.push(JSON.parse(body.toString()));
    return fault ? void response.destroy() : { messages: [{ id: `wamid.out${posts.length}` }] };
  });
  const settings = {
    accessToken: 't',
    appSecret: SECRET,
    phoneNumberId: '100',
    verifyToken: 'v',
    apiUrl: url,
    logger: new ConsoleLogger('silent'),
  };
  return { posts, faults, adapter: createWhatsAppAdapter(settings), texts: () => posts.map((post) => post.text?.body) };
}
