// Stands in for a language model until you have an API key. Then name a real one in the config, and delete this file.
import { scriptedModel } from 'longrein/testing';

const say = (text: string) => `[scripted model] ${text}`;

export default scriptedModel(({ messages }) => {
  const last = messages.at(-1);
  if (last?.role === 'tool') return say(`${last.name} says: ${last.content}`);
  if (last?.role === 'user' && last.note) return say(`I was told: ${last.content}`);
  const text = last?.content ?? '';
  const orderId = /\d+/.exec(text)?.[0];
  if (!orderId) return say('I am a script, and I only know "Where is order 17?" and "Refund order 17".');
  return { calls: [{ name: /refund/i.test(text) ? 'refund_order' : 'get_order', args: { orderId } }] };
});
