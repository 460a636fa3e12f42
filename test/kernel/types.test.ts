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

const PLUGINS = `import { createHarness, defineConfig, definePlugin, field } from 'longrein';
import { z } from 'zod';

const canned = definePlugin({
  name: 'canned',
  config: { tries: field.count.default(3) },
  taskKeys: { ticket: z.number().optional() },
  toolKinds: {
    canned: { schema: z.object({ text: z.string() }), build: ({ text }) => ({ effect: 'read', execute: () => text }) },
  },
  start: (_host, { config }) => ({ api: () => ({ tries: () => config.tries }) }),
});
const tools = [{ name: 'hours', description: 'Our opening hours.', canned: { text: '9 to 5' } }];
const harness = await createHarness(defineConfig({ plugins: [canned, './other.ts'], tries: 2, tools }));
const ticket: number = harness.as({ id: 'ana' }).tries();
await harness.execute({ input: 'Hello.', user: { id: 'ana' }, ticket });
// @ts-expect-error
await createHarness({ plugins: [canned], tries: 'two' });
// @ts-expect-error
await createHarness({ tries: 2 });
// @ts-expect-error
harness.trys();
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

const NAMES = `import { type AgentConfig, type Config, createHarness, defineConfig, defineTool, defineWorkflow } from 'longrein';
import type { Flow, Harness, ToolName } from 'longrein';
import { z } from 'zod';

const about = { description: 'A.', effect: 'write', inputSchema: z.object({ id: z.string() }) } as const;
const pay = defineTool({ ...about, name: 'pay', aliases: ['settle'], execute: (args) => args.id });
const ship = defineTool({ ...about, name: 'ship', execute: (_args, call) => same<typeof call.harness, Harness>(true) });
const models = { main: 'openai/gpt-5-mini', spare: { provider: 'ollama', model: 'qwen3' } };
declare const anyName: string;

defineConfig({ models, tools: [pay], agents: { a: { model: ['main', 'spare'], tools: ['pay', 'settle', 'p*', 'tag:money', anyName] } } });
defineConfig({ models, tools: [pay], agents: { a: { model: anyName, tools: ({ user }) => [user.id] } } });
defineConfig({ models, tools: [pay], agents: { a: { model: 'main', tools: [ship, 'pay'] }, b: { model: 'main', tools: ['ship'] } } });
defineConfig({ models, tools: [pay, './tools.ts'], agents: { a: { model: 'main', tools: ['in_the_file'] } } });
defineConfig({ models, tools: [pay, { openapi: './api.yaml' }], agents: { a: { model: 'main', tools: ['listPets'] } } });
defineConfig({
  models,
  tools: [defineTool({ ...about, name: 'inline', execute: (args) => args.id }), { ...about, name: 'bare', execute: (_args, call) => call.runId }],
  agents: { a: { model: 'main', instructions: ({ user }) => user.id, tools: ['inline', 'bare'] } },
});
// @ts-expect-error
defineConfig({ models, agents: { a: { model: 'mian' } } });
// @ts-expect-error
await createHarness({ models, agents: { a: { model: ['main', 'sprae'], instructions: ({ user }) => user.id } } });
// @ts-expect-error
defineConfig({ models, tools: [pay, ship], agents: { a: { model: 'main', tools: ['pya'] } } });
// @ts-expect-error
defineConfig({ models, tools: [defineTool({ ...about, name: 'pay', execute: (args) => args.id })], agents: { a: { model: 'main', tools: ['pya'] } } });
// @ts-expect-error
defineConfig({ models, tools: [pay], agents: { a: { model: 'main', stages: { first: { tools: ['pya'] } } } } });
// @ts-expect-error
defineConfig({ tools: [{ name: 'get', description: 'A.', http: { url: 'https://example.com' }, timout: '1s' }] });

// @ts-expect-error
defineConfig({ models, tools: [{ name: 'get', description: 'A.', http: { url: 'https://example.com' } }], agents: { a: { model: 'main', tools: ['gte'] } } });

defineConfig({
  tools: [pay],
  // @ts-expect-error
  workflows: [{ name: 'w', run: (flow) => flow.tool('k', 'pya') }],
});

const apart = { models, tools: [pay], agents: { a: { model: 'main', tools: ['pay'] } } };
await createHarness(apart);
declare const [annotated, agent]: [Config, AgentConfig];
await createHarness(annotated);
await createHarness({ models, tools: [pay], agents: { agent } });
await createHarness(defineConfig(apart));
const defined = defineConfig({ models, tools: [pay], agents: { a: { model: 'main', tools: ['pay'] } } });
export const general: Config = defined;
await createHarness({ ...defined, store: ':memory:' });
await createHarness({
  models: { main: { provider: 'openai', model: 'gpt-5-mini', rateLimit: '5/minute', reads: ['pdf'] } },
  agents: { a: { model: ['main'], settings: { stop: ['END'] }, providerTools: { search: 'openai.web_search' } } },
  tiers: { rules: [{ agent: ['a'], model: ['main'] }] },
  kafka: { brokers: ['localhost:9092'] },
  neo4j: 'neo4j://localhost',
  embedder: 'local',
  memory: { rerank: 'local', lifetimes: { event: '30d' } },
  schedules: { daily: { cron: '0 9 * * *', overlap: 'queue', task: { agent: 'a', limits: { time: '1m' } } } },
  server: { rateLimit: '10/minute', cors: ['https://example.com'] },
} as const);

const tools = [pay, ship];
const order = defineWorkflow({
  name: 'order',
  async run(flow: Flow<ToolName<typeof tools>>, input: { id: string; note?: string }) {
    await flow.tool('a', 'pay', input);
    // @ts-expect-error
    await flow.tool('b', 'pya');
  },
});
const harness = await createHarness({
  tools,
  workflows: [
    order,
    {
      name: 'inline',
      async run(flow) {
        await flow.tool('a', 'ship');
        await flow.tool<number>('b', anyName);
        // @ts-expect-error
        await flow.tool('c', 'pya');
      },
    },
  ],
  agents: { rate: { model: 'main', instructions: ({ user }) => user.id, outputSchema: z.number() } },
});
const rated = await harness.execute({ agent: 'rate', input: 'Hi' });
same<typeof rated.output, number | undefined>(true);
await harness.execute({ workflow: 'order', input: { id: '1' } });
await harness.execute({ workflow: 'inline', input: 'anything' });
// @ts-expect-error
await harness.execute({ workflow: 'order', input: { idd: '1' } });
// @ts-expect-error
await harness.submit({ workflow: 'order', input: { id: '1', ntoe: '' } });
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
    'plugins.ts': PLUGINS,
    'names.ts': NAMES,
  });
  const checked = promisify(execFile)(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd: folder });
  expect(
    await checked.then(
      ({ stdout }) => stdout,
      (error) => error.stdout || error.message,
    ),
  ).toBe('');
}, 60_000);
