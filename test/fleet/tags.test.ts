import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { byStep, calling, OPERATOR, openAgent, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';

onEachStore('worker tags', (newStore) => {
  /** Nodes with the same tools, which note where they ran. */
  async function fleet(script, render = {}) {
    const [store, ran] = [await newStore(), []];
    async function query(statement) {
      const database = await openDatabase(store, systemClock);
      return database.query(statement).finally(() => database.close());
    }
    async function node(name, work?) {
      const tool = (toolName, effect, more = {}) =>
        testTool(toolName, effect, () => void ran.push(`${toolName} on ${name}`), more);
      const tools = [
        tool('look', 'read'),
        tool('render', 'write', { tags: ['reports', 'cpu-heavy'], ...render }),
        tool('crunch', 'read', { tags: ['cpu-heavy'] }),
        tool('embed', 'read', { tags: ['gpu'] }),
        testTool('block', 'read', () => blocked.promise, { tags: ['cpu-heavy'] }),
      ];
      const workflows = [
        { name: 'both', run: (flow) => Promise.all([flow.tool('a', 'crunch', {}), flow.tool('b', 'embed', {})]) },
        { name: 'block', run: (flow) => flow.tool('a', 'block', {}) },
      ];
      const opened = await openAgent(script, { store, tools, workflows });
      if (work) void opened.harness.work(work);
      for (const tag of work?.tags ?? [])
        await expect.poll(() => query(sql`SELECT 1 FROM longrein_worker_tags WHERE tag = ${tag}`)).toHaveLength(1);
      return opened;
    }
    const blocked = Promise.withResolvers();
    const waiting = async () => (await query(sql`SELECT 1 FROM longrein_sessions WHERE tag <> ''`)).length;
    return { node, ran, query, blocked, waiting };
  }
  const REPORT = byStep(calling('look'), calling('render'), calling(['look', { id: 'again' }]), 'Done.');

  test('a run moves to the tagged worker for the call and stays there, and its caller gets the answer', async () => {
    const { node, ran } = await fleet(REPORT);
    await node('big', { tags: ['cpu-heavy'] });
    const { harness } = await node('library');
    const run = await harness.execute({ input: 'Go' });
    expect([run.text, ran]).toEqual(['Done.', ['look on library', 'render on big', 'look on big']]);
    expect((await harness.audit.verify()).ok).toBe(true);
  });

  test('a tag that no worker carries moves nothing', async () => {
    const { node, ran } = await fleet(REPORT);
    await node('other', { tags: ['gpu'] });
    await (await node('small', {})).harness.execute({ input: 'Go' });
    expect(ran).toEqual(['look on small', 'render on small', 'look on small']);
  });

  test('an approved call runs on the tagged worker, wherever it was decided', async () => {
    const { node, ran } = await fleet(byStep(calling('render'), 'Done.'), { approval: true });
    await node('big', { tags: ['cpu-heavy'] });
    const { harness } = await node('small', {});
    const { waits } = await harness.execute({ input: 'Go' });
    const run = await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR });
    expect([run.text, ran]).toEqual(['Done.', ['render on big']]);
  });

  test('a probed tag counts as a declared one', async () => {
    const { node, ran, query } = await fleet(byStep(calling('look'), 'Done.'));
    await node('big', { tags: ['cpu-heavy'] });
    const report = JSON.stringify({ tool: 'look', tags: ['cpu-heavy'] });
    await query(sql`INSERT INTO longrein_tool_probes (tool, probed_at, report) VALUES ('look', 0, ${report})`);
    const { harness } = await node('small');
    await harness.work({ until: 'idle' });
    await harness.execute({ input: 'Go' });
    expect(ran).toEqual(['look on big']);
  });

  test('a probe measures the tool in its own process', async () => {
    const { node, ran } = await fleet(REPORT);
    await node('big', { tags: ['cpu-heavy'] });
    await (await node('library')).harness.tools.probe('crunch', { calls: 2 });
    expect(new Set(ran)).toEqual(new Set(['crunch on library']));
  });

  test('a misspelt tag is reported', async () => {
    const { logged } = await (await fleet(REPORT)).node('big', { tags: ['cpu-havy'] });
    expect(logged).toMatchObject([{ code: 'tag_unknown', message: expect.stringContaining('"cpu-heavy"') }]);
  });

  test.each([{}, { workflow: 'both' }])('calls side by side each find their own workers (%o)', async (task) => {
    const { node, ran } = await fleet(byStep(calling('crunch', 'embed'), 'Done.'));
    await node('big', { tags: ['cpu-heavy'] });
    await node('card', { tags: ['gpu'] });
    // Until the first has heard of the second.
    await sleep(1600);
    const run = await (await node('library')).harness.execute({ input: 'Go', ...task });
    expect([run.status, ran.toSorted()]).toEqual(['completed', ['crunch on big', 'embed on card']]);
  });

  test('a run waits for a busy tagged worker at no cost, and can be cancelled meanwhile', async () => {
    const { node, ran, blocked, waiting } = await fleet(REPORT);
    const big = await node('big', { tags: ['cpu-heavy'], concurrency: 1 });
    const blocking = big.harness.execute({ workflow: 'block', input: null });
    const { harness } = await node('small', {});
    const [kept, cancelled] = [harness.stream({ input: 'Go' }), harness.stream({ input: 'Go' })];
    await expect.poll(waiting).toBe(2);
    const events = await harness.runs.events(kept.runId);
    await sleep(1200);
    expect([(await harness.runs.get(kept.runId)).status, await harness.runs.events(kept.runId)]).toEqual([
      'queued',
      events,
    ]);

    await harness.cancel(cancelled.runId);
    blocked.resolve('free');
    const ended = await Promise.all([kept.result, cancelled.result, blocking]);
    expect(ended.map(({ status }) => status)).toEqual(['completed', 'cancelled', 'completed']);
    expect(ran.filter((each) => each.startsWith('render'))).toEqual(['render on big']);
  });

  test('when the last tagged worker is gone, its runs go to any worker, with an alert', async () => {
    const { node, ran, query, waiting } = await fleet(REPORT);
    await (await node('big', { tags: ['cpu-heavy'] })).harness.close();
    await query(sql`UPDATE longrein_worker_tags SET alive_until = longrein_now() + 60000`);
    const { harness, logged } = await node('small', {});
    const { id } = await harness.submit({ input: 'Go' });
    await expect.poll(waiting).toBe(1);
    await query(sql`UPDATE longrein_worker_tags SET alive_until = 0`);
    await expect.poll(async () => (await harness.runs.get(id)).status).toBe('completed');
    expect([ran[1], logged]).toMatchObject(['render on small', [{ code: 'tag_unserved', alert: true }]]);
  });

  test.each([['cpu heavy'], [''], 'cpu-heavy'].map((tags) => ({ tags })))('%o is refused', async (options) => {
    const { harness } = await (await fleet(REPORT)).node('small');
    await expect(harness.work(options)).rejects.toMatchObject({ code: 'invalid_options' });
    await expect(harness.serve({ port: 0, ...options })).rejects.toMatchObject({ code: 'invalid_options' });
  });
});
