import { expect, test } from 'vitest';
import * as z from 'zod';
import { ToolError } from '../../src/index.ts';
import { byStep, calling, openAgent, OPERATOR, resultsSeen, testTool } from '../support/harness.ts';
import { idsOf, openCoder, program, tell } from './support.ts';

const echo = () => testTool('get', 'read', ({ id }) => ({ id }));
const payer = (more = {}, execute = ({ id }) => `paid ${id}`) => testTool('pay', 'write', execute, more);

test('only what the program returns and logs reaches the model', async () => {
  const code = `const all = await Promise.all([...Array(200).keys()].map((n) => tools.get({ id: 'n' + n })));
    console.log('read', { count: all.length });
    return all.at(-1);`;
  expect(await tell(code, { tools: [echo()] })).toBe('{"id":"n199"}\n\nLog:\nread {"count":200}');
});

test('the tools are declared in TypeScript, without their bound arguments', async () => {
  const inputSchema = z.object({ tenant: z.string(), kind: z.enum(['a', 'b']), ids: z.array(z.int()).optional() });
  const outputSchema = z.object({ total: z.number().nullable().describe('In cents.') });
  const tool = testTool('sum', 'read', (args) => ({ total: args.tenant.length }), {
    inputSchema,
    outputSchema,
    bind: { tenant: 'user.tenant' },
  });
  const { harness, model, told } = await openCoder(`return tools.sum({ kind: 'a' })`, { tools: [tool] });
  await harness.execute({ input: 'Go.', user: { id: 'ann', tenant: 'shop' } });
  expect(model.requests[0].tools.at(-1).description).toContain(
    'sum(args: { kind: "a" | "b"; ids?: number[] }): Promise<{ /** In cents. */ total: number | null }>;',
  );
  expect(told()).toEqual(['{"total":4}']);
});

test('with tool search, only the tools that were found are declared', async () => {
  const tools = [testTool('weather', 'read', () => 'sunny'), testTool('invoices', 'read')];
  const script = byStep(calling(['search_tools', { query: 'weather' }]), program('return tools.weather()'), 'Done.');
  const { harness, model } = await openAgent(script, {
    tools,
    agent: { code: true, toolSearch: { above: 1, limit: 1 } },
  });
  await harness.execute({ input: 'Go.' });
  const declared = model.requests.map((request) => request.tools.at(-1).description.match(/\w+(?=\(args:)/g));
  expect(declared).toEqual([null, ['weather'], ['weather']]);
  expect(resultsSeen(model).at(-1)).toBe('sunny');
});

test('reads run side by side, and writes one at a time', async () => {
  const most = { read: 0, write: 0 };
  let now = 0;
  const tools = Object.keys(most).map((effect) =>
    testTool(effect, effect, async () => {
      most[effect] = Math.max(most[effect], ++now);
      await new Promise((resolve) => setTimeout(resolve, 20));
      now--;
    }),
  );
  const code = `for (const name of ['read', 'write']) await Promise.all(['a', 'b', 'c'].map((id) => tools[name]({ id })))`;
  await tell(code, { tools });
  expect(most).toEqual({ read: 3, write: 1 });
});

test('a program has only the tools and permissions of its agent and user', async () => {
  const tools = [payer({ permissions: ['pay'] }), testTool('secret', 'read'), echo()];
  const code = `const calls = [tools.pay(), tools.secret(), tools.get({ id: 1 }), tools.run_program({ code: '1' })];
    return (await Promise.allSettled(calls)).map(({ reason }) => reason.message)`;
  const said = await tell(code, { tools, roles: { clerk: ['pay'] }, agent: { tools: ['pay', 'get'] } });
  expect(said).toMatch(/permission.*no tool named.*arguments for get are wrong.*cannot call run_program/s);
  for (const tool of tools) expect(tool.execute).not.toHaveBeenCalled();
});

test('an approval suspends the program, whose clock, randomness and races then repeat', async () => {
  const slow = testTool('get', 'read', ({ id }) => new Promise((done) => setTimeout(done, id === 'slow' ? 50 : 0, id)));
  const pay = payer({ approval: true });
  const code = `const both = [tools.get({ id: 'slow' }), tools.get({ id: 'quick' })];
    const id = [await Promise.race(both), Date.now(), Math.random(), new Date(0).getHours()].join(' ');
    await Promise.all(both);
    return tools.pay({ id });`;
  const { harness, told } = await openCoder(code, { tools: [slow, pay] });
  const run = await harness.execute({ input: 'Go.' });
  expect(run.status).toBe('waiting');
  expect((await harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR })).status).toBe('completed');
  const [id] = idsOf(pay);
  expect(id).toMatch(/^quick \d{13} 0\.\d+ 0$/);
  expect(Math.abs(id.split(' ')[1] - Date.now())).toBeLessThan(60_000);
  expect(told()[0]).toMatch(/^paid quick/);
  expect(idsOf(slow)).toEqual(['slow', 'quick']);
});

test('an unknown outcome suspends the program, and is never thrown into it', async () => {
  const pay = payer({ repeatable: true }, () => Promise.reject(new Error('socket hang up')));
  const code = `for (;;) try { return await tools.pay({ id: 'a' }) } catch {}`;
  const { harness, told } = await openCoder(code, { tools: [pay] });
  const { waits } = await harness.execute({ input: 'Go.' });
  expect(waits).toMatchObject([{ kind: 'unknown-outcome' }]);
  await harness.decide(waits[0].id, { action: 'resolve', result: 'paid by hand', ...OPERATOR });
  expect([told(), idsOf(pay)]).toEqual([['paid by hand'], ['a']]);
});

test('a program that fails halfway reports its line and its writes, and a second does not repeat them', async () => {
  let isOpen = false;
  const pay = payer({}, ({ id }) => {
    if (id !== 'b' || isOpen) return id;
    isOpen = true;
    throw new ToolError('Closed.');
  });
  const code = `const ids = ['a', 'b', 'c'];\nreturn await Promise.all(ids.map((id) => tools.pay({ id })));`;
  const { harness, told } = await openCoder([code, code], { tools: [pay] });
  await harness.execute({ input: 'Go.' });
  expect(told()[0]).toMatch(/^The program failed at line 2: return await.*\nError: tools.pay: Closed./);
  expect(told()[0]).toContain('were done. Do not repeat them:\n- pay({"id":"a"})\n\n');
  expect(told()[0]).toContain('pay({"id":"c"}): Not run: the program had failed first.');
  expect(told()[1]).toMatch(/^\["a","b","c"\].*pay\(\{"id":"a"\}\): Not run: the same write had already succeeded/s);
  expect(idsOf(pay)).toEqual(['a', 'b', 'b', 'c']);
});

test("a program cannot insist on an earlier turn's write before the model has been told", async () => {
  const pay = payer();
  const { harness, told } = await openCoder(`for (const _ of [1, 2, 3]) await tools.pay({ id: 'a' }).catch(() => {})`, {
    tools: [pay],
  });
  for (const input of ['Pay.', 'Pay again.']) await harness.execute({ session: 'chat', input });
  expect(idsOf(pay)).toEqual(['a']);
  expect(told()[1]).toContain('already succeeded earlier in this conversation');
});

test('calls that the program did not await still run, and their failures are reported', async () => {
  const pay = payer({}, ({ id }) => (id === 'b' ? Promise.reject(new ToolError('Closed.')) : id));
  const said = await tell(`['a', 'b'].forEach(async (id) => await tools.pay({ id })); return 'All paid.'`, {
    tools: [pay],
  });
  expect(said).toMatch(/^All paid\..*pay\(\{"id":"b"\}\): Closed\.$/s);
  expect(idsOf(pay)).toEqual(['a', 'b']);
});

test('a failed program leaves no approval open', async () => {
  const pay = payer({ approval: true });
  const code = `const first = tools.get(); tools.pay({ id: 'a' }); await first; throw new Error('No.')`;
  expect(await tell(code, { tools: [pay, echo()] })).toContain('Error: No.');
  expect(pay.execute).not.toHaveBeenCalled();
});

test('a cancelled program tells the next turn what it has written', async () => {
  const tools = [payer(), testTool('close', 'write', undefined, { approval: true })];
  const script = [program(`await tools.pay({ id: 'a' }); await tools.close()`), 'Done.'];
  const { harness, model } = await openAgent(script, { tools, agent: { code: true } });
  await harness.cancel((await harness.execute({ session: 'chat', input: 'Go.' })).id);
  await harness.execute({ session: 'chat', input: 'And?' });
  expect(resultsSeen(model)).toEqual([expect.stringMatching(/cancelled.*were done.*pay\(.*close\(\{\}\): Not run/s)]);
});

test("writes count against the run's limit of calls, and so do reads once it is set", async () => {
  const waitsOf = async (name, count, limits) => {
    const code = `for (let n = 0; n < ${count}; n++) await tools.${name}({ id: 'n' + n })`;
    const { harness } = await openCoder(code, { tools: [echo(), payer()], agent: { limits } });
    return (await harness.execute({ input: 'Go.' })).waits.map(({ kind }) => kind);
  };
  expect(await waitsOf('pay', 60, { toolCallsPerMinute: 1000 })).toEqual(['limit']);
  expect(await waitsOf('get', 60, {})).toEqual([]);
  expect(await waitsOf('get', 6, { toolCalls: 5 })).toEqual(['limit']);
});

test('a program sees placeholders, which become real values again in a call', async () => {
  const record = { card: '4111 1111 1111 1111', number: 4012888888881881 };
  const tools = [
    testTool('get', 'read', () => record),
    testTool('broken', 'read', () => Promise.reject(new ToolError('Card 5555 5555 5555 4444 is blocked.'))),
    payer(),
  ];
  const code = `const record = await tools.get();
    await tools.pay({ id: record.card });
    return [...JSON.stringify([record, await tools.broken().catch(String)])].join('|')`;
  const seen = (await tell(code, { tools })).replaceAll('|', '');
  expect(seen).not.toMatch(/4111|4012|5555/);
  expect(seen).toMatch(/"card":"\[.+"number":"\[.+is blocked/);
  expect(idsOf(tools[2])).toEqual([record.card]);
});

test('a value that becomes sensitive later does not change what a replay sees', async () => {
  const tools = [testTool('get', 'read', () => 'Hildegard'), payer({ approval: true, sensitive: ['id'] })];
  const { harness } = await openCoder(`await tools.pay({ id: await tools.get() })`, { tools });
  const { waits } = await harness.execute({ input: 'Go.' });
  await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR });
  expect(idsOf(tools[1])).toEqual(['Hildegard']);
});

test('a large result reaches the program whole', async () => {
  const tools = [testTool('get', 'read', () => Array.from({ length: 20_000 }, (_, n) => ({ n })))];
  expect(await tell('return (await tools.get()).length', { tools })).toBe('20000');
});

test('a program has no way out of its engine', async () => {
  const code = `return [typeof fetch, typeof process, typeof require, typeof setTimeout, typeof std, typeof os,
    tools.x.constructor('return typeof process')(), await import('node:fs').then(() => 'loaded', () => 'undefined')]`;
  expect(new Set(JSON.parse(await tell(code)))).toEqual(new Set(['undefined']));
});

test.for([
  ['a syntax error', 'const a = 1;\nconst b: number = 2;', /at line 2: const b.*\nSyntaxError/],
  ['an open bracket', 'if (true) {\nreturn 1', /at line 2.*\nSyntaxError/],
  ['a wrong name', '\n\nreturn missing', /at line 3.*\nReferenceError: .*missing/],
  ['an endless loop', 'for (;;) try { for (;;); } catch {}', /Look for an endless loop/],
  ['endless promises', 'for (;;) await null', /Look for an endless loop/],
  ['a slow pattern', `/(a+)+$/.test('a'.repeat(50) + 'b')`, /Look for an endless loop/],
  ['endless recursion', 'const f = () => f() + 1; f()', /stack overflow/],
  ['too much memory', 'const all = []; for (;;) all.push(new Uint8Array(1e6))', /over 64 MB of memory/],
  [
    'too many small objects',
    'let all; for (;;) all = { all, text: `a${Math.random()}`, list: Array(99).fill(0) }',
    /over 64 MB of memory/,
  ],
  ['a thrown null', 'throw null', /It threw null/],
  ['a fault inside a fence', '```js\n\nreturn missing\n```', /at line 3.*\nReferenceError/],
  ['no return', 'async function main() { return 1 }\nmain()', /`return` it at the top level/],
  ['too many calls', 'for (;;) tools.get()', /at line 1.*over 1000 calls/s],
  ['huge arguments', `await tools.get({ id: 'x'.repeat(17e6) })`, /over (16 million|64 MB)/],
  ['a huge result', `return 'x'.repeat(2e6)`, /result is over 1 million/],
  ['a cycle', 'const a = {}; a.a = a; return a', /circular/],
  ['a missing await', 'return { a: tools.get() }', /still a promise/],
  ['an amount that is no number', 'await tools.get({ amount: 0 / 0 })', /amount is NaN/],
  ['a promise that never settles', 'await new Promise(() => {})', /nothing will settle/],
  [
    'a huge log',
    `for (let n = 0; n < 1e4; n++) console.log(n); throw 'no'`,
    /^.{1,4200}left out\)\n\nIt made no writes\.$/s,
  ],
])('%s ends the program with a message', async ([, code, message]) => {
  expect(await tell(code, { tools: [echo()] })).toMatch(message);
});

test(
  'a program that cannot be interrupted is ended, and its neighbour runs again unharmed',
  { timeout: 30_000 },
  async () => {
    const [started, released] = [Promise.withResolvers(), Promise.withResolvers()];
    const pay = payer({}, ({ id }) => (started.resolve(), released.promise.then(() => id)));
    const neighbour = tell(`return [await tools.pay({ id: 'a' }), await tools.pay({ id: 'b' })]`, { tools: [pay] });
    await started.promise;
    expect(await tell(`'a'.repeat(4e6).includes('a'.repeat(2e6) + 'b')`)).toContain('endless loop');
    released.resolve();
    expect([await neighbour, idsOf(pay)]).toEqual(['["a","b"]', ['a', 'b']]);
  },
);
