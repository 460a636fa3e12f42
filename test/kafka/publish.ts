import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { systemClock } from '../../src/base/clock.ts';
import { ANA, BOB, openDesk, openSql, recordsOf } from '../audit/support.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore } from '../support/stores.ts';
import { administer, eventually, expectWholeAudit, newTopics, withoutRepeats } from './support.ts';

const CARD = '4111 1111 1111 1111';

const lagOf = async (harness) =>
  Number(/export_lag_seconds\{signal="kafka:.*\} (.+)/.exec(await harness.telemetry.metrics())[1]);

export function publishing(broker) {
  onEachStore('publishing', (newStore) => {
    test('three nodes that take turns in the same sessions publish each in order, in one partition', async () => {
      const [store, kafka] = [await newStore(), newTopics(broker)];
      const nodes = [];
      while (nodes.length < 3) nodes.push((await openDesk(store, { kafka })).harness);
      await Promise.all(
        Array.from({ length: 12 }, async (_, session) => {
          for (let turn = 0; turn < 9; turn++)
            await nodes[(session + turn) % 3].execute({ input: 'Hi', user: ANA, session: `s${session}` });
        }),
      );
      await expectWholeAudit(broker, kafka.topic, nodes[0]);
      const messages = await broker.messages(kafka.topic);
      expect(new Set(messages.map(({ key, partition }) => `${key} ${partition}`)).size).toBe(12);
      for (const { key, value, headers } of messages) {
        expect(headers).toEqual({ id: JSON.parse(value).id });
        expect(headers.id).toMatch(new RegExp(`^${key}/`));
      }
    });

    test('a worker publishes what others left, though it is older than all that has been published', async () => {
      const [store, kafka] = [await newStore(), newTopics(broker)];
      const { harness: first } = await openDesk(store, { kafka });
      await first.execute({ input: 'Hi', user: ANA });
      await expectWholeAudit(broker, kafka.topic, first);
      await first.close();
      const clock = { ...systemClock, nowMs: () => Date.now() - 3_600_000 };
      const { harness: late } = await openDesk(store, { clock });
      await Promise.all(Array.from({ length: 120 }, () => late.execute({ input: 'Hi', user: BOB })));
      await (
        await openSql(store)
      )('DELETE FROM longrein_export_places');
      const { harness: worker } = await openDesk(store, { kafka });
      void worker.work();
      await expectWholeAudit(broker, kafka.topic, worker);
    });
  });

  test('a program that closes at once has published, and the next repeats nothing', async () => {
    const [store, kafka] = [await newSqlite(), newTopics(broker)];
    await administer(broker, (admin) => admin.createTopics({ topics: [kafka.topic] }));
    for (const user of [ANA, ANA, BOB]) {
      const { harness, logged } = await openDesk(store, { kafka });
      await harness.execute({ input: 'Hi', user, session: 's' });
      await harness.close();
      expect(logged).toEqual([]);
    }
    const records = await broker.records(kafka.topic);
    expect(records).toHaveLength(withoutRepeats(records).length);
    await expectWholeAudit(broker, kafka.topic, (await openDesk(store)).harness);
  });

  test('no topic has what was said, and arguments come only on request, masked', async () => {
    for (const withArguments of [false, true]) {
      const kafka = newTopics(broker, { arguments: withArguments, sealedTopic: randomBytes(8).toString('hex') });
      const script = byStep(calling(['pay', { id: `order-77 ${CARD}` }]), 'A confidential answer.');
      const { harness } = await openAgent(script, { kafka, tools: [testTool('pay', 'write')] });
      await harness.execute({ input: `A confidential question about ${CARD}`, user: ANA });
      await expectWholeAudit(broker, kafka.topic, harness, { arguments: withArguments });
      await eventually(async () => expect(await broker.messages(kafka.sealedTopic)).not.toEqual([]));
      const textOf = async (topic) => (await broker.messages(topic)).map(({ key, value }) => key + value).join();
      const audit = await textOf(kafka.topic);
      expect(audit).not.toMatch(/confidential|4111 1111/);
      expect(audit.includes('order-77 ***1111')).toBe(withArguments);
      expect(await textOf(kafka.sealedTopic)).not.toMatch(/confidential|4111 1111|order-77|"ana"/);
    }
  });

  test('the audit topic, which no erasure reaches, names a user only on request', async () => {
    const user = { id: 'ana@example.org', tenant: 'acme' };
    for (const identities of [undefined, true]) {
      const kafka = newTopics(broker, { identities });
      const inputSchema = z.strictObject({});
      const script = byStep(calling(['pay', { 'Ana Lopez': 1 }]), 'Done.');
      const tools = [testTool('pay', 'write', undefined, { inputSchema })];
      const { harness } = await openAgent(script, { kafka, tools });
      await harness.execute({ input: 'Hi', user, session: 'divorce' });
      await harness.memory.add({ user, id: 'diabetes', text: 'Has it.' });
      await expect(harness.as(user).runs.get('Elm Street')).rejects.toThrow();
      await harness.work({ until: 'idle' });
      await harness.sessions.delete('divorce', { user });
      await harness.work({ until: 'idle' });
      await harness.erase(user);
      await harness.close();

      const records = await broker.records(kafka.topic);
      const told = [user.id, 'divorce', 'Ana Lopez', 'diabetes', 'Elm Street'];
      expect(told.filter((it) => JSON.stringify(records).includes(it))).toEqual(identities ? told : []);
      const { object: pseudonym } = records.find(({ action }) => action === 'user.erase');
      expect(records.find(({ action }) => action === 'tool.call')).toMatchObject({
        who: { id: identities ? user.id : pseudonym, tenant: 'acme' },
        object: 'pay',
        verdict: 'invalid',
      });
    }
  });

  test("records over the topic's limit go in parts, and hold up no other", async () => {
    const kafka = newTopics(broker, { arguments: true });
    const configs = [{ name: 'max.message.bytes', value: '1500' }];
    await administer(broker, (admin) => admin.createTopics({ topics: [kafka.topic], configs }));
    const script = byStep(calling(['note', { id: '语'.repeat(1900) }]), 'Done.');
    const { harness } = await openAgent(script, { kafka, tools: [testTool('note', 'write')] });
    for (const user of [ANA, BOB]) await harness.execute({ input: 'Hi', user });
    await expectWholeAudit(broker, kafka.topic, harness, { arguments: true });
    const joined = (await broker.messages(kafka.topic)).filter(({ headers }) => headers.part);
    expect(joined.map(({ value }) => value.length > 5700)).toEqual([true, true, true, true]);
  });

  test('a damaged journal is reported, and holds up no other', async () => {
    const [store, kafka] = [await newSqlite(), newTopics(broker)];
    const { harness: writer } = await openDesk(store);
    for (const user of [ANA, BOB]) await writer.execute({ input: 'Hi', user });
    const [{ id }] = await writer.sessions.list({ user: ANA });
    // What comes before the break is genuine.
    const intact = (await recordsOf(writer, { user: ANA })).filter((record) => record.id.startsWith(`${id}/1/`));
    await (
      await openSql(store)
    )('DELETE FROM longrein_records WHERE session = ? AND seq = 2', id);
    const { harness } = await openDesk(store, { kafka });
    const others = await recordsOf(harness, { user: BOB });
    const expected = [`${id}/damaged`, ...[...intact, ...others].map((record) => record.id)];
    await eventually(async () => {
      await harness.work({ until: 'idle' });
      expect(new Set((await broker.records(kafka.topic)).map((record) => record.id))).toEqual(new Set(expected));
    });
  });

  test('a frozen and then crashed broker delays the records, shows as lag, and stops no run', async () => {
    const kafka = newTopics(broker);
    const { harness, logged } = await openDesk(await newSqlite(), { kafka, telemetry: true });
    const run = async (session) =>
      expect(await harness.execute({ input: 'Hi', user: ANA, session })).toMatchObject({ status: 'completed' });
    await run('a');
    await expectWholeAudit(broker, kafka.topic, harness);
    broker.signal('SIGSTOP');
    try {
      await run('a');
      await eventually(async () => expect(await lagOf(harness)).toBeGreaterThan(1));
      await broker.stop();
      await run('b');
      await run('deleted');
      await harness.sessions.delete('deleted', { user: ANA });
      await eventually(() => expect(logged).toMatchObject([{ code: 'kafka_stalled' }]));
    } finally {
      await broker.restart();
    }
    await expectWholeAudit(broker, kafka.topic, harness);
    await eventually(async () => expect(await lagOf(harness)).toBe(0));
    expect(logged).toHaveLength(1);
  });
}
