// The project whose stores are kept in this folder. A released format's store depends on these names, so only add to it.
import * as z from 'zod';
import { defineTool, defineWorkflow } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';

export const KEY = Buffer.alloc(32, 'stored').toString('base64');
export const ANN = { id: 'ann', tenant: 'acme' };
export const BOB = { id: 'bob', tenant: 'acme' };
export const INVOICE = 'item,total\nlamp,40\n';

/** A task's input names the tool that the scripted model calls. `written` hears of each write. */
export function shop(written: (what: string) => unknown, more = {}) {
  const tool = (name: string, fields = {}) =>
    defineTool({
      name,
      description: name,
      inputSchema: z.object({}),
      effect: 'write',
      execute: async () => (await written(name), 'done'),
      ...fields,
    });
  const model = scriptedModel(({ messages }) => {
    const last = messages.findLast((message) => message.role === 'tool' || (message.role === 'user' && !message.note));
    const name = last.role === 'user' && /\b(invoice|refund|charge|mail)\b/.exec(last.content)?.[0];
    return name ? { calls: [{ name }] } : 'Finished.';
  });
  const order = defineWorkflow({
    name: 'order',
    async run(flow) {
      await flow.step('reserve', () => void written('reserve'), { compensate: () => void written('release') });
      await flow.sleep('pack', '1h');
      await flow.step('ship', () => void written('ship'));
      return 'Shipped.';
    },
  });
  const tools = [
    tool('invoice', { execute: (_, call) => call.artifacts.put({ name: 'invoice.csv', data: INVOICE }) }),
    tool('refund', { approval: true }),
    tool('mail', { approval: { background: true } }),
    tool('charge'),
  ];
  const agents = { clerk: { model: 'model', instructions: 'Help.', tools: ['*'] } };
  return { key: KEY, models: { model }, tools, agents, workflows: [order], ...more };
}
