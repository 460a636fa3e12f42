// Runs the manual's tools, plug-ins and clients, each inside the small program that its page leaves to the reader.
import { expect, test } from 'vitest';
import { describeWithPython, PYTHON } from '../python/environment.ts';
import { project } from '../support/cli.ts';
import { exampleWith } from './pages.ts';

const GIVEN = `
  import { createHarness } from 'longrein';
  import { scriptedModel } from 'longrein/testing';
  const user = { id: 'ann', roles: ['customer'] };
  const open = (script, config, tools = []) => createHarness({
    store: ':memory:',
    models: { main: scriptedModel(script) },
    roles: { customer: ['orders:refund'] },
    agents: { support: { model: 'main', instructions: 'Help.', tools } },
    ...config,
  });
  /** Its model makes one call, and then repeats the result. */
  const calling = (name, args, tool) =>
    open([{ calls: [{ name, args }] }, ({ messages }) => messages.at(-1).content], { tools: [tool] }, [name]);
`;

async function printedBy(main: string, files = {}) {
  const { startNode } = project({ ...files, 'main.ts': `${GIVEN}\n${main}\nawait harness.close();` });
  const { code, stdout, stderr } = await startNode(['main.ts']).ended;
  expect(code, stderr).toBe(0);
  return stdout.trim();
}

test('the refund tool settles a lost reply with its `reconcile`', async () => {
  const main = `
    const paid = new Map();
    const shop = {
      owns: ({ customerId }) => customerId === 'ann',
      refund(args, { key }) { paid.set(key, args); throw new Error('The reply was lost.'); },
      findRefund: (key) => paid.get(key),
    };
    ${exampleWith('shop.findRefund')}
    const harness = await calling('refund_order', { orderId: '17' }, refund);
    console.log((await harness.execute({ user, input: 'Refund order 17' })).text, paid.size);`;
  expect(await printedBy(main)).toMatch(/"orderId":"17","customerId":"ann".* 1$/s);
});

test('the long tool waits for its callback', async () => {
  const [tool, callback] = exampleWith("name: 'export_ledger'").split('// In any process');
  const main = `
    let token;
    const jobs = { start: ({ replyWith }) => (token = replyWith) };
    ${tool}
    const harness = await calling('export_ledger', {}, exportLedger);
    const { id, status } = await harness.execute({ input: 'Export it.' });
    //${callback}
    console.log(status, (await harness.resume(id)).text);`;
  expect(await printedBy(main)).toBe('waiting {"rows":1200}');
});

test('the short plug-in adds to the instructions', async () => {
  const main = `
    import config from './config.ts';
    const harness = await open([({ instructions }) => instructions], config);
    console.log((await harness.execute({ input: 'Hello' })).text);`;
  expect(await printedBy(main, { 'config.ts': exampleWith("name: 'house-style'") })).toMatch(/Use British spelling/);
});

test('an agent answers from a folder of documents, and cites it', async () => {
  const main = `
    import { testHarness } from 'longrein/testing';
    const harness = await testHarness('longrein.yaml', { models: { main: scriptedModel(['It is 250 euros [S1].']) } });
    ${exampleWith('burst pipes')}
    console.log(JSON.stringify(run.sources));`;
  const files = {
    'longrein.yaml': exampleWith('knowledge: ./handbook', 'yaml'),
    'handbook/terms.md': '# Water damage\n\nThe excess for burst pipes is 250 euros.',
  };
  expect(JSON.parse(await printedBy(main, files))).toMatchObject([
    { mark: 'S1', title: 'Water damage', file: 'handbook/terms.md' },
  ]);
});

test("the drill's setup finds nothing wrong with the refund tool", { timeout: 240_000 }, async () => {
  const config = `
    models: { main: ./model.ts }
    tools: [./tools.ts]
    roles: { customer: [orders:refund] }
    agents: { support: { model: main, instructions: Help., tools: [refund_order] } }`;
  const { cli } = project({
    'longrein.yaml': config,
    'longrein.test.yaml': config,
    'drill.ts': exampleWith('// drill.ts', 'js'),
    'tools.ts': `import { shop } from './test-shop.ts';\n${exampleWith('shop.findRefund')}`,
    'model.ts': `
      import { scriptedModel } from 'longrein/testing';
      export default scriptedModel([{ calls: [{ name: 'refund_order', args: { orderId: '17' } }] }, 'Refunded.']);`,
    'test-shop.ts': `
      const paid = new Map();
      export const testShop = { refunds: () => paid.size, clear: () => paid.clear() };
      export const shop = {
        owns: () => true,
        refund: (args, { key }) => paid.set(key, args).get(key),
        findRefund: (key) => paid.get(key),
      };`,
  });
  const asked = await cli(['run', '--user', 'ann', '--role', 'customer', '--json', 'Refund order 17']);
  const { code, stdout, stderr } = await cli(['drill', JSON.parse(asked.stdout).id, '--setup', 'drill.ts']);
  expect(code, stdout + stderr).toBe(0);
});

const SERVED = `
  import { once } from 'node:events';
  import { createServer } from 'node:http';
  const harness = await open(() => 'Done.');
  const server = createServer(harness.handler().node).listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  const [url, token] = ['http://127.0.0.1:' + server.address().port, await harness.token(user)];
`;

test('the typed client streams an answer and rates another', async () => {
  const code = exampleWith('client.feedback.give').replace("'http://localhost:7340'", 'url');
  expect(await printedBy(`${SERVED}\nconst show = console.log;\n${code}`)).toBe('Done.');
});

describeWithPython('In Python,', () => {
  test('the client streams an answer', async () => {
    const main = `${SERVED}
      import { execFile } from 'node:child_process';
      import { promisify } from 'node:util';
      console.log((await promisify(execFile)(${JSON.stringify(PYTHON)}, ['ask.py', url, token])).stdout);`;
    const ask = `import sys\nurl, token = sys.argv[1:]\n${exampleWith('longrein.client', 'python')}`;
    expect(await printedBy(main, { 'ask.py': ask })).toBe('Done.');
  });

  test('the tool refunds for the signed-in customer', async () => {
    const main = `
      const tool = { python: { path: './tools/tools.py', interpreter: ${JSON.stringify(PYTHON)} }, sandbox: false };
      const harness = await calling('refund', { order: '17', amount: '12.50' }, tool);
      console.log((await harness.execute({ user, input: 'Refund 12.50 of order 17' })).text);`;
    const files = {
      'tools/tools.py': exampleWith('@tool', 'python'),
      'tools/bank.py': 'def refund(customer, order, amount, key):\n    return f"{customer} {order} {amount}"\n',
    };
    expect(await printedBy(main, files)).toBe('ann 17 12.50');
  });
});
