import { expect, test } from 'vitest';
import { scriptedModel } from '../../src/testing/index.ts';
import { byStep, calling, openAgent, openTestHarness, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { ANA, BOB, openSql } from './support.ts';

const set = (table, column, value) => (id) => `UPDATE longrein_${table} SET ${column} = ${value} WHERE id = '${id}'`;
const take = (table, column) => (id, other) =>
  set(table, column, `(SELECT ${column} FROM longrein_${table} WHERE id = '${other}')`)(id);
const remove = (table) => (id) => `DELETE FROM longrein_${table} WHERE id = '${id}'`;
const each = (what, table, columns) =>
  columns.map((column) => [`${what} with another's ${column}`, what, take(table, column)]);

// Each with what it hits, and a statement from that thing's id and the id of another user's.
const DAMAGE = [
  ['a removed run, which would free its idempotency key', 'a run', remove('runs')],
  ['a run that is said to have failed', 'a run', set('runs', 'status', "'failed'")],
  ['a run under another name', 'a run', set('runs', 'name', "'other'")],
  ['a run whose first events are hidden', 'a run', set('runs', 'first_seq', 'last_seq')],
  ['a run whose last events are hidden', 'a run', set('runs', 'last_seq', 'first_seq')],
  ...each('a run', 'runs', ['view', 'owner', 'tenant', 'key_id', 'session', 'name_id']),
  ['a removed wait', 'a wait', remove('waits')],
  ['a wait that is hidden as closed', 'a wait', set('waits', 'status', "'closed'")],
  ['a decided wait that is open again', 'a decided wait', set('waits', 'status', "'open'")],
  ['a wait of another kind', 'a wait', set('waits', 'kind', "'timer'")],
  ...each('a wait', 'waits', ['view', 'owner', 'run_id']),
  ['a removed artifact', 'an artifact', remove('artifacts')],
  ['a removed attachment', 'an attachment', remove('artifacts')],
  ['an artifact of another kind', 'an artifact', set('artifacts', 'kind', "'result'")],
  ['an artifact given to nobody', 'an artifact', set('artifacts', 'owner', "'nobody'")],
  ...each('an artifact', 'artifacts', ['payload', 'label', 'owner', 'session']),
];

onEachStore('verifying what lies beside the chains', (newStore) => {
  async function written() {
    const store = await newStore();
    const statement = async (_, call) => (await call.artifacts.put({ name: 's.txt', data: call.user.id })).id;
    const { harness } = await openAgent(byStep(calling('refund'), 'Done.'), {
      store,
      tools: [testTool('refund', 'write', statement, { approval: true, repeatable: true })],
    });
    async function use(user) {
      const task = { input: 'Hi', user, session: user.id };
      const { waits } = await harness.execute({
        ...task,
        attachments: [{ name: 'a.txt', mediaType: 'text/plain', data: Buffer.from('Attached.') }],
      });
      const run = await harness.decide(waits[0].id, { action: 'approve', operator: true });
      const waiting = await harness.execute(task);
      const attachment = (await harness.artifacts.list({ user, session: user.id })).find(
        ({ name }) => name === 'a.txt',
      );
      return {
        'a run': run.id,
        'a wait': waiting.waits[0].id,
        'a decided wait': waits[0].id,
        'an artifact': run.artifacts.find(({ name }) => name === 's.txt').id,
        'an attachment': attachment.id,
      };
    }
    return { harness, ana: await use(ANA), bob: await use({ ...BOB, tenant: 'b' }), sql: await openSql(store) };
  }

  test('each change is found and named, and none once it is undone', async () => {
    const { harness, ana, bob, sql } = await written();
    const tables = ['runs', 'waits', 'artifacts'];
    for (const table of tables) await sql(`CREATE TABLE kept_${table} AS SELECT * FROM longrein_${table}`);
    for (const [name, what, damage] of DAMAGE) {
      await sql(damage(ana[what], bob[what]));
      const { ok, problems } = await harness.audit.verify();
      expect(ok, name).toBe(false);
      expect(problems.map(({ message }) => message).join(), name).toContain(ana[what]);
      for (const table of tables) {
        await sql(`DELETE FROM longrein_${table}`);
        await sql(`INSERT INTO longrein_${table} SELECT * FROM kept_${table}`);
      }
      expect((await harness.audit.verify()).problems, name).toEqual([]);
    }
  }, 120_000);

  test("a run's earlier row, and a row that was made up, are found", async () => {
    const { harness, ana, sql } = await written();
    const [waiting] = await harness.runs.list({ user: ANA, status: 'waiting' });
    const [{ view }] = await sql('SELECT view FROM longrein_runs WHERE id = ?', waiting.id);
    await harness.decide(ana['a wait'], { action: 'deny', operator: true });
    await sql('UPDATE longrein_runs SET view = ? WHERE id = ?', view, waiting.id);
    await sql(
      `INSERT INTO longrein_runs VALUES ('run_new', 's', 'o', 't', 'k', 'n', 'main', 'completed', 1, 1, 0, ?)`,
      view,
    );
    expect((await harness.audit.verify()).problems.map(({ message }) => /run_\w+/.exec(message)[0])).toEqual([
      waiting.id,
      'run_new',
    ]);
  });

  test("a hand-over, and a child's artifact that went with the child, are no damage", async () => {
    const file = async (_, call) => (await call.artifacts.put({ name: 's.txt', data: 'S' })).id;
    const agent = (model, more) => ({ model, instructions: 'Help.', description: 'Helps.', ...more });
    const { harness } = await openTestHarness({
      store: await newStore(),
      tools: [testTool('file', 'read', file)],
      models: {
        front: scriptedModel(byStep(calling(['hand_over_to_back', { reason: 'Yours.' }]))),
        back: scriptedModel([calling(['ask_clerk', { task: 'File it.' }]), 'Done.']),
        clerk: scriptedModel(byStep(calling('file'), 'Filed.')),
      },
      agents: {
        front: agent('front', { agents: [{ name: 'back', handOver: true }] }),
        back: agent('back', { agents: ['clerk'] }),
        clerk: agent('clerk', { tools: ['file'] }),
      },
    });
    const run = await harness.execute({ agent: 'front', input: 'Hi', user: ANA, session: 's' });
    expect(run).toMatchObject({ agent: 'back', artifacts: [{ name: 's.txt' }] });
    const child = (await harness.runs.list({ user: ANA })).find(({ parentRunId }) => parentRunId);
    await harness.sessions.delete(child.session, { user: ANA });
    expect((await harness.audit.verify()).problems).toEqual([]);
  });

  test('a task and a decision that no worker has read yet are no damage', async () => {
    const { harness, ana } = await written();
    await harness.submit({
      input: 'Later',
      user: ANA,
      session: 'other',
      attachments: [{ name: 'b.txt', mediaType: 'text/plain', data: Buffer.from('B') }],
    });
    await harness.decide(ana['a wait'], { action: 'approve', operator: true, drive: false });
    expect((await harness.audit.verify()).problems).toEqual([]);
  });
});
