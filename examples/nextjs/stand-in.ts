// A scripted model, so that the example runs with no API key.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Model } from 'longrein';

const WORD_MS = 100;
const usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0 };
const HELP =
  'I am a scripted model, and I talk slowly so that you can press Stop, or reload the page in the middle of this ' +
  'answer and see it go on. To try an approval, ask me to refund order 17. That is all I know.';

export const standIn: Model = {
  async generate({ messages }, { onDelta, signal }) {
    const last = messages.at(-1);
    const orderId = last?.role === 'user' && /refund\D*(\d+)/i.exec(last.content)?.[1];
    if (orderId) return { text: '', calls: [{ name: 'refund_order', arguments: JSON.stringify({ orderId }) }], usage };

    const text =
      last?.role !== 'tool' ? HELP : last.isError ? 'Nothing was refunded.' : 'The refund is **on its way**.';
    for (const word of text.split(/(?<= )/)) {
      onDelta({ type: 'text.delta', text: word });
      await sleep(WORD_MS, undefined, { signal });
    }
    return { text, calls: [], usage };
  },
};
