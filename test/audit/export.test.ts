import { parse } from 'csv-parse/sync';
import { expect, test, vi } from 'vitest';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';
import { ANA, BOB, brief, openDesk, openSql, recordsOf } from './support.ts';

const textOf = async (lines) => (await Array.fromAsync(lines)).join('');
const ROLES = { staff: ['waits:decide'], auditor: ['audit:read'] };

test('records say who did what to which object, with the verdict and the time in microseconds', async () => {
  const tools = [
    testTool('pay', 'write', undefined, { approval: true }),
    testTool('wipe', 'write', undefined, { permissions: ['x'] }),
  ];
  const { harness } = await openAgent(byStep(calling('wipe'), calling('pay'), 'Done.'), { tools, roles: ROLES });
  const startedAt = new Date(Date.now() - 5).toISOString();
  const { id, waits } = await harness.execute({ input: 'Pay', user: ANA, session: 's' });
  await harness.decide(waits[0].id, { action: 'approve', user: { id: 'sam', roles: ['staff'] } });
  const records = await recordsOf(harness);
  expect(records.map(brief)).toEqual([
    `ana run.start ${id} accepted`,
    'ana model.call scripted done',
    'ana tool.call wipe refused',
    'ana model.call scripted done',
    `ana wait.open ${waits[0].id} pending`,
    `sam wait.decide ${waits[0].id} approved`,
    'ana tool.call pay allowed',
    'ana tool.result pay done',
    'ana model.call scripted done',
    `ana run.end ${id} completed`,
  ]);
  expect(records[2]).toMatchObject({ runId: id, session: 's', via: 'main', reason: expect.stringContaining('"x"') });
  expect(new Set(records.map((record) => record.id)).size).toBe(records.length);
  for (const { at } of records) expect(at).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/);
  expect(records[0].at > startedAt && records.some(({ at }) => !at.endsWith('000Z'))).toBe(true);
  expect((await textOf(harness.audit.export())).trimEnd().split('\n').map(JSON.parse)).toEqual(records);
});

test('records name the kinds of sensitive data, and never a value', async () => {
  const tools = [testTool('lookup', 'read', () => 'SSN 536-22-8147')];
  const script = (request) =>
    byStep(calling(['lookup', { id: request.messages[0].content.split(' ').at(-1) }]), 'Done.')(request);
  const { harness } = await openAgent(script, { tools });
  await harness.execute({ input: 'My card is 4111111111111111', user: ANA });
  const records = await recordsOf(harness, { arguments: true });
  expect(records.find(({ action }) => action === 'tool.call')).toMatchObject({
    sensitive: ['card'],
    arguments: '{"id":"***1111"}',
  });
  expect(records.find(({ action }) => action === 'tool.result').sensitive).toEqual(['card', 'us-ssn']);
  expect(JSON.stringify(records)).not.toMatch(/4111111111111111|536-22-8147/);
  expect(JSON.stringify(await recordsOf(harness))).not.toContain('***1111');
});

test('in CSV no text becomes a formula, a row or a column', async () => {
  const names = ['=1+1', '+1', '-1', '@SUM(A1)', ' \t=1', '\r=1', 'a";=1', 'a,"b"\r\n=1', '＝1', '退款'];
  const { harness } = await openAgent([calling(...names), 'Done.']);
  await harness.execute({ input: 'Hi', user: { id: '=HYPERLINK("x")' }, session: '-2+3' });
  const csv = await textOf(harness.audit.export({ format: 'csv' }));
  const rows = parse(csv, { columns: true, bom: true });
  expect(rows.filter(({ action }) => action === 'tool.call').map(({ object }) => object)).toEqual([
    "'=1+1",
    "'+1",
    "'-1",
    "'@SUM(A1)",
    "'  =1",
    "' =1",
    `a";'=1`,
    'a,"b"  =1',
    "'＝1",
    '退款',
  ]);
  expect(csv.split(/[\r\n]+/)).toHaveLength(rows.length + 2);
  for (const cell of [...rows.flatMap(Object.values), ...csv.split(';')]) expect(cell).not.toMatch(/^[\s"]*[=+\-@]/);
});

test('deleting a session keeps the record of what was tried in it', async () => {
  const { harness } = await openDesk(':memory:', { agent: { tools: [] } });
  await harness.execute({ input: 'Hi', user: ANA, session: 's' });
  const before = await recordsOf(harness);
  await harness.as(ANA).sessions.delete('s');
  const after = await recordsOf(harness);
  expect(before.map(brief)).toContain('ana tool.call lookup refused');
  expect(after.slice(0, -1)).toEqual(before.map(({ reason, ...rest }) => rest));
  expect(brief(after.at(-1))).toBe('ana session.delete s accepted');
});

test('a filter that would be misread is refused', async () => {
  const { harness } = await openDesk(':memory:');
  const filters = [
    { usr: ANA },
    { user: undefined },
    { since: '01/02/2030' },
    { since: '2030-01-02T09:00' },
    { until: '1h', cursor: 'c' },
    { format: 'xml' },
  ];
  for (const filter of filters)
    await expect(textOf(harness.audit.export(filter))).rejects.toMatchObject({ name: 'LongreinError' });
});

onEachStore('exporting', (newStore) => {
  test('a cursor gives each record once across processes, and again if it was not taken', async () => {
    const store = await newStore();
    const [{ harness }, { harness: other }] = [await openDesk(store), await openDesk(store)];
    await harness.execute({ input: 'One', user: ANA, session: 's' });
    const first = await recordsOf(harness, { cursor: 'siem' });
    await harness.execute({ input: 'Two', user: ANA, session: 's' });
    await harness.execute({ input: 'Three', user: BOB });
    for await (const record of other.audit.records({ cursor: 'siem' })) if (record.action === 'run.start') break;
    const second = await recordsOf(other, { cursor: 'siem' });
    const all = await recordsOf(harness);
    expect([...first, ...second]).toHaveLength(all.length);
    expect([...first, ...second]).toEqual(expect.arrayContaining(all));
    expect(await recordsOf(harness, { cursor: 'siem' })).toEqual([]);
    expect(await recordsOf(harness, { since: '1h' })).toEqual(all);
    expect(await recordsOf(harness, { until: '1h' })).toEqual([]);
  });

  test('following gives new records until it is stopped, and leaves no marks', async () => {
    const store = await newStore();
    const { harness } = await openDesk(store);
    await harness.execute({ input: 'One', user: ANA, session: 's' });
    const [stop, seen] = [new AbortController(), []];
    const following = (async () => {
      for await (const record of harness.audit.records({ follow: true, signal: stop.signal })) seen.push(record);
    })();
    await vi.waitFor(() => expect(seen).not.toEqual([]));
    await harness.execute({ input: 'Two', user: ANA, session: 's' });
    const all = await recordsOf(harness);
    await vi.waitFor(() => expect(seen).toEqual(all), 10_000);
    stop.abort();
    await following;
    expect(await (await openSql(store))('SELECT * FROM longrein_export_marks')).toEqual([]);
  });

  test('following goes on after an outage', async () => {
    const store = await newStore();
    const [{ harness, logged }, sql] = [await openDesk(store), await openSql(store)];
    await harness.execute({ input: 'One', user: ANA });
    const seen = [];
    const following = (async () => {
      for await (const { who } of harness.audit.records({ follow: true, cursor: 'siem' })) seen.push(who.id);
    })();
    await vi.waitFor(async () => expect(await sql('SELECT * FROM longrein_export_marks')).toHaveLength(1), 10_000);
    await sql('ALTER TABLE longrein_export_marks RENAME TO away');
    await harness.execute({ input: 'Two', user: BOB });
    await vi.waitFor(() => expect(logged).toMatchObject([{ code: 'export_stalled' }]), 10_000);
    await sql('ALTER TABLE away RENAME TO longrein_export_marks');
    await vi.waitFor(() => expect(seen).toContain('bob'), 10_000);
    await harness.close();
    await following;
  });

  test('following waits out an outage during its first pass', async () => {
    const store = await newStore();
    const [{ harness, logged }, sql] = [await openDesk(store), await openSql(store)];
    await harness.execute({ input: 'One', user: ANA });
    await sql('ALTER TABLE longrein_export_marks RENAME TO away');
    const records = harness.audit.records({ follow: true, cursor: 'siem' })[Symbol.asyncIterator]();
    const [first] = await Promise.all([
      records.next(),
      vi
        .waitFor(() => expect(logged).toMatchObject([{ code: 'export_stalled' }]), 10_000)
        .then(() => sql('ALTER TABLE away RENAME TO longrein_export_marks')),
    ]);
    expect(first.value.who.id).toBe('ana');
    await records.return();
  });

  test('a damaged journal is reported, and hides no other', async () => {
    const store = await newStore();
    const { harness } = await openDesk(store);
    for (const user of [ANA, BOB]) await harness.execute({ input: 'Hi', user });
    const [{ id }] = await harness.sessions.list({ user: ANA });
    await (
      await openSql(store)
    )('DELETE FROM longrein_records WHERE session = ? AND seq = 1', id);
    expect((await recordsOf(harness)).map(brief)).toEqual(
      expect.arrayContaining([`system journal.read ${id} damaged`, 'bob tool.call lookup allowed']),
    );
  });

  test('a user needs `audit:read`, and sees their own tenant only', async () => {
    const { harness } = await openDesk(await newStore(), { roles: ROLES });
    for (const tenant of ['a', 'b', undefined]) await harness.execute({ input: 'Hi', user: { id: 'u', tenant } });
    for (const tenant of ['a', undefined]) {
      const auditor = harness.as({ id: 'au', tenant, roles: ['auditor'] });
      expect(new Set((await recordsOf(auditor)).map(({ who }) => `${who.id}/${who.tenant}`))).toEqual(
        new Set([`u/${tenant}`, `au/${tenant}`]),
      );
      for (const filter of [{ tenant: 'b' }, { user: { id: 'u', tenant: 'b' } }])
        await expect(recordsOf(auditor, filter)).rejects.toMatchObject({ code: 'forbidden' });
      await expect(auditor.audit.verify()).rejects.toMatchObject({ code: 'forbidden' });
    }
    await expect(recordsOf(harness.as(ANA))).rejects.toMatchObject({ code: 'forbidden' });
    expect((await recordsOf(harness, { user: ANA })).map(brief)).toEqual(['ana audit.read audit refused']);
  });
});
