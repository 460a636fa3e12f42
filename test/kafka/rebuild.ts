import { randomBytes, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { TopicWriter } from '../../src/plugins/kafka/client/writer.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { ANA, BOB, openSql } from '../audit/support.ts';
import { team } from '../recovery/team.ts';
import { project } from '../support/cli.ts';
import { restore, calling, openTestHarness, OPERATOR, testTool } from '../support/harness.ts';
import { newSqlite, onEachStore, tempFolder, TEST_KEY } from '../support/stores.ts';
import { administer, newTopics } from './support.ts';

const [CAI, DEE, EVE] = [{ id: 'cai', tenant: 't' }, { id: 'dee' }, { id: 'eve' }];
const BULK = randomBytes(1_500_000);

const rowsOf = async (store, query) =>
  (await (await openSql(store))(query)).map((row) =>
    Object.values(row)
      .map((it) => (it instanceof Uint8Array ? Buffer.from(it).toString('hex') : it))
      .join(' '),
  );

export function rebuilding(broker) {
  /** Its agent calls the tool that the input names. */
  async function site(newStore, settings = {}) {
    const folder = tempFolder();
    const kafka = newTopics(broker, { sealedTopic: randomUUID(), ...settings });
    const topics = [kafka.topic, kafka.sealedTopic];
    await administer(broker, (admin) => admin.createTopics({ topics, partitions: kafka.partitions }));
    const file = (_, call) => call.artifacts.put({ name: 'bulk.bin', data: BULK }).then(({ id }) => id);
    const tools = [
      testTool('pay', 'write'),
      testTool('refund', 'write', undefined, { approval: true }),
      testTool('file', 'read', file),
    ];
    const model = scriptedModel(({ messages }) =>
      messages.at(-1).role === 'tool' ? 'Done.' : calling(messages.at(-1).content),
    );
    const agents = { main: { model: 'model', instructions: 'Help.', tools: ['*'] } };
    const base = { key: TEST_KEY, erasures: join(folder, 'erasures'), models: { model }, tools, agents, log() {} };
    const [store, backup] = [await newStore(), join(folder, 'backup')];
    const open = async (at, more = {}) => (await openTestHarness({ ...base, store: at, ...more })).harness;
    /** Waits until all is published. */
    async function live(work, more = {}) {
      const harness = await open(store, { kafka, ...more });
      const result = await work(harness);
      await harness.work({ until: 'idle' });
      await harness.close();
      return result;
    }
    /** The list of erasures is lost too, so all that is known of them comes from the topic. */
    async function rebuild(options = {}, more = {}) {
      const target = await newStore();
      const config = { ...base, erasures: tempFolder(), kafka, store: target, ...more };
      const report = await restore(await deploy(config), { from: backup, withoutErasures: true, ...options });
      return { target, report, harness: await open(target, more) };
    }
    return { kafka, store, backup, pay: tools[0].execute, open, live, rebuild };
  }
  const ask = (harness, user, session, input = 'pay', more = {}) => harness.execute({ input, user, session, ...more });

  onEachStore('rebuilding', (newStore) => {
    test('the topic carries memories, prompts and what no worker has taken', async () => {
      const { kafka, store, backup, pay, open, live, rebuild } = await site(newStore);
      const { waits } = await live(async (harness) => {
        for (const id of ['old', 'gone']) await harness.memory.add({ user: ANA, id, text: `An ${id} note.` });
        await harness.memory.add({ user: BOB, id: 'erased', text: 'A note of an erased user.' });
        await harness.store.backup(backup);
        for (const user of [ANA, CAI]) await harness.memory.add({ user, id: 'new', text: 'A new note.' });
        await harness.memory.forget('gone', { user: ANA });
        await harness.erase(BOB);
        for (const text of ['Be brief.', 'Be kind.']) await harness.prompts.publish('tone', text);
        await harness.submit({ input: 'pay', user: ANA, session: 'taken' });
        await harness.work({ until: 'idle' });
        return ask(harness, ANA, 'open', 'refund');
      });
      const submitter = await open(store, { kafka });
      const task = { input: 'pay', user: DEE, session: 'unread', idempotencyKey: 'unread' };
      const { id } = await submitter.submit(task);
      await submitter.submit({ input: 'pay', user: ANA, session: 'open' });
      const prompts = await submitter.prompts.list();
      await submitter.close();

      const { target, report, harness } = await rebuild();
      expect(report).toMatchObject({ problems: [], rebuilt: { incomplete: [] } });
      const notes = async (user) => (await harness.memory.list({ user })).map((memory) => memory.id).toSorted();
      expect(await Promise.all([ANA, BOB, CAI].map(notes))).toEqual([['new', 'old'], [], ['new']]);
      const blanked = `SELECT session, seq FROM longrein_records WHERE payload IS NULL ORDER BY 1, 2`;
      expect(await rowsOf(target, blanked)).toEqual(await rowsOf(store, blanked));
      expect(await harness.prompts.list()).toEqual(prompts);
      expect(prompts).toHaveLength(1);
      expect((await harness.waits.list({ user: ANA })).map((wait) => wait.id)).toContain(waits[0].id);
      expect(await harness.runs.list({ user: ANA })).toHaveLength(3);

      // It may have run after all, so it is held like any other unfinished run.
      pay.mockClear();
      await harness.work({ until: 'idle' });
      expect(await harness.submit(task)).toMatchObject({ id, status: 'waiting' });
      expect(pay).not.toHaveBeenCalled();
      expect((await harness.audit.verify()).problems).toEqual([]);
    });

    test('the topic carries a backup forward to the same records, with erasures and deletions', async () => {
      const { kafka, store, backup, pay, live, rebuild } = await site(newStore);
      const { waits, file, paid, checkpoint } = await live(async (harness) => {
        for (const user of [ANA, BOB, DEE]) await ask(harness, user, 'old');
        for (const user of [ANA, BOB]) await ask(harness, user, 'gone', 'file');
        const decided = await ask(harness, ANA, 'decided', 'refund');
        await harness.submit({ input: 'pay', user: ANA, session: 'queued' });
        await harness.store.backup(backup);
        await harness.work({ until: 'idle' });

        await harness.decide(decided.waits[0].id, { action: 'approve', ...OPERATOR });
        const made = {
          paid: await ask(harness, ANA, 'old', 'pay', { idempotencyKey: 'once' }),
          file: await ask(harness, CAI, 'new', 'file'),
        };
        for (const user of [BOB, EVE]) await ask(harness, user, 'old', 'file');
        await ask(harness, CAI, 'gone', 'file');
        await harness.work({ until: 'idle' });
        for (const user of [ANA, CAI]) await harness.sessions.delete('gone', { user });
        for (const user of [BOB, DEE, EVE]) await harness.erase(user);
        await ask(harness, DEE, 'old');
        return {
          ...made,
          ...(await ask(harness, CAI, 'open', 'refund')),
          checkpoint: await harness.audit.checkpoint(),
        };
      });
      const { length: published } = await broker.messages(kafka.sealedTopic);

      const { target, report, harness } = await rebuild();
      expect(report).toMatchObject({ problems: [], rebuilt: { erasures: 2, hasExpired: false, incomplete: [] } });
      expect(await broker.messages(kafka.sealedTopic)).toHaveLength(published);
      for (const query of [
        'SELECT session, seq, kind, mac, digest, payload FROM longrein_records',
        'SELECT id, owner, tenant, key_id, name_id, label FROM longrein_sessions',
        'SELECT id, owner, length(wrapped) FROM longrein_keys',
        'SELECT id, session, key_id, name, status, first_seq FROM longrein_runs',
        'SELECT id, run_id, kind, status FROM longrein_waits',
      ])
        expect(await rowsOf(target, query), query).toEqual(expect.arrayContaining(await rowsOf(store, query)));
      const artifacts = 'SELECT id, owner FROM longrein_artifacts';
      expect(await rowsOf(target, artifacts)).toEqual(await rowsOf(store, artifacts));

      // The backup's last checkpoint is older, so this one is missed. But each record that it names is there.
      const { problems } = await harness.audit.verify({ checkpoints: [checkpoint] });
      expect(problems.filter((problem) => !problem.checkpoint)).toEqual([]);
      expect((await harness.audit.verify()).problems).toEqual([]);
      expect(BULK.equals((await harness.artifacts.get(file.artifacts[0].id, { user: CAI })).data)).toBe(true);
      for (const user of [BOB, EVE]) expect(await harness.runs.list({ user })).toEqual([]);
      expect(await harness.runs.list({ user: DEE })).toHaveLength(1);
      expect((await harness.waits.list({ user: CAI })).map(({ id }) => id)).toContain(waits[0].id);

      pay.mockClear();
      await harness.work({ until: 'idle' });
      expect(await ask(harness, ANA, 'old', 'pay', { idempotencyKey: 'once' })).toMatchObject({
        id: paid.id,
        status: 'completed',
      });
      expect(pay).not.toHaveBeenCalled();
      for (const user of [ANA, BOB]) expect(await ask(harness, user, 'old')).toMatchObject({ status: 'completed' });
    });
  });

  describe('rebuilding', () => {
    test('a master key that came after the backup is asked for', async () => {
      const { backup, live, rebuild } = await site(newSqlite);
      const key = `${randomBytes(32).toString('base64')},${TEST_KEY}`;
      await live((harness) => harness.store.backup(backup));
      await live((harness) => harness.store.rotateKey().then(() => ask(harness, ANA, 's')), { key });
      await expect(rebuild()).rejects.toMatchObject({ code: 'wrong_key' });
      expect(await (await rebuild({}, { key })).harness.sessions.messages('s', { user: ANA })).toHaveLength(4);
    });

    test('repeats, strange messages, more partitions and a session that expired and began anew change nothing', async () => {
      const { kafka, store, backup, live, rebuild } = await site(newSqlite, { partitions: 1 });
      const sessions = Array.from({ length: 8 }, (_, n) => `s${n}`);
      const everywhere = (harness) => Promise.all(sessions.map((session) => ask(harness, ANA, session)));
      await live((harness) => ask(harness, ANA, 's0'));
      await live(async (harness) => {
        await harness.store.backup(backup);
        expect(await harness.store.prune({ olderThan: '0ms' })).toMatchObject({ journals: 2 });
        await everywhere(harness);
      });
      for (const count of [2, 3]) {
        await administer(broker, (admin) =>
          admin.createPartitions({ topics: [{ name: kafka.sealedTopic, count, assignments: null }] }),
        );
        await live(everywhere);
      }
      const writer = new TopicWriter(
        await deploy({ kafka }).then((it) => it.wiring.kafka.provides.settings),
        kafka.sealedTopic,
      );
      const strange = ['erasure', 'journal'].map((id) => ({ key: id, value: Buffer.from('{}'), headers: { id } }));
      await writer.write([
        ...strange,
        ...(await broker.messages(kafka.sealedTopic)).slice(0, 4).map(({ partition: _, ...message }) => message),
      ]);
      writer.close();

      const { target, report, harness } = await rebuild();
      expect(report.rebuilt.incomplete).toEqual([]);
      const heads = 'SELECT id, seq, head FROM longrein_sessions WHERE label IS NOT NULL ORDER BY id';
      expect(await rowsOf(target, heads)).toEqual(await rowsOf(store, heads));
      expect((await harness.audit.verify()).problems).toEqual([]);
    });

    test('an erasure whose records never reached the topic is finished', async () => {
      const { kafka, store, backup, live, rebuild } = await site(newSqlite);
      await live((harness) => ask(harness, ANA, 's').then(() => harness.store.backup(backup)));
      await live((harness) => ask(harness, ANA, 's'));
      const [{ id: keyId }] = await (
        await openSql(store)
      )('SELECT key_id AS id FROM longrein_sessions WHERE label IS NOT NULL');
      await live(async (harness) => {
        // The publisher now takes her journal for sent.
        await (
          await openSql(store)
        )('UPDATE longrein_export_marks SET seq = 1000');
        await harness.erase(ANA);
        await ask(harness, BOB, 's');
      });
      expect((await broker.messages(kafka.sealedTopic)).map(({ key }) => key)).toContain(keyId);
      const { target, harness } = await rebuild();
      expect((await harness.audit.verify()).problems).toEqual([]);
      const kept =
        "SELECT seq FROM longrein_records WHERE payload IS NOT NULL AND session IN (SELECT id FROM longrein_sessions WHERE key_id = '')";
      expect([await rowsOf(target, kept), await harness.sessions.list({ user: ANA })]).toEqual([[], []]);
    });

    test("a parent goes on although its child's report never reached the topic", async () => {
      const { store, backup, live, rebuild } = await site(newSqlite);
      const { config, refund } = team();
      const parent = await live((harness) => harness.execute({ agent: 'front', input: 'Hi', user: ANA }), config);
      await live(async (harness) => {
        await harness.store.backup(backup);
        const { id } = (await harness.sessions.list()).find(({ session }) => session === parent.session);
        // The publisher now takes the parent's journal for sent.
        await (
          await openSql(store)
        )('UPDATE longrein_export_marks SET seq = 1000 WHERE session = ?', id);
        await harness.decide(parent.waits[0].id, { action: 'approve', ...OPERATOR });
      }, config);

      const { harness } = await rebuild({}, config);
      const [review] = await harness.waits.list({ kind: 'review' });
      await harness.decide(review.id, { action: 'approve', ...OPERATOR });
      await harness.work({ until: 'idle' });
      expect(await harness.runs.get(parent.id)).toMatchObject({ status: 'completed', text: 'Told.' });
      expect(refund).toHaveBeenCalledTimes(1);
    });

    test('the command says when the topic no longer reaches back to the backup, and can do without it', async () => {
      const { kafka, backup, live } = await site(newSqlite, { partitions: 1 });
      const expire = () =>
        administer(broker, (admin) =>
          admin.deleteRecords({ topics: [{ name: kafka.sealedTopic, partitions: [{ partition: 0, offset: -1n }] }] }),
        );
      const restoreWith = (...flags) =>
        project({ 'longrein.yaml': JSON.stringify({ kafka, key: TEST_KEY }) }).cli([
          'store',
          'restore',
          backup,
          '--without-erasures',
          ...flags,
        ]);
      await live((harness) =>
        ask(harness, ANA, 's')
          .then(() => harness.work({ until: 'idle' }))
          .then(() => harness.store.backup(backup)),
      );
      await live((harness) => ask(harness, ANA, 's'));
      expect(await restoreWith()).toMatchObject({ code: 0, stdout: expect.stringMatching(/From Kafka: [1-9]/) });
      await expire();
      await live((harness) => ask(harness, ANA, 's'));
      expect(await restoreWith()).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/no longer reaches back.*stops short/s),
      });
      expect(await restoreWith('--without-kafka')).toMatchObject({
        code: 0,
        stdout: expect.not.stringContaining('Kafka'),
      });
    });
  });
}
