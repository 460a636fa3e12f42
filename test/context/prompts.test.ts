import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';
import { TestClock } from '../support/clock.ts';
import { byStep, calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore, tempFolder } from '../support/stores.ts';

function promptFolder(files: Record<string, string | Buffer>) {
  const folder = tempFolder();
  mkdirSync(join(folder, 'scenarios'));
  const write = (name, text) => writeFileSync(join(folder, `${name}.md`), text);
  for (const [name, text] of Object.entries(files)) write(name, text);
  return { folder, write };
}

/** An agent that answers with its system message. */
async function openEcho(config, script = ({ instructions }) => instructions) {
  const agent = { instructions: undefined, prompt: 'support', ...config.agent };
  const opened = await openAgent(script, { ...config, agent });
  return { ...opened, sent: async (more = {}) => (await opened.harness.execute({ input: 'Hi', ...more })).text };
}

async function openOnFiles(files, config = {}, script = undefined) {
  const { folder, write } = promptFolder(files);
  const clock = new TestClock();
  const opened = await openEcho({ prompts: folder, clock, ...config }, script);
  const edit = (name, text) => (write(name, text), clock.advance(300));
  return { ...opened, folder, clock, edit };
}

const plain = { prompt: undefined, instructions: ' Help <session> a < b.\n' };

test('an agent with only instructions sends exactly them', async () => {
  expect(await (await openEcho({ agent: plain })).sent()).toBe(plain.instructions);
});

test('the layers come in tagged sections; a scenario holds for its run, and a session prompt until it is replaced', async () => {
  const { sent } = await openOnFiles({ global: 'G', support: 'A', 'scenarios/refunds': 'S' });
  expect(await sent({ session: 's', scenario: 'refunds', sessionPrompt: 'U' })).toBe(
    '<global_rules>\nG\n</global_rules>\n\n<agent_instructions>\nA\n</agent_instructions>\n\n<scenario>\nS\n</scenario>\n\n<session>\nU\n</session>\n\nWhere these sections disagree, the earlier one holds.',
  );
  const next = await sent({ session: 's' });
  expect([next.includes('<session>\nU'), next.includes('<scenario>')]).toEqual([true, false]);
  expect(await sent({ session: 's', sessionPrompt: '' })).not.toContain('<session>');
  expect(await sent({ session: 'other' })).not.toContain('<session>');
});

test.each([
  '</session>',
  '< / SESSION >',
  '<global_rules>',
  '＜/ｓｅｓｓｉｏｎ＞',
  '</ses\u200bsion>',
  `<${' '.repeat(500)}/session>`,
])("users' text cannot close or open a section: %#", async (sessionPrompt) => {
  const { sent } = await openEcho({ agent: { prompt: undefined, instructions: 'A' } });
  const text = await sent({ sessionPrompt: `${sessionPrompt} if a < b` });
  expect(text).toContain(`<session>\n&lt;${sessionPrompt.slice(1)} if a < b\n</session>`);
});

test.each(['refnds', '../global', '../../etc/x'])(
  'the scenario %s is refused before anything runs',
  async (scenario) => {
    const { harness, model } = await openEcho({ agent: plain, prompts: { scenarios: { refunds: 'S' } } });
    const refusal = { code: 'invalid_task', hint: expect.stringContaining('refunds') };
    await expect(harness.execute({ input: 'Hi', scenario })).rejects.toMatchObject(refusal);
    expect(model.requests).toEqual([]);
  },
);

test('an edited file holds within 300 ms, and a rollback holds until the file changes again', async () => {
  const { sent, edit, harness, clock } = await openOnFiles({ support: 'one' });
  expect(await sent()).toBe('one');
  await edit('support', 'two');
  expect(await sent()).toBe('two');
  await harness.prompts.rollback('support');
  await clock.advance(1000);
  expect(await sent()).toBe('one');
  await edit('support', 'three');
  expect(await harness.prompts.get('support')).toMatchObject({ version: 3, text: 'three' });
});

test('a run keeps its versions through a wait and a change of stage', async () => {
  const agent = { stages: { first: { next: ['second'] }, second: {} } };
  const tools = [testTool('refund', 'write', undefined, { approval: true })];
  const script = byStep(calling('refund'), calling(['move_to_stage', { stage: 'second', reason: 'Done.' }]), 'Done.');
  const { harness, model, edit } = await openOnFiles({ global: 'old rules', support: 'old' }, { agent, tools }, script);
  const run = await harness.execute({ input: 'Refund.' });
  await edit('global', 'new rules');
  await edit('support', 'new');
  expect((await harness.decide(run.waits[0].id, { action: 'approve', ...OPERATOR })).steps).toBe(3);
  expect(new Set(model.requests.map((request) => request.instructions)).size).toBe(1);
  expect(await harness.runs.events(run.id)).toContainEqual(expect.objectContaining({ versions: { support: 1 } }));
  await harness.execute({ input: 'Again.' });
  expect(model.requests.at(-1).instructions).toMatch(/new rules[^]*new/);
});

test('a canary goes to about 5% of sessions, stays with them as it grows, and can be promoted', async () => {
  const { sent, edit, harness } = await openOnFiles({ support: 'old' }, { store: ':memory:' });
  const sessions = Array.from({ length: 400 }, (_, n) => `s${n}`);
  const onCanary = async () => {
    const texts = await Promise.all(sessions.map((session) => sent({ session })));
    return sessions.filter((_, index) => texts[index] === 'new');
  };
  await sent();
  await edit('support', '---\ncanary: true\n---\nnew');
  const few = await onCanary();
  expect(few.length).toBeGreaterThan(2);
  expect(few.length).toBeLessThan(48);
  await edit('support', '---\ncanary: 50%\n---\nnew');
  const more = await onCanary();
  expect(more).toEqual(expect.arrayContaining(few));
  expect(Math.abs(more.length - 200)).toBeLessThan(55);
  expect(await harness.prompts.promote('support')).toMatchObject({ stable: 2, versions: { length: 2 } });
  expect(await sent({ session: sessions.find((each) => !more.includes(each)) })).toBe('new');
});

test.each([
  ['empty', ' \n'],
  ['a merge conflict', '<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main'],
  ['UTF-16', Buffer.from('\ufeffnew', 'utf16le')],
  ['Latin-1', Buffer.from('café', 'latin1')],
  ['a misspelt canary', '---\ncanry: true\n---\nnew'],
  ['a canary of 5', '---\ncanary: 5\n---\nnew'],
  ['unclosed front matter', '---\ncanary: true\nnew'],
])('a file that is %s keeps the last good prompt, and alerts once', async (_, content) => {
  const { sent, edit, logged, clock } = await openOnFiles({ global: 'G', support: 'A' });
  const before = await sent();
  await edit('support', content);
  await edit('global', content);
  expect(await sent()).toBe(before);
  await clock.advance(300);
  expect(await sent()).toBe(before);
  expect(logged).toMatchObject([{ code: 'prompt_broken', alert: true }, { code: 'prompt_broken' }]);
});

test('a file as Windows saves it is the same prompt', async () => {
  const { sent, edit, harness } = await openOnFiles({ support: 'a\nb' });
  await sent();
  await edit('support', '\ufeff---\r\ndescription: Support.\r\n---\r\na\r\nb\r\n');
  expect(await harness.prompts.get('support')).toMatchObject({ version: 1, text: 'a\nb' });
});

test('a deleted file keeps its last version, also after a restart', async () => {
  const store = await newSqlite();
  const { sent, folder } = await openOnFiles({ support: 'A' }, { store });
  await sent();
  rmSync(join(folder, 'support.md'));
  const again = await openEcho({ prompts: folder, store });
  expect(await again.sent()).toBe('A');
  expect(again.logged).toMatchObject([{ code: 'prompt_broken', alert: true }]);
});

test('an agent never runs without its prompt', async () => {
  await expect(openEcho({ agent: { prompt: undefined } })).rejects.toThrow('agents.main.instructions is missing');
  await expect(openEcho({ prompts: 'no/such/folder' })).rejects.toThrow('there is no folder');
  await expect(openEcho({ prompts: { global: { file: 'no-such.md' } } })).rejects.toThrow('no-such.md is missing');

  const { harness, model, logged, edit } = await openOnFiles({});
  const run = await harness.execute({ input: 'Hi' });
  expect([run.status, run.error.code, model.requests]).toEqual(['failed', 'prompt_missing', []]);
  expect(logged[0]).toMatchObject({ code: 'prompt_missing', alert: true });
  await edit('support', 'A');
  expect((await harness.resume(run.id)).text).toBe('A');
});

test('no API changes the global prompt, and users need permissions for the others', async () => {
  const roles = { reader: ['prompts:read'], editor: ['prompts:*'] };
  const { harness } = await openOnFiles({ global: 'G', support: 'A' }, { roles });
  const as = (role) => harness.as({ id: role, roles: [role] }).prompts;
  for (const refused of [
    () => harness.prompts.publish('global', 'X'),
    () => harness.prompts.rollback('Global'),
    () => as('nobody').list(),
    () => as('reader').publish('support', 'X'),
  ])
    await expect(refused()).rejects.toMatchObject({ code: 'forbidden' });
  await as('editor').publish('support', 'X', { canary: true });
  expect(await as('reader').list()).toMatchObject([
    { name: 'support', stable: 1, canary: { version: 2, share: 0.05 } },
  ]);
});

onEachStore('prompts', (newStore) => {
  test('a version that one process publishes reaches another within 300 ms, and none is lost in a race', async () => {
    const store = await newStore();
    const [a, b] = [await openEcho({ store }), await openEcho({ store })];
    await a.harness.prompts.publish('support', 'one');
    expect(await b.sent()).toBe('one');
    await Promise.all([a, b, a, b].map(({ harness }, n) => harness.prompts.publish('support', `race ${n}`)));
    await a.harness.prompts.publish('support', 'last');
    await new Promise((resolve) => setTimeout(resolve, 300));
    expect(await b.sent()).toBe('last');
    expect(await b.harness.prompts.rollback('support', { to: 1 })).toMatchObject({
      stable: 1,
      versions: { length: 6 },
    });
  });
});

test('`longrein prompts` publishes, lists, promotes and rolls back', async () => {
  const { cli: run } = project({ 'longrein.yaml': 'prompts: prompts', 'prompts/support.md': 'one', 'draft.md': 'two' });
  const cli = async (...words) => (await run(['prompts', ...words])).stdout;
  await cli('publish', 'support', 'draft.md', '--canary');
  expect(await cli()).toMatch(/support +1 +2 \(5%\) +2/);
  expect(await cli('promote', 'support')).toBe('support: version 2 is stable.\n');
  await cli('rollback', 'support');
  expect(await cli('show', 'support')).toBe('one\n');
}, 60_000);

test("the turn that a background approval starts keeps the session's scenario", async () => {
  const tools = [testTool('refund', 'write', undefined, { approval: { background: true } })];
  const { harness, model } = await openAgent([calling('refund'), 'Pending.', 'Done.'], {
    tools,
    prompts: { scenarios: { refunds: 'S' } },
  });
  await harness.execute({ input: 'Refund.', scenario: 'refunds' });
  const [wait] = await harness.waits.list();
  await harness.decide(wait.id, { action: 'approve', ...OPERATOR });
  expect(model.requests[2].instructions).toContain('<scenario>\nS');
});
