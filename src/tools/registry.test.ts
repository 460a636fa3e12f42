import { validate } from '@readme/openapi-parser';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { chatServer, streamOf, wireCall } from '../../test/support/chat-server.ts';
import { calling, openAgent, openTestHarness, OPERATOR, resultsSeen, testTool } from '../../test/support/harness.ts';
import { onEachStore } from '../../test/support/stores.ts';
import { findNearMiss } from './near-miss.ts';

const roles = { staff: ['pay:read'], admin: ['tools:call'] };
const [customer, staff] = [{ id: 'c' }, { id: 's', roles: ['staff'] }];
const namesOf = (list) => list.map(({ name }) => name);

describe('routing', () => {
  test('an alias reaches its tool, even a write, and hooks see the real name', async () => {
    const tool = testTool('refund_order', 'write', () => 'refunded', { aliases: ['refund'] });
    const seen = [];
    const hooks = { onToolCall: (call) => void seen.push(call.tool) };
    const { harness, model } = await openAgent([calling('refund'), 'Done.'], { tools: [tool], hooks });
    const run = await harness.execute({ input: 'Go' });
    expect([resultsSeen(model), seen]).toEqual([['refunded'], ['refund_order']]);
    const events = await harness.runs.events(run.id);
    expect(events).toContainEqual(expect.objectContaining({ type: 'toolbox.routed', asked: 'refund', by: 'alias' }));
  });

  test('a near miss runs a read, and for anything else names the right tool', async () => {
    const tools = [
      testTool('get_weather', 'read'),
      testTool('refund_order', 'write'),
      testTool('set_name', 'idempotent'),
    ];
    const { harness, model } = await openAgent([calling('getWether', 'refundOrder', 'setName'), 'Done.'], { tools });
    await harness.execute({ input: 'Go' });
    expect(resultsSeen(model)).toEqual([
      'done',
      expect.stringContaining('Did you mean "refund_order"?'),
      expect.stringContaining('Did you mean "set_name"?'),
    ]);
    expect(tools.map((tool) => tool.execute.mock.calls.length)).toEqual([1, 0, 0]);
  });

  test.each([
    ['functions.get_user', 'get_user'],
    ['GET-USER', 'get_user'],
    ['get_waether', 'get_weather'],
    ['set_user', undefined],
    ['report_v2', undefined],
    ['unlock_status', undefined],
    ['list_ordes', undefined],
    ['', undefined],
  ])('%j is taken for %s', (typed, meant) => {
    const names = ['get_user', 'get_weather', 'report_v1', 'lock_status', 'list_order', 'list_orders'];
    expect(
      findNearMiss(
        typed,
        names.map((name) => ({ name, effect: 'read' })),
      )?.name,
    ).toBe(meant);
  });

  test("neither an alias nor a near miss reaches a tool that the agent's tags or the user's roles hide", async () => {
    const tools = [
      testTool('get_order', 'read', undefined, { tags: ['shop'] }),
      testTool('get_salary', 'read', undefined, { tags: ['shop'], permissions: ['pay:read'], aliases: ['pay'] }),
      testTool('get_ledger', 'read', undefined, { tags: ['finance'], aliases: ['ledger'] }),
    ];
    const script = [calling('pay', 'getSalary', 'ledger', 'getLedger', 'get_ledger'), 'Done.'];
    const { harness, model } = await openAgent(script, { tools, roles, agent: { tools: ['tag:shop'] } });
    await harness.execute({ input: 'Go', user: customer });
    expect(namesOf(model.requests[0].tools)).toEqual(['get_order', 'read_artifact']);
    expect(resultsSeen(model)).toEqual(Array(5).fill(expect.stringMatching(/^Not run/)));
    for (const tool of tools) expect(tool.execute).not.toHaveBeenCalled();
  });

  test('long dotted names that differ at the end get legal names that last, and each reaches its own tool', async () => {
    const names = ['one', 'two'].map((end) => `${'server.module.'.repeat(6)}${end}`.slice(-80));
    const server = await chatServer(({ tools, messages }) =>
      messages.at(-1).role === 'tool'
        ? streamOf({
            content: messages
              .slice(-2)
              .map(({ content }) => content)
              .join(),
          })
        : streamOf({ tool_calls: tools.slice(0, 2).map((tool, at) => wireCall(tool.function.name, {}, `c${at}`)) }),
    );
    const agents = { main: { model: 'mock', instructions: 'Help.', tools: ['*'] } };
    for (const order of [names, names.toReversed()]) {
      const tools = order.map((name) => testTool(name, 'write', () => name.slice(-3)));
      const { harness } = await openTestHarness({ models: { mock: server.model }, tools, agents });
      expect((await harness.execute({ input: 'Go' })).text).toBe(order.map((name) => name.slice(-3)).join());
    }
    const [first, , second] = server.requests.map(({ body }) =>
      body.tools.slice(0, 2).map((tool) => tool.function.name),
    );
    expect(first).toEqual(Array(2).fill(expect.stringMatching(/^[\w-]{1,64}$/)));
    expect(second).toEqual(first.toReversed());
  });
});

describe('harness.tools', () => {
  const open = () =>
    openAgent([], {
      roles,
      agent: { tools: ['get_*'] },
      tools: [
        testTool('get_order', 'read', (args) => args, { bind: { id: 'user.id' } }),
        testTool('get_salary', 'read', () => 1, { permissions: ['pay:read'] }),
        testTool('get_profile', 'read', undefined, { authRequired: true }),
        testTool('wipe_order', 'write'),
      ],
    });

  test('list and search show a user only what they may call', async () => {
    const { harness } = await open();
    expect((await harness.tools.list({ user: customer }))[0]).toEqual({
      name: 'get_order',
      description: 'get_order',
      inputSchema: { type: 'object', properties: {} },
      effect: 'read',
    });
    expect(namesOf(await harness.tools.list())).toEqual(['get_order', 'wipe_order']);
    expect(await harness.tools.search('salary', { user: customer })).toEqual([]);
    expect(await harness.tools.search('salaries', { user: staff })).toEqual([{ name: 'get_salary', score: 1 }]);
  });

  test('call refuses what an agent would be refused', async () => {
    const { tools } = (await open()).harness;
    await expect(tools.call('get_salary', {}, { user: customer })).rejects.toMatchObject({ code: 'forbidden' });
    await expect(tools.call('wipe_order', { id: 1 })).rejects.toMatchObject({ code: 'invalid_arguments' });
    await expect(tools.call('wipeOrder')).rejects.toThrow('Did you mean "wipe_order"?');
    await expect(tools.call('get_order', {}, { user: undefined })).rejects.toMatchObject({ code: 'invalid_user' });
    await expect(tools.call('get_order', {}, { usr: staff })).rejects.toThrow('Did you mean "user"?');
  });

  test('a viewer is always themselves, and reaches only what an agent or a permission gives them', async () => {
    const { harness } = await open();
    const { tools } = harness.as(customer);
    expect(namesOf(await tools.list({ user: { ...customer, roles: ['staff'] } }))).toEqual([
      'get_order',
      'get_profile',
    ]);
    expect(await tools.call('get_order', { id: 's' })).toEqual({ id: 'c' });
    expect(namesOf(await tools.search('order'))).toEqual(['get_order']);
    for (const name of ['wipe_order', 'get_salary', 'get_salari']) {
      const error = await tools.call(name).catch((thrown) => thrown);
      expect(error.code).toBe('unknown_tool');
      expect(error.hint).not.toMatch(/wipe|salary/);
    }
    const asOther = [tools.list({ user: staff }), tools.call('get_salary', {}, { user: staff })];
    for (const refused of await Promise.allSettled([...asOther, tools.reload(), tools.probe('get_order')]))
      expect(refused.reason.code).toBe('forbidden');
    expect(await harness.as({ id: 'a', roles: ['admin'] }).tools.call('wipe_order')).toBe('done');
  });

  test('a call that needs approval waits, and a key joins it', async () => {
    const tool = testTool('pay', 'write', () => 'paid', { approval: true });
    const { harness } = await openTestHarness({ tools: [tool] });
    const call = () => harness.tools.call('pay', {}, { idempotencyKey: 'k' });
    await expect(call()).rejects.toMatchObject({ code: 'call_waiting' });
    const [wait] = await harness.waits.list();
    await harness.decide(wait.id, { action: 'approve', ...OPERATOR });
    expect(await call()).toBe('paid');
    expect(tool.execute).toHaveBeenCalledOnce();
  });

  test('the OpenAPI document is valid, with odd names and recursive schemas', async () => {
    const node = z.object({
      name: z.string(),
      get children() {
        return z.array(node);
      },
    });
    const tools = [
      testTool('a b/c', 'read', undefined, { inputSchema: z.object({ tree: node }), outputSchema: node }),
      testTool('a_b_c', 'write', undefined, { examples: [{ id: '1' }], tags: ['x'] }),
    ];
    const document = await (await openTestHarness({ tools })).harness.tools.openapi();
    expect(Object.keys(document.paths)).toEqual(['/v1/tools/a%20b%2Fc', '/v1/tools/a_b_c']);
    const output = Object.entries(document.components.schemas).find(([name]) => name.endsWith('.output'));
    expect(output[1].properties.children.items).toEqual({ $ref: `#/components/schemas/${output[0]}` });
    expect(await validate(document)).toMatchObject({ valid: true });
  });
});

onEachStore('probes', (newStore) => {
  test('a probe measures past the cache, and its tags outlive the process', async () => {
    const store = await newStore();
    let [running, most] = [0, 0];
    async function slow() {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve, 120));
      running--;
    }
    const tools = [testTool('slow', 'read', slow, { cache: true, examples: [{ id: '7' }] })];
    const { harness } = await openTestHarness({ store, tools });
    const probe = await harness.tools.probe('slow', { calls: 4, concurrency: 2 });
    expect(probe).toMatchObject({ calls: 4, failures: 0 });
    expect(probe.latencyMs.p50).toBeGreaterThan(100);
    expect(tools[0].execute.mock.calls.map(([args]) => args.id).join('')).toBe('77777');
    expect(most).toBeLessThanOrEqual(2);
    expect(await (await openTestHarness({ store, tools })).harness.tools.probes()).toEqual([probe]);
  });
});

test('a probe never runs a write, even as a fallback', async () => {
  const tools = [
    testTool('w', 'write'),
    testTool('i', 'idempotent'),
    testTool('r', 'read', undefined, { fallback: 'w' }),
  ];
  const { harness } = await openTestHarness({ tools });
  for (const { name, execute } of tools) {
    await expect(harness.tools.probe(name)).rejects.toMatchObject({ code: 'not_probed' });
    expect(execute).not.toHaveBeenCalled();
  }
});
