import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';
import { ROOT } from '../support/needs.ts';

const FIRST_PROGRAM = `import { createHarness, defineTool } from 'longrein';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund_order',
  description: 'Refund one order of the signed-in customer.',
  inputSchema: z.object({ orderId: z.string(), customerId: z.string() }),
  effect: 'write',                   // never repeated blindly, even after a crash
  bind: { customerId: 'user.id' },   // hidden from the model, filled from the caller's identity
  permissions: ['orders:refund'],
  approval: true,
  execute: (args, call) => shop.refund(args, { key: call.idempotencyKey }),
});

const harness = await createHarness({
  models: { main: 'openai/gpt-5-mini' },
  roles: { customer: ['orders:refund'], staff: ['waits:decide'] },
  tools: [refund],
  agents: { support: { model: 'main', instructions: 'Help with orders.', tools: ['refund_order'] } },
});

let run = await harness.execute({ input: 'Refund order 17', user: { id: 'u1', roles: ['customer'] } });
if (run.status === 'waiting') {
  run = await harness.decide(run.waits[0].id, { action: 'approve', user: { id: 's9', roles: ['staff'] } });
}
await harness.close();
`;

const GLOBALS = `declare const shop: { refund(args: { orderId: string; customerId: string }, options: { key: string }): Promise<void> };
/** True only for the very same type, so that neither \`any\` nor \`unknown\` passes. */
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function same<A, B>(proof: Same<A, B>): void;
`;

const TOOLS = `import { defineTool } from 'longrein';
import { z } from 'zod';

const about = { name: 'a', description: 'A.', effect: 'read' } as const;

defineTool({
  ...about,
  inputSchema: z.object({ id: z.string(), count: z.number().default(1) }),
  approval: { when: (args) => args.count > 1 },
  execute: (args) => same<typeof args, { id: string; count: number }>(true),
  reconcile: (args) => ({ happened: true, result: args.id }),
});
defineTool({
  ...about,
  inputSchema: {
    type: 'object',
    properties: { city: { type: 'string' }, unit: { enum: ['C', 'F'] }, days: { type: 'array', items: { type: 'integer' } } },
    required: ['city'],
  },
  execute: (args) => same<typeof args, { city: string; unit?: 'C' | 'F'; days?: number[] }>(true),
});
// @ts-expect-error
defineTool({ ...about, inputSchema: z.object({ id: z.string() }), execute: (args) => args.other });
// @ts-expect-error
defineTool({ name: 'a', description: 'No effect.', inputSchema: z.object({}), execute: () => 1 });
`;

const RUNS = `import { createHarness, defineWorkflow, type Harness, type Task } from 'longrein';
import { scriptedModel } from 'longrein/testing';
import { z } from 'zod';

const settle = defineWorkflow({
  name: 'settle',
  run: async (flow, input: { id: string }) => ({ id: input.id, at: await flow.step('now', () => new Date()) }),
});
const harness = await createHarness({
  models: { main: scriptedModel(['Hello.']) },
  agents: {
    talk: { model: 'main', instructions: ({ user }) => user.id },
    rate: { model: 'main', instructions: 'Rate.', outputSchema: z.object({ stars: z.number() }) },
  },
  workflows: [settle, { name: 'nap', steps: [{ key: 'nap', sleep: '1h' }] }],
  hooks: { onToolCall: ({ run, tool }) => (run.user.id === tool ? { refuse: 'No.' } : undefined) },
});

const settled = await harness.execute({ workflow: 'settle', input: { id: '1' } });
same<typeof settled.output, { id: string; at: string } | undefined>(true);
const napped = await harness.submit({ workflow: 'nap', input: {}, delay: '1h' });
same<typeof napped.output, unknown>(true);
const talked = await harness.as({ id: 'u1' }).stream({ agent: 'talk', input: 'Hi' }).result;
same<typeof talked.output, unknown>(true);
const rated = await harness.execute({ agent: 'rate', input: 'Good.' });
same<typeof rated.output, { stars: number } | undefined>(true);

// @ts-expect-error
await harness.execute({ agent: 'tlak', input: 'Hi' });
// @ts-expect-error
await harness.execute({ workflow: 'setle', input: {} });
// @ts-expect-error
await harness.execute({ agent: 'talk', input: 'Hi', sesion: 's' });
// @ts-expect-error
await harness.decide('wait_1', { action: 'resolve', operator: true });
// @ts-expect-error
await createHarness({ modles: {} });

const only = await createHarness({ agents: { rate: { model: 'm', instructions: '', outputSchema: z.array(z.string()) } } });
const words = await only.execute({ input: 'Hi' });
same<typeof words.output, string[] | undefined>(true);

const fromFiles = [await createHarness('longrein.yaml'), await createHarness({ workflows: ['./workflows.ts', settle] })] as const;
declare const task: Task;
await fromFiles[0].execute(task);
await fromFiles[1].execute({ workflow: 'in-the-file', input: {} });
const stillTyped = await fromFiles[1].execute({ workflow: 'settle', input: { id: '1' } });
same<typeof stillTyped.output, typeof settled.output>(true);

export const anyHarness: Harness = harness;
`;

test("users' programs get their types from the built package, and their mistakes are errors", async () => {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: 'nodenext',
    target: 'es2024',
    types: ['node'],
    typeRoots: [join(ROOT, 'node_modules/@types')],
  };
  const { folder } = project({
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'globals.d.ts': GLOBALS,
    'first.ts': FIRST_PROGRAM,
    'tools.ts': TOOLS,
    'runs.ts': RUNS,
  });
  const checked = promisify(execFile)(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd: folder });
  expect(
    await checked.then(
      ({ stdout }) => stdout,
      (error) => error.stdout || error.message,
    ),
  ).toBe('');
}, 60_000);
