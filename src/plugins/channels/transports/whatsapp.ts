// What the WhatsApp adapter of the `chat` package leaves to its caller.
import type { Adapter } from 'chat';
import { type Addressee, type Incoming, NotSent } from '../transport.ts';
import { other, type Platform } from './platform.ts';

type Titled = { title: string };
type Inbound = {
  id: string;
  type: string;
  timestamp: string;
  from?: string;
  from_user_id?: string;
  text?: { body: string };
  button?: { text: string };
  interactive?: { button_reply?: Titled; list_reply?: Titled };
};
type Status = {
  status: string;
  recipient_id?: string;
  recipient_user_id?: string;
  errors?: { code: number; title: string }[];
};
type Change = {
  field: string;
  value: { metadata: { phone_number_id: string }; messages?: Inbound[]; statuses?: Status[] };
};
type Parts = {
  graphApiUrl: string;
  phoneNumberId: string;
  accessToken: string;
  graphFetchJson(url: string, init: RequestInit, label: string): Promise<{ display_phone_number: string }>;
};

/** Meta's codes for a rate limit, which come with the status 400 too. */
const RATE_LIMITS = new Set([4, 80_007, 130_429, 131_056]);
/** Nobody expects an answer to a thumbs-up, or to the news that they have a new number. */
const NO_MESSAGES = new Set(['reaction', 'system', 'request_welcome']);

const addressee = (adapter: Adapter, { metadata }: Change['value'], id: string): Addressee => ({
  thread: adapter.encodeThreadId({ phoneNumberId: metadata.phone_number_id, userWaId: id }),
  sender: { id },
});

function toIncoming(to: Addressee, { id, timestamp, text, button, interactive }: Inbound): Incoming {
  const words = text?.body ?? button?.text ?? (interactive?.button_reply ?? interactive?.list_reply)?.title;
  return { ...to, id, sentAtMs: Number(timestamp) * 1000, text: words ?? '', files: [], isUnsupported: !words };
}

export const whatsapp: Platform = {
  longestText: 4000,
  longestCard: 1000,
  // It has neither mentions nor links behind other words.
  escape: (text) => text,
  classify: (error) =>
    RATE_LIMITS.has((error as { errorCode?: number }).errorCode ?? 0)
      ? new NotSent('busy', error)
      : other.classify(error),
  adjust(message, raw) {
    const { type } = (raw as { message: Inbound }).message;
    // The adapter gives a place as text, and again as a file that cannot be fetched.
    if (type === 'location') return { ...message, files: [] };
    return type === 'sticker' ? { ...message, isUnsupported: true } : message;
  },
  async readRest(adapter, body, sink) {
    const { entry } = JSON.parse(body) as { entry: { changes: Change[] }[] };
    for (const { field, value } of entry.flatMap(({ changes }) => changes)) {
      if (field !== 'messages') continue;
      for (const inbound of value.messages ?? []) {
        const from = inbound.from ?? inbound.from_user_id;
        if (from && !NO_MESSAGES.has(inbound.type))
          await sink.receive(toIncoming(addressee(adapter, value, from), inbound));
      }
      // WhatsApp accepts a reply that comes over 24 hours after the customer's last message, and fails it only here.
      for (const { status, recipient_user_id = '', recipient_id = recipient_user_id, errors = [] } of value.statuses ??
        [])
        if (status === 'failed')
          sink.undelivered(
            addressee(adapter, value, recipient_id),
            errors.map(({ code, title }) => `${code} ${title}`).join(', '),
          );
    }
  },
  async check(adapter) {
    const parts = adapter as unknown as Parts;
    const init = { headers: { authorization: `Bearer ${parts.accessToken}` } };
    const number = await parts.graphFetchJson(`${parts.graphApiUrl}/${parts.phoneNumberId}`, init, 'WhatsApp');
    return `WhatsApp takes the token for ${number.display_phone_number}.`;
  },
};
