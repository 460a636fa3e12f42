// The package as a newcomer gets it, with its dependencies from the registry and a scripted model on loopback.
import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { chatServer, streamOf, wireCall } from '../support/chat-server.ts';
import { dataPath, describeWith, describeWithData, ROOT } from '../support/needs.ts';
import { freePort } from '../support/ports.ts';
import { responsesServer, providerStream } from '../support/provider-streams.ts';
import { newPostgres, TEST_KEY } from '../support/stores.ts';
import { newcomer } from './newcomer.ts';

// The MCP SDK and the AI SDK's providers take over 40 of them, mostly in maps, types and second builds.
const MOST_INSTALLED_MB = 130;
const MOST_LOADED_BYTES = 5_000_000;
const INSTALL = 'npm install --prefer-offline --no-audit --no-fund';
const LONGREIN = 'npx --no longrein';

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

/** Calls the first tool that it is offered, and then repeats the result. */
async function withModel(user, args = {}) {
  const { baseUrl } = await responsesServer(({ messages, tools }) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return streamOf({ content });
    return streamOf(
      tools && content !== 'Hello'
        ? { tool_calls: [wireCall(args.tool ?? tools[0].function.name, args.given)] }
        : { content: 'Hi.' },
    );
  });
  return user.with({ OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: 'none' });
}

async function initRunAndServe(user) {
  expect(await user.types(`${LONGREIN} init`)).toContain('Found OPENAI_API_KEY.');
  expect(await user.types(`${LONGREIN} run Hello`)).toBe('Hi.');
  const { url } = await user.starts(`${LONGREIN} serve --port 0 --json`);
  const page = await fetch(url).then((reply) => reply.text());
  const script = await fetch(new URL(/<script [^>]*src="([^"]+)"/.exec(page)[1], url));
  expect([script.status, script.headers.get('content-type')]).toEqual([200, expect.stringContaining('javascript')]);
  return url;
}

describeWith('Node 20, 22 and 24 in $NODE_VERSIONS', process.env.NODE_VERSIONS, 'An empty folder', () => {
  let base, tarball;
  const installs = {};
  const at = (path, node) => newcomer(join(base, path), node);

  async function install(name, node, what) {
    const user = at(name, node);
    await user.types(`${INSTALL} --prefix . ${what}`);
    return Number.parseInt(await user.types('du -sk node_modules')) / 1024;
  }

  /** Gives the megabytes that it takes. */
  const installed = (from) =>
    (installs[from] ??=
      from === 'git' ? install(from, 22, `git+file://${base}/repository`) : install(from, 24, tarball));

  beforeAll(async () => {
    base = mkdtempSync(join(tmpdir(), 'longrein-install-'));
    // A repository of the files as they are now, committed or not.
    await at('repository', 24).types(
      `git init -q && git --work-tree='${ROOT}' add -A && git -c user.name=test -c user.email=test@example.com commit -qm all`,
    );
    // Before 11, npm would build anew under the other tests, in spite of --ignore-scripts.
    const source = at('source', 24);
    await source.types(
      `cp -r ../repository/.git . && git checkout -q . && cp -r '${ROOT}/dist' . && npm pkg delete scripts.prepare`,
    );
    tarball = join(source.folder, await source.types('npm pack --silent'));
    await installed('tarball');
  });
  afterAll(() => rmSync(base, { recursive: true, force: true }));

  test.for(['tarball', 'git'])(`from %s takes under ${MOST_INSTALLED_MB} MB`, async (from) => {
    console.log(`From ${from}: ${(await installed(from)).toFixed(1)} MB`);
    expect(await installed(from)).toBeLessThan(MOST_INSTALLED_MB);
  });

  test.for([
    ['tarball', 24],
    ['git', 22],
  ])('from %s on Node %i, init, its test and a run work with no key', async ([from, node]) => {
    await installed(from);
    const user = at(from, node).with({ OLLAMA_HOST: `127.0.0.1:${await freePort()}` });
    expect(await user.types(`${LONGREIN} init`)).toContain('A scripted model stands in');
    expect(await user.types('cat node_modules/longrein/llms.txt')).toContain('(docs/concepts.md)');
    // The folders of the other tests lie below this one.
    expect(await user.types('npm test -- support.test.mts')).toContain('pass 1');
    expect(await user.types(`${LONGREIN} run "Where is order 17?"`)).toMatch(/^\[scripted model].*teapot/);
  });

  test('`npm ci` in a checkout warns of no engine on Node 20', async () => {
    const npmCi = 'npm ci --dry-run --ignore-scripts --no-audit --no-fund';
    expect(await at('source', 20).types(`${npmCi} --loglevel warn 2>&1`)).toContain('EBADENGINE');
    expect(await at('source', 20).types(`${npmCi} 2>&1`)).not.toContain('EBADENGINE');
  });

  test.for([
    ['tarball', 22],
    ['tarball', 24],
    ['git', 22],
    ['git', 24],
  ])('from %s on Node %i gets the commands, the console and the library', async ([from, node]) => {
    await installed(from);
    const user = await withModel(at(`${from}/on-${node}`, node), { given: { orderId: '17' } });
    cpSync(join(import.meta.dirname, 'project'), user.folder, { recursive: true });
    expect(await user.types('node --version')).toMatch(`v${node}.`);
    const url = await initRunAndServe(user);

    const printed = await user.types('node --import ./count-loaded.mjs program.mts');
    expect(printed).toContain('Refunded 17.');
    const bytes = Number(/Loaded (\d+) bytes/.exec(printed)[1]);
    console.log(`A library run on Node ${node} loads ${bytes} bytes.`);
    expect(bytes).toBeLessThan(MOST_LOADED_BYTES);
    if (from === 'tarball') await useWhatComesWithIt(user, url);
  });

  async function useWhatComesWithIt(first, url) {
    const mock = await chatServer((body, response, _count, request) => {
      if (request.url.endsWith('/orders')) return void response.end(`Added ${body.item}.`);
      const turn = JSON.stringify(body).match(/doubled\W+42/) ? { text: 'It is 42.' } : { call: ['double', { n: 21 }] };
      return providerStream(request.url.includes('gemini') ? 'google' : 'anthropic', turn);
    });
    const store = await newPostgres();
    const user = first.with({
      STORE: store,
      LONGREIN_KEY: TEST_KEY,
      MOCK: mock.baseUrl,
      NODE: process.execPath,
      MCP_SERVER: join(ROOT, 'test/tool-kinds/mcp-server.mjs'),
      SERVED: url,
      TOKEN: await first.types(`${LONGREIN} token --user ann`),
    });
    const whole = (words) => user.types(`${LONGREIN} ${words} --config whole.yaml`);
    expect(await whole('run --agent claude Double')).toBe('It is 42.');
    expect(await whole('run --agent gemini Double')).toBe('It is 42.');
    expect(await whole(`tools call ask_support '{"input":"Hello"}'`)).toContain('Hi.');
    expect(await whole(`tools call add_order '{"item":"tea"}'`)).toContain('Added tea.');

    // A worker goes on without pg-boss, and only warns.
    await user.starts(`${LONGREIN} serve --port 0 --json --config whole.yaml`);
    const client = new pg.Client(store);
    await client.connect();
    onTestFinished(() => client.end());
    const countQueues = async () => (await client.query('SELECT FROM longrein_wakeups.queue')).rowCount;
    await expect.poll(countQueues, { interval: 200, timeout: 120_000 }).toBeGreaterThan(0);
  }

  test.for(['5', 'latest'])("passes TypeScript %s's strict check, that of libraries included", async (version) => {
    const user = at(`tarball/typescript-${version}`, 24);
    cpSync(join(import.meta.dirname, 'project/program.mts'), join(user.folder, 'program.mts'));
    await user.types(
      `${INSTALL} --prefix . typescript@${version} @types/node@22 && ${LONGREIN} init --ts --model openai/gpt-5-mini`,
    );
    const options = '--noEmit --strict --module nodenext --target es2022 --types node --allowImportingTsExtensions';
    expect(await user.types(`npx --no -- tsc ${options} *.mts`)).toBe('');
  });

  test('on Node 20 is told how to get a newer one, and that works', async () => {
    await install('old', 20, tarball);
    const user = await withModel(at('old', 20));
    const advice = 'npm install --save-dev node@24';
    await expect(user.types(`${LONGREIN} init`)).rejects.toThrow(advice);
    await expect(user.types(`node --eval "import('longrein')"`)).rejects.toThrow(advice);
    await user.types(advice);
    await initRunAndServe(user);
  });

  describeWithData('sales', 'with a clean virtual environment', () => {
    test('runs examples/python-analyst, which gives the expected figures', async () => {
      const user = await withModel(at('tarball/analyst', 24).with({ SALES_DATA: dataPath('sales') }), {
        tool: 'weekly_sales',
      });
      for (const file of ['longrein.yaml', 'tools.py', 'tables.py'])
        cpSync(join(ROOT, 'examples/python-analyst', file), join(user.folder, file));
      await user.types(
        'python3 -m venv .venv && .venv/bin/pip install -q --no-compile ../node_modules/longrein/python pandas',
      );

      const text = await user.types(`${LONGREIN} run Report`);
      const asNumbers = (_key, value) => (/^-?\d+\.\d\d$/.test(value) && !Array.isArray(value) ? Number(value) : value);
      const report = JSON.parse(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1), asNumbers);
      const { week, previousWeek, categories } = JSON.parse(readFileSync(dataPath('sales/expected.json'), 'utf8'));
      expect(report).toEqual({ week, previousWeek, categories, fell: ['Condiments', 'Confections'] });
      const lines = await user.types(
        `${LONGREIN} tools call order_lines '{"first":"1996-01-01","last":"1999-01-01"}' --json`,
      );
      expect(JSON.parse(lines)).toMatchObject({ rows: 2155, file: { mediaType: 'text/csv' } });
    });
  });
});
