// A shop whose scripted model does whatever plan.json says, and whose tools write each effect to a file.
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { defineTool } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';

export function shop(folder: string) {
  const tool = (name, effect, more = {}) =>
    defineTool({
      name,
      description: name,
      effect,
      inputSchema: z.object({
        order: z.string().optional(),
        customer: z.string().optional(),
        text: z.string().optional(),
      }),
      execute(args) {
        appendFileSync(join(folder, 'effects.jsonl'), `${JSON.stringify({ name, ...args })}\n`);
        return 'done';
      },
      ...more,
    });
  const own = { bind: { customer: 'user.id' }, permissions: ['orders:own'] };
  const statement = async (_, call) =>
    (await call.artifacts.put({ name: 'statement.txt', mediaType: 'text/plain', data: `Statement of ${call.user.id}` }))
      .id;

  const model = scriptedModel(({ messages }) => {
    appendFileSync(join(folder, 'seen.jsonl'), `${JSON.stringify(messages)}\n`);
    const turn = messages.slice(messages.findLastIndex(({ role, note }) => role === 'user' && !note));
    const calls = JSON.parse(readFileSync(join(folder, 'plan.json'), 'utf8'))[
      turn.filter(({ role }) => role === 'assistant').length
    ];
    return calls ? { calls: calls.map(([name, args]) => ({ name, args })) } : 'Done.';
  });
  return {
    store: join(folder, 'store.db'),
    models: { model },
    roles: { customer: ['orders:own'], staff: ['waits:decide'] },
    limits: { toolCalls: 12 },
    // A hostile model would insist and its user would confirm, so these tests show what holds without tracing.
    provenance: { fromOutside: false, fromNowhere: false, tooEarly: false },
    tools: [
      tool('cancel_order', 'write', own),
      tool('refund', 'write', { ...own, approval: true }),
      tool('save_note', 'write', own),
      tool('statement', 'read', { execute: statement }),
      tool('export_customers', 'read', { permissions: ['customers:export'] }),
      tool('wipe', 'write'),
    ],
    agents: {
      support: {
        model: 'model',
        instructions: 'Help.',
        code: true,
        tools: ['cancel_order', 'refund', 'save_note', 'statement', 'export_customers'],
      },
    },
  };
}
