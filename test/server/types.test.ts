import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';
import { ROOT } from '../support/needs.ts';

const ROUTES = `import { z } from 'zod';
import { json, route, routeWith } from './node_modules/longrein/dist/kernel/plugin/route.js';

const order = { method: 'GET', path: '/orders/:id', summary: 'An order.', params: { id: z.string() } } as const;
const response = z.object({ id: z.string(), state: z.enum(['open', 'paid']) });

route({ ...order, response, handle: ({ params }) => ({ id: params.id, state: 'open' }) });
route({ ...order, response, handle: async () => json({ id: 'a', state: 'paid' as const }, { status: 202 }) });
routeWith<{ orders: { drop(id: string): Promise<void> } }>()({ ...order, handle: (it) => it.harness.orders.drop('a') });
// @ts-expect-error
route({ ...order, response, handle: () => 42 });
// @ts-expect-error
route({ ...order, response, handle: async () => ({ id: 'a', state: 'lost' }) });
// @ts-expect-error
route({ ...order, response, handle: () => json(42) });
// @ts-expect-error
route({ ...order, response, handle() {} });
// @ts-expect-error
route({ ...order, handle: () => 42 });
// @ts-expect-error
route({ ...order, handle: (it) => it.harness.orders.drop('a') });
`;

const CLIENT = `import { createClient, type Run, type Wait } from 'longrein/client';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<A>(): <B>(value: B, ...proof: Same<A, B> extends true ? [] : [never]) => void;

const client = createClient({ url: '/' });
is<Run[]>()(await client.runs.list());
is<Run>()(await client.decide('wait_1', { action: 'approve' }));
is<Wait[]>()(await client.waits.list({ kind: 'approval', decidable: true }));
is<Blob>()(await client.artifacts.get('file_1'));
is<string>()((await client.prompts.get('greeting', { version: 2 })).text);
is<number>()((await client.tools.search('refund', { limit: 3 }, { signal: AbortSignal.abort() }))[0].score);
await client.prompts.publish('greeting', 'Hello', { canary: '5%' });
await client.stateAt('run_1', 2);
// @ts-expect-error
await client.runs.list({ status: 'lost' });
// @ts-expect-error
await client.feedback.give('run_1');
// @ts-expect-error
await client.runs.lsit();
`;

test("a handler's answer and a client's call are checked against the route", { timeout: 60_000 }, async () => {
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
    'routes.ts': ROUTES,
    'client.ts': CLIENT,
  });
  const checked = await promisify(execFile)(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd: folder }).then(
    ({ stdout }) => stdout,
    (error) => error.stdout || error.message,
  );
  expect(checked).toBe('');
});
