import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createHarness, LongreinError } from 'longrein';
import { describe, expect, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { newSqlite, tempFolder, TEST_KEY } from '../support/stores.ts';

const MODEL = 'models:\n  main: { provider: openai-compatible, model: m, base_url: "http://localhost/v1" }\n';
const AGENT = `${MODEL}agents:\n  My_Agent:\n    model: main\n    instructions: Help.\n`;

function fromYaml(text) {
  const file = join(tempFolder(), 'longrein.yaml');
  writeFileSync(file, text);
  return deploy(file);
}

async function messageOf(work) {
  const error = await work.then(
    () => 'no error',
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(LongreinError);
  return error.message;
}

describe('a YAML config', () => {
  test("has snake_case keys, but a user's own maps stay as they are, and a variable stays text", async () => {
    vi.stubEnv('STEPS', '7');
    vi.stubEnv('WORDS', 'a: b\n  - c');
    const more =
      '    limits:\n      steps: ${STEPS}\n      Tool-Calls: .inf\n      time: 2 minutes\n    settings: { provider_options: { my_vendor: { top_k: 1 } } }\n';
    const { agents } = await fromYaml(
      `\ufeff${AGENT.replace('Help.', () => '${WORDS} $${KEPT} ${UNSET:-default}')}${more}`.replaceAll('\n', '\r\n'),
    );
    const { instructions, limits, settings } = agents.get('My_Agent');
    expect([instructions, settings]).toEqual([
      'a: b\n  - c ${KEPT} default',
      { providerOptions: { my_vendor: { top_k: 1 } } },
    ]);
    expect(limits).toEqual({ steps: 7, time: 120_000, toolCallsPerMinute: 30, repeats: 3 });
  });

  test.each([
    [
      `${AGENT}    instrutions: x`,
      /longrein.yaml:7: unknown key "instrutions" in agents.My_Agent.\nHint: Did you mean "instructions"/,
    ],
    [`${AGENT}    temperature: 1`, /:7: .*\nHint: It belongs at agents.NAME.settings.temperature/],
    [`${AGENT}    limits: { time: soon }`, /:7: agents.My_Agent.limits.time is wrong.\nHint: .*'30s'/],
    [`${AGENT}    tools: [refund]`, /:7: .*"refund", which matches no tool/],
    [AGENT.replace('model: main', 'model: mian'), /:5: .*\nHint: Did you mean "main"/],
    [AGENT.replace('    model: main\n', ''), /:4: agents.My_Agent.model is missing/],
    [AGENT.replace('Help.', '${NOT_SET_ANYWHERE}'), /:6: the variable NOT_SET_ANYWHERE is not set/],
    [`${AGENT}    stages: { a: { next: [b] } }`, /:7: .*"b", which is no stage/],
    ['models:\n  main: opnai/gpt-5', /:2: .*\nHint: Did you mean "openai"/],
    ['models:\n\tmain: x', /:2: .*\nHint: It is indented with tabs/],
    [AGENT.replace('model: main', 'model:\u00a0main'), /no-break spaces/],
    [`\`\`\`yaml\n${AGENT}\`\`\``, /Remove the lines of ```/],
    [AGENT.replace('model: main', 'model: mian').replaceAll('\n', '\r'), /:5: /],
    ['', /the config is empty/],
  ])('names the line and the mend: %#', async (text, message) => {
    expect(await messageOf(fromYaml(text))).toMatch(message);
  });
});

test.each([
  [{ tools: [{ ...testTool('a', 'read'), effect: undefined }] }, /effect/],
  [{ tools: [testTool('a', 'read', undefined, { aproval: true })] }, /Did you mean "approval"/],
  [{ tools: [testTool('a', 'read', undefined, { bind: { idd: 'user.id' } })] }, /Did you mean "id"/],
  [{ hooks: { onToolcall() {} } }, /Did you mean "onToolCall"/],
  [{ store: 'mysql://localhost/db' }, /"mysql:", which is not a kind of store/],
  [{ store: ':memory:', key: 'short' }, /not 32 bytes in base64/],
  [{ store: 'postgres://localhost/db' }, /needs a master key.*\n.*LONGREIN_KEY/],
])('a wrong config is refused: %#', async (config, message) => {
  expect(await messageOf(createHarness(config))).toMatch(message);
});

test("a database that is not there is named, without the URL's password", async () => {
  const message = await messageOf(
    createHarness({ store: `postgres://me:hunter2@127.0.0.1:${await freePort()}/shop`, key: TEST_KEY }),
  );
  expect(message).toMatch(/PostgreSQL at 127.0.0.1:\d+\/shop: .*ECONNREFUSED/);
  expect(message).not.toContain('hunter2');
});

test('a file that is no store is refused and left as it was', async () => {
  const store = await newSqlite();
  writeFileSync(store, 'my notes, which are not a database at all');
  expect(await messageOf(createHarness({ store }))).toMatch(/not a database/);
  expect(readFileSync(store, 'utf8')).toBe('my notes, which are not a database at all');
});

test('the key file is made once and private; a wrong or lost key is an error, never a new key', async () => {
  const store = await newSqlite();
  await (await createHarness({ store })).close();
  const key = readFileSync(`${store}.key`, 'utf8');
  expect(statSync(`${store}.key`).mode & 0o777).toBe(0o600);
  await expect(createHarness({ store, key: TEST_KEY })).rejects.toMatchObject({ code: 'wrong_key' });
  rmSync(`${store}.key`);
  await expect(createHarness({ store })).rejects.toMatchObject({ code: 'missing_key' });
  vi.stubEnv('LONGREIN_KEY', key);
  await (await createHarness({ store })).close();
  expect(statSync(`${store}.key`, { throwIfNoEntry: false })).toBeUndefined();
});

test.each([
  ['text in place of a task', () => 'Hello', /not an object/],
  ['no input', () => ({}), /no `input`/],
  ['an undefined user', () => ({ input: 'x', user: undefined }), /`user` is undefined/],
  ['a numeric user id', () => ({ input: 'x', user: { id: 7 } }), /`user.id`/],
  ['a misspelt key', () => ({ input: 'x', sesion: 's' }), /Did you mean "session"/],
  ['an unknown agent', () => ({ input: 'x', agent: 'mian' }), /Did you mean "main"/],
  ['a wrong limit', () => ({ input: 'x', limits: { steps: 0 } }), /steps is wrong/],
  ['a cost limit on a model with no price', () => ({ input: 'x', limits: { cost: 1 } }), /has no price/],
  ['a huge input', () => ({ input: 'x'.repeat(17 * 2 ** 20) }), /over 16 million/],
  ['a deep input', () => ({ input: JSON.parse('['.repeat(100) + ']'.repeat(100)) }), /over 64 levels/],
])('a task with %s is refused, and nothing is stored', async (_, task, message) => {
  const { harness } = await openAgent([]);
  expect(await messageOf(harness.execute(task()))).toMatch(message);
  expect(await harness.sessions.list()).toEqual([]);
});

test('a misspelt option is refused, and an edit is never dropped in silence', async () => {
  const pay = testTool('pay', 'write', undefined, { approval: true });
  const { harness } = await openAgent([calling('pay')], { tools: [pay] });
  const { id, waits } = await harness.execute({ input: 'Pay' });
  const approve = (more) => harness.decide(waits[0].id, { action: 'approve', ...OPERATOR, ...more });
  await expect(approve({ arguments: { id: '2' } })).rejects.toThrow('unknown key "arguments"');
  await expect(approve({ result: { id: '2' } })).rejects.toThrow('"approve" takes no `result`');
  await expect(harness.resume(id, { steps: 30 })).rejects.toThrow('unknown key "steps"');
  await expect(harness.work({ until: 'idel' })).rejects.toMatchObject({ code: 'invalid_options' });
  expect(pay.execute).not.toHaveBeenCalled();
});

test('limits for a run that has not started, and a task that will not queue behind a sleep, are refused', async () => {
  const workflows = [{ name: 'nap', run: (flow) => flow.sleep('nap', '1h') }];
  const { harness } = await openAgent(['Hello.'], { workflows });
  const { id } = await harness.submit({ input: 'Hi', whenBusy: 'reject' });
  await expect(harness.resume(id, { limits: { steps: 30 } })).rejects.toThrow('before it has started');
  await harness.execute({ workflow: 'nap', input: {}, session: 's' });
  const submitted = harness.submit({ input: 'Hi', session: 's', whenBusy: 'reject' });
  await expect(submitted).rejects.toMatchObject({ code: 'session_busy' });
});
