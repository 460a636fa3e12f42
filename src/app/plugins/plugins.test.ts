import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { byStep, calling, openAgent, openTestHarness, resultsSeen, testTool } from '../../../test/support/harness.ts';
import { tempFolder } from '../../../test/support/stores.ts';
import { createHarness, defineEvents, definePlugin, field, recordOnly, route } from '../../index.ts';
import { deploy } from '../harness.ts';

const user = { id: 'ana' };
const task = { agent: 'main', user, session: 'chat', input: 'Hello.' };
const CARD = '4111 1111 1111 1111';

function tally({ version = 1, reduce = (own) => (own.count += 1) } = {}) {
  const reducers = { 'tally.counted': reduce };
  const events = defineEvents({ name: 'tally', version, initial: () => ({ count: 0 }), reducers });
  const seen = [];
  const middleware = {
    input(scope, input) {
      events.append(scope, { type: 'tally.counted', card: CARD });
      seen.push(events.of(scope.session.state).count);
      return input;
    },
  };
  return { seen, plugins: [definePlugin({ name: 'tally', events, middleware })] };
}

describe('a plug-in adds', () => {
  test('keys, members of the harness and jobs', async () => {
    const [accepted, run, close] = [vi.fn(), vi.fn(), vi.fn()];
    const plugin = definePlugin({
      name: 'greeter',
      config: { greetEvery: field.durationMs },
      agentConfig: { tone: field.name },
      taskKeys: { ticket: field.count.optional() },
      jobs: [{ name: 'greet', everyMs: 1000, run }],
      start: (_host, { config, agents }) => ({
        accept: (given) => accepted(given),
        api: (viewer) => ({ greeter: () => [viewer?.id, config.greetEvery, agents.get('main').tone] }),
        close,
      }),
    });
    const { harness } = await openAgent(['Hi.'], { plugins: [plugin], greetEvery: '2s', agent: { tone: 'warm' } });
    await harness.execute({ ...task, ticket: 7 });
    await harness.work({ until: 'idle' });

    expect(harness.as(user).greeter()).toEqual(['ana', 2000, 'warm']);
    expect(accepted).toHaveBeenCalledWith({ ticket: 7 });
    expect(run.mock.calls[0][0].harness).toBe(harness);
    await harness.close();
    expect(close).toHaveBeenCalledOnce();
  });

  test('a kind of tool, from YAML and in files of tools', async () => {
    const folder = tempFolder();
    const files = {
      'fixed.js': `import { definePlugin, field } from '${new URL('../../index.ts', import.meta.url)}';
        const build = (text) => ({ effect: 'read', execute: () => text });
        export default definePlugin({ name: 'fixed', toolKinds: { fixedText: { schema: field.text, build } } });`,
      'longrein.yaml': `store: ':memory:'\nplugins: ./fixed.js\ntools: [{ name: a, description: A., fixed_text: one }, more.yaml]`,
      'more.yaml': '{ name: b, description: B., endpoints: [{ fixed_text: two }] }',
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    await using harness = await createHarness(join(folder, 'longrein.yaml'));

    expect(await harness.tools.call('a', {}, { user })).toBe('one');
    expect(await harness.tools.call('b', {}, { user })).toBe('two');
    await expect(deploy({ tools: [{ name: 'a', description: 'A.', fixedText: 'one' }] })).rejects.toThrow('fixedText');
  });
});

describe("what a plug-in's middleware changes", () => {
  const withMiddleware = (middleware) => [definePlugin({ name: 'mine', middleware })];
  const forbid = (word) => (subject) => (JSON.stringify(subject).includes(word) ? { block: 'No.' } : undefined);

  test('is masked before a model gets it', async () => {
    const add = (text) => `${text} ${CARD}`;
    const plugins = withMiddleware({
      input: (_scope, input) => add(input),
      plan: (_scope, draft) => ({ ...draft, instructions: add(draft.instructions) }),
      result: (_scope, _call, _tool, result) => ({ ...result, content: add(result.content) }),
      ask: (_scope, { request, ...rest }, next) =>
        next({ ...rest, request: { ...request, messages: [...request.messages, { role: 'user', content: CARD }] } }),
    });
    const tools = [testTool('look', 'read')];
    const { harness, model } = await openAgent([calling('look'), 'Done.'], { plugins, tools });

    expect((await harness.execute(task)).status).toBe('completed');
    expect(resultsSeen(model)[0]).toMatch(/^done .+/);
    expect(JSON.stringify(model.requests)).not.toContain(CARD);
  });

  test.for([
    ['input', { input: () => 'forbidden' }],
    ['output', { ask: async (_scope, question, next) => ({ ...(await next(question)), text: 'forbidden' }) }],
    ['calls', { admit: (_scope, _call, admitted) => ({ ...admitted, input: { id: 'forbidden' } }) }],
  ])('is judged by the guardrails on %s', async ([at, middleware]) => {
    const [tool, check] = [testTool('pay', 'write'), vi.fn(forbid('forbidden'))];
    const agent = { guardrails: { [at]: [check] } };
    const script = byStep(...(at === 'calls' ? [calling('pay')] : []), 'Done.');
    const { harness } = await openAgent(script, { plugins: withMiddleware(middleware), tools: [tool], agent });
    const run = await harness.execute(task);

    expect(check).toHaveReturnedWith({ block: 'No.' });
    expect(run.text).not.toContain('forbidden');
    expect(tool.execute).not.toHaveBeenCalled();
  });

  test('is changed alike in a replay', async () => {
    const plugins = withMiddleware({
      input: (_scope, input) => `${input}!`,
      plan: (_scope, draft) => ({ ...draft, instructions: 'Be brief.' }),
      admit: () => ({ outcome: 'refused', content: 'Not today.' }),
    });
    const tools = [testTool('pay', 'write')];
    const { harness } = await openAgent(byStep(calling('pay'), 'Done.'), { plugins, tools });
    expect(await harness.replay((await harness.execute(task)).id)).toMatchObject({ same: true });
  });
});

describe('a session', () => {
  const inFile = () => ({ store: join(tempFolder(), 'store.db') });

  test('with the events of a plug-in that is gone opens, goes on, replays and verifies', async () => {
    const store = inFile();
    const first = await openAgent(byStep('One.'), { ...store, plugins: tally().plugins });
    const { id } = await first.harness.execute(task);
    await first.harness.close();

    const { harness } = await openAgent(byStep('Two.'), store);
    const events = await Array.fromAsync(await harness.as(user).runs.events(id));
    expect(events.map(({ type }) => type)).toContain('tally.counted');
    expect(JSON.stringify(events)).not.toContain(CARD);
    expect(await harness.execute(task)).toMatchObject({ status: 'completed', text: 'Two.' });
    expect(await harness.replay(id)).toMatchObject({ same: true });
    expect(await harness.audit.verify()).toMatchObject({ ok: true });
    await harness.close();

    const back = tally();
    await (await openAgent(byStep('Three.'), { ...store, plugins: back.plugins })).harness.execute(task);
    expect(back.seen).toEqual([2]);
  });

  test('outlives a reducer that throws, whose state nobody gets until it is mended', async () => {
    const store = inFile();
    const broken = tally({ reduce: (own) => (own.count++, own.missing.field) });
    const first = await openAgent(byStep('One.'), { ...store, plugins: broken.plugins });
    const run = await first.harness.execute(task);
    expect(run).toMatchObject({ status: 'failed', error: { message: expect.stringContaining('at tally.counted') } });
    await first.harness.close();

    const mended = tally({ version: 2 });
    const { harness } = await openAgent(byStep('Two.'), { ...store, plugins: mended.plugins });
    expect(await harness.execute(task)).toMatchObject({ status: 'completed' });
    expect(mended.seen).toEqual([2]);
    expect(await harness.audit.verify()).toMatchObject({ ok: true });
  });

  test.for(['observe', 'afterTry', 'ending'])('goes on when `%s` throws or rejects, with one alert', async (point) => {
    const plugins = [
      definePlugin({ name: 'throws', middleware: { [point]: () => null.field } }),
      definePlugin({ name: 'rejects', middleware: { [point]: async () => null.field } }),
    ];
    const tools = [testTool('pay', 'write')];
    const { harness, logged } = await openAgent(byStep(calling('pay'), 'Done.'), { plugins, tools });
    expect(await harness.execute(task)).toMatchObject({ status: 'completed', text: 'Done.' });
    expect(logged.map(({ code }) => code)).toEqual(['plugin_failed', 'plugin_failed']);
  });

  test("takes no event of the kernel's from a plug-in", () => {
    const events = defineEvents({ name: 'a', version: 1, initial: () => ({}), reducers: { 'run.ended': recordOnly } });
    expect(() => events.append({ append() {} }, { type: 'run.ended' })).toThrow('cannot append "run.ended"');
  });
});

const eventsOf = (name, type) =>
  defineEvents({ name, version: 1, initial: () => ({}), reducers: { [type]: recordOnly } });
const kind = { schema: z.string(), build() {} };

test.for([
  [[{ name: 'masking' }], 'the name "masking", which Longrein has'],
  [[{}, {}], 'the name "mine", which the plug-in "mine" has'],
  [[{ name: undefined }], 'name is missing'],
  [[{ config: { store: z.string() } }], 'the config key "store"'],
  [[{ config: { pii: z.string() } }], 'the config key "pii"'],
  [[{ config: { aB: z.string() } }, { name: 'b', config: { a_b: z.string() } }], 'the config key "a_b"'],
  [[{ config: { cap: 3 } }], 'a Zod schema'],
  [[{ agentConfig: { model: z.string() } }], 'the agent key "model"'],
  [[{ taskKeys: { user: z.string() } }], 'the task key "user"'],
  [[{ toolKinds: { http: kind } }], 'the tool kind "http"'],
  [[{ toolKinds: { approval: kind } }], 'the tool kind "approval"'],
  [[{ name: 'run', events: eventsOf('run', 'run.noted') }], 'the event types "run.*"'],
  [[{ events: eventsOf('other', 'other.noted') }], 'has events named "other"'],
  [[{ events: eventsOf('mine', 'noted') }], 'a reducer for "noted"'],
  [[{ midleware: {} }], 'Did you mean "middleware"?'],
  [[{ middleware: { admitt() {} } }], 'Did you mean "admit"?'],
  [[{ jobs: [{ name: 'job', run() {} }] }], 'everyMs is missing'],
  [[{ jobs: [], start: () => ({ jobs: [] }) }], 'gives `jobs` twice'],
  [[{ start: async () => ({}) }], 'has an async `start`'],
  [[{ start: () => ({ api: () => ({ execute() {} }) }) }], 'adds `execute` to the harness'],
])('a clash or a malformed plug-in is refused: %$', async ([definitions, message]) => {
  const plugins = definitions.map((definition) => definePlugin({ name: 'mine', ...definition }));
  await expect(openTestHarness({ plugins })).rejects.toThrow(message);
});

test('a route that is taken is refused', async () => {
  const routes = () => [route({ method: 'GET', path: '/v1/runs/:other', summary: 'Mine.', handle() {} })];
  const { harness } = await openTestHarness({ plugins: [definePlugin({ name: 'mine', routes })] });
  await expect(harness.serve({ port: 0 })).rejects.toThrow('"server" and "mine" both have a route GET /v1/runs/:id');
});

test('only a result of definePlugin is taken', async () => {
  await expect(deploy({ plugins: [{ name: 'mine' }] })).rejects.toThrow('a result of `definePlugin`');
});
