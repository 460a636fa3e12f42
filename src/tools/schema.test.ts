import { type } from 'arktype';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { calling, openAgent, openTestHarness, resultsSeen, testTool } from '../../test/support/harness.ts';
import { deploy } from '../app/harness.ts';

const SCHEMAS = {
  Zod: z.object({ order: z.string(), count: z.int().min(1), owner: z.string() }),
  Valibot: v.object({ order: v.string(), count: v.pipe(v.number(), v.integer(), v.minValue(1)), owner: v.string() }),
  ArkType: type({ order: 'string', count: 'number.integer >= 1', owner: 'string' }),
  'JSON Schema': {
    type: 'object',
    properties: { order: { type: 'string' }, count: { type: 'integer', minimum: 1 }, owner: { type: 'string' } },
    required: ['order', 'count', 'owner'],
  },
};

const user = { id: 'u1', tenant: 't', claims: { shop: { id: 7 } } };
const register = (more, effect = 'read') => deploy({ tools: [testTool('t', effect, undefined, more)] });

describe.each(Object.entries(SCHEMAS))('%s', (_name, inputSchema) => {
  const order = (more = {}) =>
    testTool('order', 'write', () => 'placed', { inputSchema, bind: { owner: 'user.id' }, ...more });

  test('the model sees the schema without the bound argument, and cannot set it', async () => {
    const tool = order();
    const script = [calling(['order', { order: 'a', count: 2, owner: 'u2' }]), 'Done.'];
    const { harness, model } = await openAgent(script, { tools: [tool] });
    await harness.execute({ input: 'Go', user });

    const shown = model.requests[0].tools[0].inputSchema;
    expect(Object.keys(shown.properties).sort()).toEqual(['count', 'order']);
    expect(shown.required.toSorted()).toEqual(['count', 'order']);
    expect(shown.properties.count).toMatchObject({ type: 'integer', minimum: 1 });
    expect(tool.execute.mock.calls[0][0]).toEqual({ order: 'a', count: 2, owner: 'u1' });
  });

  test('wrong arguments run nothing, and the model gets the field and a right example', async () => {
    const tool = order();
    const { harness, model } = await openAgent([calling(['order', { order: 'a', count: 0 }]), 'No.'], {
      tools: [tool],
    });
    await harness.execute({ input: 'Go', user });
    expect(tool.execute).not.toHaveBeenCalled();
    const [, problem, example] = /wrong: (.*) Example of the right shape: (.*)/.exec(resultsSeen(model)[0]);
    expect(problem).toContain('count');
    expect(JSON.parse(example)).toEqual({ order: 'text', count: 1 });
  });

  test("the tool's own example is shown, and needs no bound argument", async () => {
    const tools = [order({ examples: [{ order: 'A-17', count: 3 }] })];
    const { harness, model } = await openAgent([calling('order'), 'No.'], { tools });
    await harness.execute({ input: 'Go', user });
    expect(resultsSeen(model)[0]).toContain('{"order":"A-17","count":3}');
  });

  test('an example that does not fit is refused at registration', async () => {
    const examples = [
      { order: 'a', count: 1 },
      { order: 'a', count: 'two' },
    ];
    await expect(deploy({ tools: [order({ examples })] })).rejects.toThrow(/example 2 of order does not fit.*count/);
  });

  test('it can describe and check a result', async () => {
    const results = [{ order: 'a', count: 1, owner: 'u' }, { order: 'a' }];
    const tools = [testTool('t', 'read', () => results.shift(), { outputSchema: inputSchema })];
    const { harness } = await openTestHarness({ tools });
    expect(await harness.tools.call('t')).toEqual({ order: 'a', count: 1, owner: 'u' });
    await expect(harness.tools.call('t')).rejects.toThrow(/does not fit its output schema: .*count/);
  });
});

describe('bind', () => {
  const inputSchema = z.object({ a: z.string(), b: z.number(), c: z.string(), d: z.string().optional() });
  const bind = { a: 'user.tenant', b: 'user.claims.shop.id', c: 'session', d: (from) => `${from.user.id}!` };

  test('fills arguments from the tenant, claims, session and a function', async () => {
    const { harness } = await openTestHarness({
      tools: [testTool('t', 'read', (args) => args, { inputSchema, bind })],
    });
    expect(await harness.tools.call('t', { b: 8 }, { user, session: 's' })).toEqual({ a: 't', b: 7, c: 's', d: 'u1!' });
  });

  test('refuses the call when the identity lacks the value, even for an optional argument', async () => {
    const tool = testTool('t', 'read', undefined, { bind: { id: 'user.claims.account' } });
    const { harness } = await openTestHarness({ tools: [tool] });
    await expect(harness.tools.call('t', { id: 'theirs' }, { user })).rejects.toMatchObject({ code: 'forbidden' });
    expect(tool.execute).not.toHaveBeenCalled();
  });

  test('a misspelt argument or source is refused at registration', async () => {
    await expect(register({ bind: { Id: 'user.id' } })).rejects.toThrow(/binds "Id".*Did you mean "id"/s);
    await expect(register({ bind: { id: 'user.name' } })).rejects.toThrow(/user\.claims\.NAME/);
  });
});

describe('results', () => {
  const when = new Date('2030-01-02T03:04:05Z');

  test.each([
    ['Zod', z.object({ when: z.date() })],
    ['JSON Schema', { type: 'object', properties: { when: { type: 'string', format: 'date-time' } } }],
  ])('a date fits its %s schema and becomes ISO 8601', async (_name, outputSchema) => {
    const { harness } = await openTestHarness({ tools: [testTool('t', 'read', () => ({ when }), { outputSchema })] });
    expect(await harness.tools.call('t')).toEqual({ when: '2030-01-02T03:04:05.000Z' });
    const { components } = await harness.tools.openapi();
    expect(components.schemas['t.output'].properties.when).toEqual({ type: 'string', format: 'date-time' });
  });

  test('what the schema strips does not reach the model', async () => {
    const tools = [testTool('t', 'read', () => ({ a: 1, note: 'x' }), { outputSchema: z.object({ a: z.number() }) })];
    const { harness, model } = await openAgent([calling('t'), 'Done.'], { tools });
    await harness.execute({ input: 'Go' });
    expect(resultsSeen(model)).toEqual(['{"a":1}']);
  });

  test('a read with a wrong result falls back, and a write is reported as done', async () => {
    const more = { outputSchema: z.number(), fallback: 'spare' };
    const spare = testTool('spare', 'read', () => 5);
    const tools = [testTool('look', 'read', () => 'x', more), testTool('pay', 'write', () => 'x', more), spare];
    const { harness, model } = await openAgent([calling('look', 'pay'), 'Done.'], { tools });
    await harness.execute({ input: 'Go' });
    expect(resultsSeen(model)).toEqual(['5', expect.stringMatching(/ran and succeeded.*does not fit/)]);
    expect(spare.execute).toHaveBeenCalledOnce();
  });
});

describe('registration', () => {
  test.each([
    [{ inputSchema: { type: 'object', properties: { a: { type: 'float' } } } }, /properties\.a\.type.*"number"/],
    [{ inputSchema: { properties: { a: { $ref: '#/$defs/none' } } } }, /input schema of t is wrong.*none/],
    [{ inputSchema: { properties: { a: { type: 'string', pattern: '(' } } } }, /input schema of t is wrong/],
    [{ inputSchema: z.string() }, /is not an object/],
    [{ outputSchema: z.object({ next: z.function() }) }, /JSON cannot hold a function/],
    [{ permissions: ['orders:*'] }, /no \* or space/],
    [{ timeout: 'soon' }, /query, compute, side-effect, integration/],
    [{ rateLimit: 10 }, /10\/minute/],
    [{ sandbox: { memory: '1GB' } }, /function tools are trusted code/],
    [{ fallback: 't' }, /in a circle/],
    [{ fallback: 'none' }, /"none" is not a tool/],
  ])('refuses %j', (more, message) => expect(register(more)).rejects.toThrow(message));

  test('a function tool without `execute` or `effect` is told so', async () => {
    const { execute, effect, ...rest } = testTool('t', 'read');
    await expect(deploy({ tools: [{ ...rest, execute }] })).rejects.toThrow(/effect is missing/);
    await expect(deploy({ tools: [{ ...rest, effect }] })).rejects.toThrow(/`execute` function/);
  });

  test('a write cannot be cached', () => expect(register({ cache: true }, 'write')).rejects.toThrow(/not a read/));

  test('names and aliases cannot clash', async () => {
    const [a, b] = [testTool('a', 'read'), testTool('b', 'read', undefined, { aliases: ['a'] })];
    await expect(deploy({ tools: [a, a] })).rejects.toThrow(/two tools are named "a"/);
    await expect(deploy({ tools: [a, b] })).rejects.toThrow(/"a" names both a and b/);
  });

  test.each([
    ['query', 15_000],
    ['compute', 30_000],
    ['side_effect', 20_000],
    ['integration', 45_000],
    ['2s', 2000],
    [undefined, 30_000],
  ])('the timeout %s is %d ms', async (timeout, ms) => {
    expect((await register({ timeout })).tools.get('t').timeoutMs).toBe(ms);
  });

  test('secret-looking fields and permissions that no role grants are warned of', async () => {
    const inputSchema = z.object({
      login: z.object({ api_key: z.string() }),
      pageToken: z.string(),
      password: z.string(),
    });
    const more = { inputSchema, bind: { password: vi.fn() }, permissions: ['order:read', 'crm:read'] };
    const roles = { staff: ['orders:read', 'crm:*'] };
    const { logged } = await openTestHarness({ roles, tools: [testTool('t', 'read', undefined, more)] });
    expect(logged.map(({ message }) => message)).toEqual([
      expect.stringContaining('asks the model for "login.api_key", which'),
      't needs "order:read", which no role grants. Did you mean "orders:read"?',
    ]);
  });
});
