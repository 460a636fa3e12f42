// Real `serve` and `worker` processes that follow a folder. The model is scripted.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { findProgram } from '../../src/sandbox/view.ts';
import { project } from '../support/cli.ts';
import { describeWith } from '../support/needs.ts';
import { TEST_KEY } from '../support/stores.ts';

const PATIENT = { timeout: 30_000, interval: 50 };

const config = ({ customer = ['refund'], store = '', more = '' } = {}) => `
  import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { scriptedModel } from 'longrein/testing';
  import { greeting } from './words.ts';
  const model = scriptedModel(async ({ messages }) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return content;
    if (content === 'slow pay') for (writeFileSync('thinking', ''); !existsSync('go'); ) await sleep(20);
    return content === 'hello' ? greeting : { calls: [{ name: content.replace('slow ', '') }] };
  });
  const tool = (name, more) => ({
    name, description: name, inputSchema: { type: 'object' }, effect: 'write', permissions: ['refund'],
    execute: () => (appendFileSync('ledger', name + '\\n'), 'Done.'), ...more,
  });
  export default {
    store: ${store ? JSON.stringify(store) : "process.cwd() + '/store.db'"}, key: '${TEST_KEY}', reload: '100ms',
    models: { model }, tools: [tool('refund', { approval: { self: true } }), tool('pay'), 'tools'],
    roles: { customer: ${JSON.stringify(customer)}, staff: ['waits:*', 'runs:*', 'tools:*'] },
    agents: { main: { model: 'model', instructions: 'Help.', tools: ['*'] } }, ${more}
  };`;
const words = (greeting: string) => `export const greeting = '${greeting}';`;
const declared = (name: string) =>
  `{ name: ${name}, description: Looks., input_schema: { type: object }, http: { method: GET, url: "https://shop.example/" } }`;
const FILES = { 'longrein.config.ts': config(), 'words.ts': words('One.'), 'tools/look.yaml': declared('look') };
const CONFIG = ['--config', 'current/longrein.config.ts'];

function site() {
  const made = project();
  const path = (name: string) => join(made.folder, name);
  function write(files: object, under = 'current') {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(path(`${under}/${name}`)), { recursive: true });
      writeFileSync(path(`${under}/${name}`), text);
    }
  }
  function release(name: string, changes = {}) {
    write({ ...FILES, ...changes }, name);
    symlinkSync(name, path('next'));
    renameSync(path('next'), path('current'));
  }
  release('first');
  const revision = async () => JSON.parse((await made.cli(['check', '--json', ...CONFIG])).stdout).revision;
  const ledger = () => (existsSync(path('ledger')) ? readFileSync(path('ledger'), 'utf8') : '');

  function node(...args: string[]) {
    const started = made.start([...args, ...CONFIG]);
    const said = (text: string, times = 1) =>
      vi.waitFor(
        () => expect(started.output.stderr.split(text).length, started.output.stderr).toBe(times + 1),
        PATIENT,
      );
    return { ...started, said };
  }
  async function serve() {
    const server = node('serve', '--port', '0', '--json');
    const { url, console: link } = await vi.waitFor(() => JSON.parse(server.output.stdout), PATIENT);
    const token = (await made.cli(['token', '--user', 'u', '--role', 'customer', '--role', 'staff', ...CONFIG])).stdout;
    const headers = { authorization: `Bearer ${token.trim()}`, 'content-type': 'application/json' };
    const ask = async (route: string, body?: object) =>
      (await fetch(url + route, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) })).json();
    return { ...server, link, ask, run: (input: string) => ask('/v1/runs', { input }) };
  }
  return { ...made, path, write, release, revision, ledger, node, serve };
}

describe('a node that follows its config folder', { timeout: 120_000 }, () => {
  test('takes a swapped link during an approval wait, drops no request, and records each revision', async () => {
    const { release, revision, serve, ledger, path } = site();
    const { run, ask, said, link, child, ended } = await serve();
    const [one, waiting] = [await revision(), await run('refund')];
    expect(waiting).toMatchObject({ status: 'waiting', revision: one });

    const seen = new Set<string>();
    const load = (async () => {
      while (seen.size < 2) await run('hello').then((it) => (seen.add(`${it.text} ${it.revision}`), sleep(60)));
    })();
    await vi.waitFor(() => expect(seen.size).toBe(1), PATIENT);
    release('second', { 'words.ts': words('Two.') });
    await Promise.all([said('is in use'), load]);
    rmSync(path('first'), { recursive: true });
    const two = await revision();
    expect([...seen]).toEqual([`One. ${one}`, `Two. ${two}`]);

    const approved = await ask(`/v1/waits/${waiting.waits[0].id}`, { action: 'approve' });
    expect(approved).toMatchObject({ status: 'completed', text: 'Done.', revision: two });
    expect(ledger()).toBe('refund\n');
    expect(await ask('/sign-in', { code: link.split('/').at(-1) })).toHaveProperty('token');
    child.kill('SIGTERM');
    expect((await ended).code).toBe(0);
  });

  test('takes a permission away at once: from a run that waits, and from one that is under way', async () => {
    const { write, serve, ledger, path } = site();
    const { run, ask, said } = await serve();
    const [waiting, underWay] = [await run('refund'), run('slow pay')];
    await vi.waitFor(() => expect(existsSync(path('thinking'))).toBe(true), PATIENT);
    write({ 'longrein.config.ts': config({ customer: [] }) });
    await said('is in use');
    await sleep(1500);
    writeFileSync(path('go'), '');

    const refused = { status: 'completed', text: expect.stringMatching(/^Not run.*refund/) };
    expect(await underWay).toMatchObject({ ...refused, revision: waiting.revision });
    expect(await ask(`/v1/waits/${waiting.waits[0].id}`, { action: 'approve' })).toMatchObject(refused);
    expect(ledger()).toBe('');
  });

  describeWith('bubblewrap', findProgram('bwrap'), 'sandboxed code', () => {
    test('changes with an accepted revision, and not with a refused one', async () => {
      const { write, serve } = site();
      const tool = (name: string, kind: string) =>
        `{ name: ${name}, description: Says., input_schema: { type: object }, effect: read, ${kind} }`;
      write({
        'tools/say.yaml': `[${tool('hosted', 'module: { path: say.mjs }')}, ${tool('spawned', 'process: { command: node, args: [print.mjs] }')}]`,
        'tools/say.mjs': `import { readFileSync } from 'node:fs'; import { greeting } from './lib/word.mjs';
          export default () => greeting + readFileSync(import.meta.dirname + '/data.txt');`,
        'tools/print.mjs': `import say from './say.mjs'; console.log(say());`,
        'tools/lib/word.mjs': words('One'),
        'tools/data.txt': '!',
      });
      const { run, said } = await serve();
      const answers = async () => [(await run('hosted')).text, (await run('spawned')).text];
      write({ 'longrein.config.ts': config({ more: 'limts: {}' }), 'tools/lib/word.mjs': words('Two') });
      await said('config_refused');
      expect(await answers()).toEqual([expect.stringContaining('One!'), expect.stringContaining('One!')]);
      write({ 'longrein.config.ts': config() });
      await said('is in use');
      expect(await answers()).toEqual([expect.stringContaining('Two!'), expect.stringContaining('Two!')]);
    });
  });

  test('refuses the whole of a bad revision, with an alert, and serves the last good one', async () => {
    const { write, serve, cli, path } = site();
    const { run, ask, said, output } = await serve();
    const good = await run('hello');
    const hasTool = async (name: string) => JSON.stringify(await ask('/v1/tools')).includes(`"${name}"`);

    write({ 'longrein.config.ts': config({ more: 'limts: {}' }) });
    await said('config_refused');
    write({ 'words.ts': words('Two.'), 'tools/peek.yaml': declared('peek') });
    await said('config_refused', 2);
    expect(output.stderr).toMatch(new RegExp(`refused, and ${good.revision} stays in use.*limts`));
    expect((await cli(['check', ...CONFIG])).code).toBe(2);
    await sleep(1500);
    expect(await run('hello')).toMatchObject({ text: 'One.', revision: good.revision });
    expect(await hasTool('peek')).toBe(false);

    write({ 'longrein.config.ts': config({ store: path('other.db') }) });
    await said('`store` cannot change while a node runs');
    write({ '.env': 'A=1' });
    await said('restart_needed');
    write({ 'longrein.config.ts': config() });
    await said('is in use');
    expect(await run('hello')).toMatchObject({ text: 'Two.' });
    expect(await hasTool('peek')).toBe(true);
    const audit = (await cli(['audit', 'export', ...CONFIG])).stdout;
    expect(audit.match(/config\.reload.*"done"/g)).toHaveLength(1);
  });

  test('takes no prompt from a refused revision, and takes a prompt alone with no reload', async () => {
    const { release, write, serve } = site();
    const version = (text: string, more = '') => ({
      'longrein.config.ts': config({ more: `prompts: { folder: 'prompts' }, ${more}` })
        .replace("instructions: 'Help.'", "prompt: 'clerk'")
        .replace(
          'async ({ messages }) => {',
          'async ({ messages, ...rest }) => { return JSON.stringify([rest, messages]).match(/(?:Rule|Task) \\w+/g).join();',
        ),
      'prompts/global.md': `Rule ${text}`,
      'prompts/clerk.md': `Task ${text}`,
    });
    release('one', version('one'));
    const { run, said } = await serve();
    const expectText = (text: string) =>
      vi.waitFor(async () => expect(await run('hello')).toMatchObject({ text }), PATIENT);
    await expectText('Rule one,Task one');

    release('two', version('two', 'limts: {}'));
    await said('config_refused');
    await sleep(300);
    expect(await run('hello')).toMatchObject({ text: 'Rule one,Task one' });
    release('three', version('three'));
    await expectText('Rule three,Task three');
    write({ 'prompts/global.md': 'Rule four', 'prompts/clerk.md': 'Task four' });
    await expectText('Rule four,Task four');
    await said('is in use');
  });

  test('as a worker, takes nothing of a checkout until it has landed, and ignores what tools write', async () => {
    const { write, node, path, revision, startNode } = site();
    const worker = node('worker');
    await vi.waitFor(() => expect(existsSync(path('store.db'))).toBe(true), PATIENT);
    write({ 'out.json': '{}', 'report.md': 'Text.' });
    await sleep(700);
    write({ '.git/index.lock': '', 'words.ts': words('Half.') });
    await sleep(700);
    write({ 'words.ts': "export { greeting } from './deeper.ts';" });
    await sleep(700);
    write({ 'deeper.ts': words('Whole.') });
    expect(worker.output.stderr).toBe('');
    rmSync(path('current/.git/index.lock'));
    await worker.said('is in use');

    const program = `import { createHarness } from 'longrein';
      const harness = await createHarness('current/longrein.config.ts');
      let run = await harness.submit({ input: 'hello' });
      while (run.status !== 'completed') run = await new Promise((done) => setTimeout(done, 50)).then(() => harness.runs.get(run.id));
      console.log(run.text, run.revision);
      await harness.close();`;
    expect((await startNode(['--input-type=module', '-e', program]).ended).stdout).toBe(`Whole. ${await revision()}\n`);
    worker.child.kill('SIGTERM');
    expect((await worker.ended).code).toBe(0);
  });
});

test('`longrein check --no-keys` gates a revision in CI, prompts included', async () => {
  const yaml = 'store: postgres://127.0.0.1/none\nprompts: prompts\nmodels: { main: openai/gpt-5-mini }\n';
  const { cli, folder } = project({ 'longrein.yaml': yaml, 'prompts/clerk.md': 'Help.' });
  expect((await cli(['check'])).code).not.toBe(0);
  expect(await cli(['check', '--no-keys'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/revision: \w{12}/),
  });
  writeFileSync(join(folder, 'prompts/clerk.md'), '<<<<<<< HEAD\nHelp.\n=======\nSell.\n>>>>>>> other\n');
  expect(await cli(['check', '--no-keys'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('merge conflict'),
  });
});
