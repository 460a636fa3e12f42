import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { byStep, calling, openAgent, openTestHarness, OPERATOR, resultsSeen } from '../../../test/support/harness.ts';
import { listen } from '../../../test/support/ports.ts';
import { tempFolder } from '../../../test/support/stores.ts';
import { deploy } from '../../app/harness.ts';

/** `answer` gives a status and a body. By default the body is the path. */
async function service(answer = (request) => [200, request.url]) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(`${request.method} ${request.url}`);
    void Promise.resolve(answer(request)).then(([status, body = null]) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    );
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${await listen(server)}`, seen };
}

function folderWith(files) {
  const folder = tempFolder();
  function write(name, text) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  for (const [name, text] of Object.entries(files)) write(name, text);
  return { folder, write };
}

const yamlTool = (name, url = 'http://127.0.0.1:1', more = '') => `name: ${name}
description: A tool.
input_schema: { type: object, properties: { city_name: { type: string } } }
http: { url: "${url}" }
${more}`;

const namesOf = (list) => list.map(({ name }) => name);

describe('files', () => {
  test('a folder gives its YAML files in order, in each of their forms, and nothing else', async () => {
    const inline = (name) => `{ name: ${name}, description: A tool., http: { url: "http://127.0.0.1:1" } }`;
    const { folder } = folderWith({
      'a.yaml': `\uFEFF${yamlTool('a', undefined, 'rate_limit: 10/minute\nauth_required: true').replaceAll('\n', '\r\n')}`,
      'b.YML': `- ${inline('b1')}\n- ${inline('b2')}`,
      'c/d.yaml': `tools: [${inline('d')}]`,
      'api.yaml': 'openapi: 3.1.0\ninfo: { title: x, version: "1" }',
      'code.mjs': 'throw new Error("a module of a confined tool must not be imported")',
      '.a.yaml': '{',
      'a.yaml~': '{',
    });
    const { tools } = await deploy({ tools: [folder] });
    expect(tools.names()).toEqual(['a', 'b1', 'b2', 'd']);
    expect(tools.get('a')).toMatchObject({ effect: 'read', kind: 'http', authRequired: true });
    expect(tools.get('a').spec.inputSchema.properties).toEqual({ city_name: { type: 'string' } });
  });

  test.each([
    [yamlTool('t', undefined, 'rate_limt: 1/s'), /t\.yaml:5: unknown key "rate_limt".*"rate_limit"/s],
    [yamlTool('t', undefined, 'examples: [{ city_name: 1 }]'), /t\.yaml:5: example 1 of t/],
    [yamlTool('t', 'http://127.0.0.1:1/{town}'), /t\.yaml:4: t uses \{town\}/],
    [yamlTool('t', undefined, 'sql: { database: a.db, statement: x }'), /both `http` and `sql`/],
    [yamlTool('t', undefined, 'sandbox: { cpu: 1 }'), /t\.yaml:5: .*does nothing for `http`/],
    ['name: t\ndescription: x', /does not say what it runs/],
    ['name: t\nhttp: { url: "http://127.0.0.1:1" }', /description is missing/],
    ['use: mail\nwith: {}', /t\.yaml:1: use is wrong.*email, dingtalk/s],
    ['use: slack', /with is missing/],
    ['# nothing', /declares no tool/],
    ['openapi: 3.1.0\ninfo: {}', /List it as `\{ openapi: PATH \}`/],
  ])('a fault names its place: %#', async (text, message) => {
    const { folder } = folderWith({ 't.yaml': text });
    await expect(deploy({ tools: [join(folder, 't.yaml')] })).rejects.toThrow(message);
  });

  test('a path starts at the config file', async () => {
    const { folder } = folderWith({ 'longrein.yaml': 'tools: [./tools, ./more]', 'tools/t.yaml': yamlTool('t') });
    await expect(deploy(join(folder, 'longrein.yaml'))).rejects.toThrow(/longrein\.yaml:1: \.\/more cannot be read/);
  });
});

describe('reloading', () => {
  test('a changed file is taken up while the harness runs', async () => {
    const { url } = await service();
    const { folder, write } = folderWith({ 't.yaml': yamlTool('t', `${url}/v1`) });
    const { harness } = await openTestHarness({ tools: [folder] });
    expect(await harness.tools.call('t')).toBe('/v1');
    write('t.yaml', yamlTool('t', `${url}/v2`));
    await expect.poll(() => harness.tools.call('t'), { interval: 200 }).toBe('/v2');
  });

  test('a breaking change is taken, reported and alerted', async () => {
    const { folder, write } = folderWith({ 'a.yaml': yamlTool('a'), 'b.yaml': yamlTool('b'), 'c.yaml': yamlTool('c') });
    const { harness, logged } = await openTestHarness({ tools: [folder], reloadTools: false });
    write('a.yaml', yamlTool('a').replace('string', 'integer'));
    rmSync(join(folder, 'b.yaml'));
    renameSync(join(folder, 'c.yaml'), join(folder, '0.yaml'));
    write('d.yaml', yamlTool('d'));
    expect(await harness.tools.reload()).toEqual({
      added: ['d'],
      changed: ['a'],
      removed: ['b'],
      breaking: [
        { tool: 'a', change: '"city_name" was string and is now integer' },
        { tool: 'b', change: 'it is gone' },
      ],
      errors: [],
    });
    expect(logged.filter(({ code, alert }) => code === 'tool_breaking_change' && alert)).toHaveLength(2);
    expect(namesOf(await harness.tools.list()).sort()).toEqual(['a', 'c', 'd']);
  });

  test.each([
    'name: [',
    '',
    yamlTool('b'),
    yamlTool('a', undefined, 'fallback: none'),
    yamlTool('a', undefined, 'rules: [{ field: amout, max: 5 }]'),
  ])('a file broken as %j keeps its last good version, and holds no other back', async (broken) => {
    const { url } = await service();
    const { folder, write } = folderWith({
      'a.yaml': yamlTool('a', `${url}/a1`),
      'b.yaml': yamlTool('b', `${url}/b1`),
    });
    const { harness, logged } = await openTestHarness({ tools: [folder], reloadTools: false });
    const both = async () => [await harness.tools.call('a'), await harness.tools.call('b')];
    write('a.yaml', broken);
    write('b.yaml', yamlTool('b', `${url}/b2`));
    expect((await harness.tools.reload()).errors).toHaveLength(1);
    await harness.tools.reload();
    expect(await both()).toEqual(['/a1', '/b2']);
    expect(logged.map(({ code }) => code)).toEqual(['tool_reload_failed']);

    write('a.yaml', yamlTool('a', `${url}/a3`));
    expect(await harness.tools.reload()).toMatchObject({ changed: ['a'], errors: [] });
    expect(await both()).toEqual(['/a3', '/b2']);
  });

  test('a folder that vanishes keeps its tools', async () => {
    const { folder } = folderWith({ 'tools/a.yaml': yamlTool('a') });
    const { harness } = await openTestHarness({ tools: [join(folder, 'tools')], reloadTools: false });
    rmSync(join(folder, 'tools'), { recursive: true });
    expect(await harness.tools.reload()).toMatchObject({ removed: [], errors: [expect.stringContaining('ENOENT')] });
  });

  test('a file that is still being written is not taken', async () => {
    const whole = yamlTool('a', undefined, 'approval: true');
    const { folder, write } = folderWith({ 'a.yaml': whole });
    const { tools } = await deploy({ tools: [folder] });
    write('a.yaml', yamlTool('a'));
    await tools.reload({ whenSettled: true });
    expect(tools.get('a').approval).toBeDefined();
  });

  test('a call that was approved under another definition is asked again', async () => {
    const { url, seen } = await service();
    const pay = (path) => yamlTool('pay', `${url}${path}`, 'approval: true\neffect: write');
    const { folder, write } = folderWith({ 'pay.yaml': pay('/test') });
    const { harness } = await openAgent(byStep(calling('pay'), 'Paid.'), { tools: [folder], reloadTools: false });
    const approve = (run) => harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR });
    let run = await harness.execute({ input: 'Pay' });
    write('pay.yaml', pay('/live'));
    await harness.tools.reload();
    run = await approve(run);
    expect([run.status, seen]).toEqual(['waiting', []]);

    write('pay.yaml', `# A comment changes nothing.\n${pay('/live')}`);
    await harness.tools.reload();
    expect([(await approve(run)).status, seen]).toEqual(['completed', ['GET /live']]);
  });
});

describe('a declared reconcile', () => {
  test.each([
    [{ absent: 404 }, [200, { ticket: 7 }], '{"ticket":7}', 1],
    [{ absent: 404 }, [404], '"again"', 2],
    [{ absent: 404 }, [403], undefined, 1],
    [{}, [200, { happened: true, result: 7 }], '7', 1],
    [{ happened: 'data.found' }, [200, { data: { found: false } }], '"again"', 2],
    [{}, [200, { tickets: [] }], undefined, 1],
    [{}, [404], undefined, 1],
  ])('with %j reads %j as %s', async (rule, verdict, result, posts) => {
    const keys = [];
    const { url, seen } = await service((request) => {
      if (request.method === 'GET') return verdict;
      return keys.push(request.headers['idempotency-key']) === 1 ? [500] : [200, ['again']];
    });
    const reconcile = { http: { url: `${url}/by-key/{idempotencyKey}` }, ...rule };
    const tools = [{ name: 'open', description: 'Opens.', http: { method: 'POST', url }, reconcile }];
    const { harness, model } = await openAgent([calling('open'), 'Done.'], { tools, retry: { delay: 1 } });
    const run = await harness.execute({ input: 'Go' });
    expect(seen[1]).toBe(`GET /by-key/${keys[0]}`);
    expect(keys).toHaveLength(posts);
    if (result) expect(resultsSeen(model)[0]).toContain(result);
    else expect(run.waits[0].kind).toBe('unknown-outcome');
  });
});

describe('endpoints', () => {
  async function open(answer, more = {}, method = 'GET') {
    const { url, seen } = await service(answer);
    const endpoints = ['a', 'b', 'c'].map((name) => ({
      http: { method, url: `${url}/${name}` },
      tags: [`in-${name}`],
    }));
    const tools = [{ name: 't', description: 'A tool.', endpoints, ...more }];
    const { harness } = await openTestHarness({ tools, retry: { delay: 1 } });
    const calls = async (count) => {
      for (let made = 0; made < count; made++) await harness.tools.call('t');
      return seen.map((line) => line.at(-1)).join('');
    };
    return { harness, seen, calls };
  }

  test('take turns', async () => expect(await (await open()).calls(5)).toBe('abcab'));

  test("the one with the tool's tag is preferred while it is healthy, and a retry goes elsewhere", async () => {
    let answered = 0;
    const { calls } = await open(() => [++answered === 3 ? 503 : 200], { tags: ['in-b'] });
    expect(await calls(5)).toBe('bbbaca');
  });

  test('a busy one is passed over', async () => {
    const slow = Promise.withResolvers();
    const { harness, seen, calls } = await open((request) => (request.url === '/a' ? slow.promise : [200]));
    const first = harness.tools.call('t');
    await expect.poll(() => seen.length).toBe(1);
    expect(await calls(4)).toBe('abcbc');
    slow.resolve([200]);
    await first;
  });

  test('a write with an unknown outcome goes to no other', async () => {
    const { calls, seen } = await open(() => [502], {}, 'POST');
    await expect(calls(1)).rejects.toMatchObject({ code: 'call_waiting' });
    expect(seen).toEqual(['POST /a']);
  });

  test("a probe's tag steers later calls", async () => {
    const { url } = await service();
    const measured = { http: { url: `${url}/measured` }, tags: ['low-latency', 'io-bound', 'cpu-heavy'] };
    const tools = [{ name: 't', description: 'A tool.', endpoints: [{ http: { url } }, measured] }];
    const { harness } = await openTestHarness({ tools });
    await harness.tools.probe('t', { calls: 2 });
    expect([await harness.tools.call('t'), await harness.tools.call('t')]).toEqual(['/measured', '/measured']);
  });
});

describe('imported tools', () => {
  const sdkTool = (inputSchema) => ({ description: 'A tool.', inputSchema, execute: (args) => args });
  const aiSdk = { find: sdkTool(z.object({ owner: z.string() })), ping: sdkTool(z.object({})) };

  test('take a prefix, shared fields and overrides', async () => {
    const overrides = { find: { effect: 'read', permissions: ['crm:read'] } };
    const entry = { aiSdk, prefix: 'crm_', permissions: ['crm'], bind: { owner: 'user.id' }, cache: true, overrides };
    const { harness } = await openTestHarness({ tools: [entry], roles: { some: ['crm'], all: ['crm*'] } });
    const as = (role) => ({ user: { id: 'u', roles: [role] } });
    expect(await harness.tools.list(as('some'))).toMatchObject([{ name: 'crm_ping', effect: 'write' }]);
    expect(await harness.tools.call('crm_find', { owner: 'v' }, as('all'))).toEqual({ owner: 'u' });
  });

  test('a misspelt override or binding is an error', async () => {
    const wrong = (more) => expect(deploy({ tools: [{ aiSdk, ...more }] })).rejects;
    await wrong({ overrides: { fnd: { approval: true } } }).toThrow('Did you mean "find"?');
    await wrong({ bind: { ownr: 'user.id' } }).toThrow('Did you mean "owner"?');
    await wrong({ overrides: { find: { bind: { ownr: 'user.id' } } } }).toThrow('Did you mean "owner"?');
  });

  test('one that cannot be used is named, and does not sink the rest', async () => {
    const { harness, logged } = await openTestHarness({ tools: [{ aiSdk: { ...aiSdk, odd: sdkTool(z.string()) } }] });
    expect(namesOf(await harness.tools.list())).toEqual(['find', 'ping']);
    expect(logged).toMatchObject([{ code: 'tool_skipped', message: expect.stringContaining('odd is left out') }]);
  });
});
