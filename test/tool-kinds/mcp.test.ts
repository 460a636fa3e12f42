import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { openTestHarness } from '../support/harness.ts';
import { ROOT } from '../support/needs.ts';
import { freePort } from '../support/ports.ts';
import { tempFolder } from '../support/stores.ts';
import { says, serverOf } from './mcp-server.mjs';
import { json, runCall, startService } from './service.ts';

const reference = (name) => join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const preload = (code) => `--import=data:text/javascript,${encodeURIComponent(code)}`;
const OWN_SERVER = { command: process.execPath, args: [join(import.meta.dirname, 'mcp-server.mjs')] };

const namesIn = async (harness) => (await harness.tools.list({})).map(({ name }) => name);

const isRunning = (pid) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

/** A reference server on stdio, which leaves its process id in a file. */
function onStdio(name, ...args) {
  const file = join(tempFolder(), 'pid');
  const notePid = preload(`import fs from 'node:fs'; fs.writeFileSync(${JSON.stringify(file)}, String(process.pid))`);
  const pid = () => Number(readFileSync(file, 'utf8'));
  async function restart() {
    const old = pid();
    process.kill(old, 'SIGKILL');
    await expect.poll(() => isRunning(old)).toBe(false);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  return { mcp: { command: process.execPath, args: [notePid, reference(name), ...args] }, restart, pid };
}

/** The reference server would listen on every interface. */
const LOOPBACK_ONLY = preload(`import { Server } from 'node:net'; const { listen } = Server.prototype;
  Server.prototype.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done); };`);

async function everythingOnHttp() {
  const port = await freePort();
  let child;
  async function start() {
    const options = { env: { PORT: String(port) }, stdio: ['ignore', 'ignore', 'pipe'] };
    child = spawn(process.execPath, [LOOPBACK_ONLY, reference('everything'), 'streamableHttp'], options);
    let said = '';
    child.stderr.on('data', (chunk) => (said += chunk));
    await expect.poll(() => said).toContain('listening');
  }
  await start();
  onTestFinished(() => void child.kill('SIGKILL'));
  const restart = () => (child.kill('SIGKILL'), once(child, 'exit').then(start));
  return { mcp: { url: `http://127.0.0.1:${port}/mcp` }, restart };
}

describe("the MCP project's reference servers", () => {
  test.for([
    ['stdio', () => onStdio('everything')],
    ['streamable HTTP', everythingOnHttp],
  ])('"everything" works over %s, across a restart', async ([, start]) => {
    const { mcp, restart } = await start();
    const { harness, model, run, logged } = await runCall([{ mcp }], 'get-tiny-image', {}, { retry: { attempts: 0 } });
    expect(run.artifacts).toMatchObject([{ mediaType: 'image/png' }]);
    expect(model.requests.at(-1).messages.at(-1).files).toMatchObject([
      { mediaType: 'image/png', data: expect.stringMatching(/^iVBOR/) },
    ]);
    expect(await harness.tools.call('get-structured-content', { location: 'Chicago' })).toHaveProperty('temperature');
    const before = await namesIn(harness);
    await restart();
    const sums = await Promise.all([1, 2].map((a) => harness.tools.call('get-sum', { a, b: 3 })));
    expect(sums).toEqual(['The sum of 1 and 3 is 4.', 'The sum of 2 and 3 is 5.']);
    expect([await namesIn(harness), logged]).toEqual([before, []]);
  });

  test('"filesystem" works across a restart, tells the model of errors, and ends with the harness', async () => {
    const folder = realpathSync(tempFolder());
    const path = join(folder, 'note.txt');
    const { mcp, restart, pid } = onStdio('filesystem', folder);
    const { harness, told } = await runCall([{ mcp, trusted: true }], 'read_text_file', { path });
    expect(told).toContain('ENOENT');
    await harness.tools.call('write_file', { path, content: '你好' });
    await restart();
    expect(await harness.tools.call('read_text_file', { path })).toEqual({ content: '你好' });
    await harness.close();
    await expect.poll(() => isRunning(pid())).toBe(false);
  });
});

describe('the current protocol on stdio', () => {
  test('is chosen, passes on no secrets of ours, and follows a changed list', async () => {
    vi.stubEnv('OUR_SECRET', 'ours');
    const { harness } = await openTestHarness({ tools: [{ mcp: { ...OWN_SERVER, env: { THEIRS: 1 } } }] });
    const { era, env } = JSON.parse(await harness.tools.call('about', {}));
    expect([era, env.THEIRS, env.OUR_SECRET]).toEqual(['modern', '1', undefined]);
    await harness.tools.call('grow', {});
    await expect.poll(() => namesIn(harness)).toContain('grown');
    expect(await harness.tools.call('grown', {})).toBe('new');
  });

  test('a server that dies during a write leaves it unknown, and is started again', async () => {
    const { waits, harness } = await runCall([{ mcp: OWN_SERVER }], 'crash');
    expect(waits).toEqual(['unknown-outcome']);
    expect(await harness.tools.call('about', {})).toContain('modern');
  });

  test('a server that cannot start is reported with its own words', async () => {
    const mcp = { command: process.execPath, args: ['-e', 'console.error("TOKEN is not set"); process.exit(1)'] };
    await expect(openTestHarness({ tools: [{ mcp }] })).rejects.toThrow('TOKEN is not set');
  });
});

/** `tools` may be a function that makes the server. `intercept` may answer in the server's place. */
async function onHttp(tools, intercept = () => false) {
  const server = typeof tools === 'function' ? tools : (context) => serverOf(tools, context);
  const handler = createMcpHandler(server, { legacy: 'reject' });
  onTestFinished(() => handler.close());
  const service = await startService(async (request, response) => {
    if (intercept(request, response)) return;
    const { method, headers, body } = request;
    const answer = await handler.fetch(new Request(service.url, { method, headers, body: body || undefined }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    await pipeline(Readable.from(answer.body ?? []), response).catch(() => {});
  });
  return { mcp: { url: service.url }, handler, requests: service.requests };
}

function answerAsLegacy(response, id, asked, session) {
  const result = {
    initialize: {
      protocolVersion: '2025-03-26',
      capabilities: { tools: {} },
      serverInfo: { name: 's', version: '1' },
    },
    'tools/list': { tools: ['pay', session].map((name) => ({ name, inputSchema: { type: 'object' } })) },
    'tools/call': says(`paid in ${session}`),
  }[asked];
  response.setHeader('mcp-session-id', session);
  return result ? json(response, 200, { jsonrpc: '2.0', id, result }) : response.writeHead(202).end();
}

test.for([400, 404])('a legacy server that restarts and answers %i is met anew, with its new tools', async (status) => {
  let [session, methods] = ['first', []];
  const service = await startService(({ method, headers, body }, response) => {
    if (method !== 'POST') return json(response, 405, {});
    const { id, method: asked } = JSON.parse(body);
    methods.push(asked);
    if (asked !== 'initialize' && headers['mcp-session-id'] !== session)
      return json(response, status, {
        jsonrpc: '2.0',
        id: null,
        error: { code: -32_000, message: 'No valid session ID' },
      });
    return answerAsLegacy(response, id, asked, session);
  });
  const { harness } = await openTestHarness({ tools: [{ mcp: { url: service.url } }] });
  expect(await harness.tools.call('pay', {})).toBe('paid in first');
  [session, methods] = ['second', []];
  expect(await harness.tools.call('pay', {})).toBe('paid in second');
  expect(methods.slice(-2)).toEqual(['tools/list', 'tools/call']);
  await expect.poll(async () => (await harness.tools.list({})).map(({ name }) => name)).toEqual(['pay', 'second']);
});

test('a reload by hand succeeds only once a restarted server has listed its tools again', async () => {
  let server = { session: 'first', lists: true };
  const service = await startService(({ method, headers, body }, response) => {
    if (method !== 'POST') return json(response, 405, {});
    const { id, method: asked } = JSON.parse(body);
    const { session, lists } = server;
    if (asked !== 'initialize' && headers['mcp-session-id'] !== session) return json(response, 404, {});
    if (asked === 'tools/list' && !lists) return json(response, 503, {});
    return answerAsLegacy(response, id, asked, session);
  });
  const { harness } = await openTestHarness({ tools: [{ mcp: { url: service.url } }] });
  server = { session: 'second', lists: false };
  expect(await harness.tools.reload()).toMatchObject({ added: [], errors: [expect.stringContaining('did not list')] });
  server.lists = true;
  expect(await harness.tools.reload()).toMatchObject({ added: ['second'], removed: ['first'], errors: [] });
  expect(await harness.tools.call('second', {})).toBe('paid in second');

  service.requests.length = 0;
  expect(await harness.tools.reload()).toMatchObject({ added: [], errors: [] });
  expect(service.requests.filter(({ body }) => body.includes('"initialize"'))).toEqual([]);
});

const isCall = ({ body }) => body.includes('"tools/call"');

describe('the current protocol on HTTP', () => {
  test('lists every page, follows changes, and believes hints only when trusted', async () => {
    const tools = { a: { annotations: { readOnlyHint: true } }, b: { annotations: { idempotentHint: true } }, c: {} };
    const { mcp, handler } = await onHttp(tools);
    const { harness } = await openTestHarness({ tools: [{ mcp }, { mcp, trusted: true, prefix: 'own_' }] });
    const effects = async () =>
      Object.fromEntries((await harness.tools.list({})).map(({ name, effect }) => [name, effect]));
    expect(await effects()).toEqual({
      a: 'write',
      b: 'write',
      c: 'write',
      own_a: 'read',
      own_b: 'idempotent',
      own_c: 'write',
    });
    delete tools.b;
    handler.notify.toolsChanged();
    await expect.poll(effects).toEqual({ a: 'write', c: 'write', own_a: 'read', own_c: 'write' });
  });

  test('two long dotted names each reach their own tool, and a bad schema sinks no other', async () => {
    const [first, second] = ['1', '2'].map((end) => `${'a.b'.repeat(26)}.${end}`);
    const bad = { inputSchema: { type: 'object', properties: { x: { type: 'nonsense' } } } };
    const { mcp } = await onHttp({ bad, [first]: { run: () => says('one') }, [second]: { run: () => says('two') } });
    const { told, harness, logged } = await runCall([{ mcp }], second);
    expect([await harness.tools.call(first, {}), told]).toEqual(['one', 'two']);
    expect(logged).toMatchObject([{ message: expect.stringContaining('bad is left out') }]);
  });

  test.for([
    ['an error result', () => says('No.', { isError: true }), undefined, ['unknown-outcome']],
    ['an error result, with `onError: failed`', () => says('No such order.', { isError: true }), 'failed', []],
    [
      'an error result that says that it had no effect',
      () => says('No such order.', { isError: true, _meta: { 'longrein/noEffect': true } }),
      undefined,
      [],
    ],
    ['a result that its own SDK refuses', () => ({ content: [{ type: 'text' }] }), undefined, ['unknown-outcome']],
    [
      "an error result about the server's own timeout",
      () => says('Request timed out', { isError: true }),
      'failed',
      ['unknown-outcome'],
    ],
    ['an answer past the cap', () => says('a'.repeat(11 * 2 ** 20)), undefined, ['unknown-outcome']],
    ['an internal error', () => Promise.reject(new Error('broke')), undefined, ['unknown-outcome']],
    ['a result that misses its schema', () => says('Paid.', { structuredContent: { id: 1 } }), undefined, []],
  ])('a write that ends in %s runs once', async ([, answer, onError, expected]) => {
    const run = vi.fn(answer);
    const { mcp } = await onHttp({ pay: { run, outputSchema: { type: 'object', required: ['receipt'] } } });
    const { waits, told } = await runCall([{ mcp, onError }], 'pay');
    expect([waits, run.mock.calls.length]).toEqual([expected, 1]);
    if (expected.length === 0) expect(told).toMatch(/No such order|"structured":\{"id":1\}/);
  });

  test("the SDK's error result is unknown once the tool has run, and a failure when it refused the arguments", async () => {
    const pay = vi.fn(() => Promise.reject(new Error('Paid, but the receipt was not saved.')));
    const { mcp } = await onHttp(() => {
      const server = new McpServer({ name: 'bank', version: '1' });
      server.registerTool('pay', { inputSchema: z.object({ cents: z.number().refine((n) => n > 0) }) }, pay);
      return server;
    });
    expect((await runCall([{ mcp }], 'pay', { cents: -1 })).told).toContain('Invalid arguments');
    const { waits, told } = await runCall([{ mcp }], 'pay', { cents: 1 });
    expect([waits, told, pay.mock.calls.length]).toEqual([['unknown-outcome'], undefined, 1]);
  });

  test.for([301, 302, 303])('a write that is answered with a %i is unknown, and is sent once', async (status) => {
    const redirect = (request, response) =>
      request.url === '/done'
        ? json(response, 404, {})
        : isCall(request) && json(response, status, {}, { location: '/done' });
    const { mcp, requests } = await onHttp({ pay: {} }, redirect);
    const { waits } = await runCall([{ mcp }], 'pay');
    expect([waits, requests.filter(isCall).length]).toEqual([['unknown-outcome'], 1]);
  });

  test('a key in the path of the URL is blanked where the server echoes it', async () => {
    const key = 'Zk81aPq0Lm27xYt55RwQ9vB3';
    const echo = (request, response) => isCall(request) && json(response, 403, `Cannot POST ${request.url}`);
    const { mcp } = await onHttp({ pay: {} }, echo);
    expect((await runCall([{ mcp: { url: `${mcp.url}/s/${key}/mcp` } }], 'pay')).told).toContain('/s/***/mcp');
  });

  test('a write that is refused for a missing scope has not happened', async () => {
    const challenge = { 'www-authenticate': 'Bearer error="insufficient_scope", scope="pay"' };
    const refuse = (request, response) => isCall(request) && json(response, 403, {}, challenge);
    const { mcp } = await onHttp({ pay: {} }, refuse);
    expect(await runCall([{ mcp }], 'pay')).toMatchObject({ waits: [], told: expect.stringContaining('403') });
  });

  test('a 64-bit id in a structured result keeps its digits', async () => {
    const text = '{"id":9007199254740993}';
    const { mcp } = await onHttp({ open: { run: () => says(text, { structuredContent: JSON.parse(text) }) } });
    expect((await runCall([{ mcp }], 'open')).told).toContain('9007199254740993');
  });

  test.for([
    [404, [], 1],
    [502, ['unknown-outcome'], 0],
  ])('a write that gets a %i is sent again only if it was turned away', async ([status, expected, runs]) => {
    const run = vi.fn(() => says('paid'));
    let calls = 0;
    const { mcp } = await onHttp(
      { pay: { run } },
      (request, response) => isCall(request) && calls++ === 0 && json(response, status, {}),
    );
    expect([(await runCall([{ mcp }], 'pay')).waits, run.mock.calls.length]).toEqual([expected, runs]);
  });

  test("each user's own token is sent, and a missing or refused one is an authorization wait", async () => {
    const whoami = { run: ({ requestInfo }) => says(requestInfo.headers.get('authorization')) };
    const refuse = ({ headers }, response) =>
      /expired|undefined/.test(headers.authorization) && json(response, 401, {});
    const { mcp, requests } = await onHttp({ whoami }, refuse);
    const tools = [{ mcp, auth: { credential: 'crm' }, listAuth: { bearer: 'lister' } }];
    const config = {
      credentials: ({ user }) => ({ ann: 'token-of-ann', bob: 'token-of-bob', eve: 'expired' })[user.id],
    };
    const { harness, told } = await runCall(tools, 'whoami', {}, config, { user: { id: 'ann' } });
    expect([told, await harness.tools.call('whoami', {}, { user: { id: 'bob' } })]).toEqual([
      'Bearer ***',
      'Bearer ***',
    ]);
    expect(requests.filter(isCall).map(({ headers }) => headers.authorization)).toEqual([
      'Bearer token-of-ann',
      'Bearer token-of-bob',
    ]);
    for (const id of ['eve', 'new']) {
      expect((await runCall(tools, 'whoami', {}, config, { user: { id } })).waits).toEqual(['authorization']);
    }
  });
});
