// WhatsApp's Cloud API, as the adapter's source describes it.
import { createHmac } from 'node:crypto';
import { createWhatsAppAdapter } from '@chat-adapter/whatsapp';
import { ConsoleLogger } from 'chat';
import { CSV, fileTransportTo, formOf, JPEG, listen } from './http.ts';

const SECRET = 'app-secret';
let count = 0;

export function inbound(from: string, content: object, secret = SECRET) {
  const message = { from, id: `wamid.in${++count}`, timestamp: String(Math.floor(Date.now() / 1000)), ...content };
  return webhook({ contacts: [{ wa_id: from, profile: { name: 'Ana' } }], messages: [message] }, secret);
}

export function webhook(content: object, secret = SECRET) {
  const value = { metadata: { phone_number_id: '100' }, ...content };
  const body = JSON.stringify({
    object: 'whatsapp_business_account',
    entry: [{ changes: [{ field: 'messages', value }] }],
  });
  const headers = { 'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}` };
  return { method: 'POST', headers, body };
}

export const text = (body: string) => ({ type: 'text', text: { body } });

/** A press on a card's first button. */
export const approval = ({ interactive }) => ({
  type: 'interactive',
  interactive: { type: 'button_reply', button_reply: interactive.action.buttons[0].reply },
});

export async function whatsAppStandIn({ tls = false } = {}) {
  const [posts, uploads, faults] = [[], [] as File[], [] as ('lost' | 'limit')[]];
  const { url } = await listen(
    async (request, body, response) => {
      const last = request.url!.split('/').at(-1);
      if (request.headers.authorization !== 'Bearer t') {
        response.statusCode = 401;
        return { error: { code: 190, message: 'Invalid OAuth access token' } };
      }
      if (request.url!.startsWith('/files/')) return void response.end(last === 'csv' ? CSV : JPEG);
      if (request.method === 'GET')
        return last === '100' ? { display_phone_number: '+1 555 0100' } : { url: `${url}/files/${last}` };
      if (last === 'media') return { id: `media${uploads.push((await formOf(request, body)).get('file') as File)}` };
      const fault = faults.shift();
      if (fault === 'limit') {
        response.statusCode = 400;
        return { error: { code: 130_429, message: 'Rate limit hit' } };
      }
      posts.push(JSON.parse(body.toString()));
      return fault ? void response.destroy() : { messages: [{ id: `wamid.out${posts.length}` }] };
    },
    { tls },
  );
  const settings = {
    accessToken: 't',
    appSecret: SECRET,
    phoneNumberId: '100',
    verifyToken: 'v',
    apiUrl: url,
    logger: new ConsoleLogger('silent'),
  };
  const adapter = createWhatsAppAdapter(settings);
  const download = adapter.downloadMedia.bind(adapter);
  adapter.downloadMedia = (id) => download(id, fileTransportTo(url));
  return { posts, uploads, faults, settings, adapter, texts: () => posts.map((post) => post.text?.body) };
}
