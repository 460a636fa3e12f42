// PostgreSQL, Redis, Kafka and S3 at once. The model is scripted.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { openSql } from '../audit/support.ts';
import { ANN, BOB, INVOICE, KEY, shop } from '../stored/shop.ts';
import { project } from '../support/cli.ts';
import { restore, openTestHarness } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { findRedis, startRedis } from '../support/redis-server.ts';
import { startS3 } from '../support/s3-server.ts';
import { newPostgres, tempFolder } from '../support/stores.ts';
import { administer, eventually, expectWholeAudit, newTopics } from './support.ts';

const RELOADS = 4;
const hasAll = process.env.LONGREIN_TEST_POSTGRES && process.env.SEAWEEDFS_BIN && findRedis();

export function together(broker) {
  describeWith('PostgreSQL, Redis and SeaweedFS', hasAll, 'with every service', () => {
    let redis, s3;
    beforeAll(async () => void ([redis, s3] = await Promise.all([startRedis(), startS3()])));
    afterAll(() => Promise.all([redis?.remove(), s3?.remove()]));

    async function services() {
      const kafka = newTopics(broker, { sealedTopic: randomUUID() });
      await administer(broker, (admin) => admin.createTopics({ topics: [kafka.topic, kafka.sealedTopic] }));
      const artifacts = { ...s3.settings, prefix: randomUUID(), above: 0 };
      return { store: await newPostgres(), key: KEY, redis: redis.url, kafka, artifacts };
    }
    const open = async (config) => (await openTestHarness(shop(() => {}, config))).harness;

    test('reloads leave no connection behind, and the node still works, publishes and ends', async () => {
      const config = await services();
      const { folder, start } = project();
      const write = (revision) =>
        writeFileSync(
          join(folder, 'longrein.config.ts'),
          `import { scriptedModel } from 'longrein/testing';
          const model = scriptedModel(({ messages }) => (messages.length > 1 ? 'Done.' : { calls: [{ name: 'invoice' }] }));
          const invoice = { name: 'invoice', description: 'Writes one.', inputSchema: { type: 'object' }, effect: 'write',
            execute: (_, call) => call.artifacts.put({ name: 'a.csv', data: ${JSON.stringify(INVOICE)} }) };
          export default { ...${JSON.stringify(config)}, revision: 'r${revision}', reload: '100ms', models: { model }, tools: [invoice],
            agents: { clerk: { model: 'model', instructions: 'Help.', tools: ['*'] } } };`,
        );
      write(0);
      const worker = start(['worker']);
      const client = await open({ store: config.store, artifacts: config.artifacts });
      const query = await openSql(config.store);
      async function expectWork(revision) {
        const { id } = await client.submit({ input: 'invoice', user: ANN });
        await eventually(async () => expect(await client.runs.get(id)).toMatchObject({ status: 'completed' }));
        if (revision)
          expect(await client.runs.get(id)).toMatchObject({ revision: expect.stringMatching(`^${revision}`) });
      }
      const standing = async () => ({
        redis: (await redis.cli('client', 'list')).split('\n').length,
        listeners: await query(
          "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query ILIKE '%LISTEN%' AND pid <> pg_backend_pid()",
        ),
      });
      await expectWork('r0');
      for (let revision = 1; revision <= RELOADS; revision++) {
        write(revision);
        await eventually(() => expect(worker.output.stderr).toMatch(new RegExp(`r${revision}\\S* is in use`)));
        await expectWork();
      }
      // Redis has the node's two connections, and that of this question.
      await eventually(async () => expect(await standing()).toMatchObject({ redis: 3, listeners: { length: 1 } }));
      await expectWork(`r${RELOADS}`);
      await expectWholeAudit(broker, config.kafka.topic, client);
      // A socket that any generation had left open would keep it alive.
      worker.child.kill('SIGTERM');
      expect(await worker.ended).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/warn|error/i) });
      expect(await client.audit.verify()).toMatchObject({ ok: true });
    });

    test('an erasure holds through a rebuild, and the others keep their objects', async () => {
      const config = await services();
      const backup = join(tempFolder(), 'backup');
      const harness = await open(config);
      const invoices = () => Promise.all([ANN, BOB].map((user) => harness.execute({ input: 'invoice', user })));
      const before = await invoices();
      await harness.store.backup(backup);
      const after = await invoices();
      await harness.work({ until: 'idle' });
      await harness.erase(ANN);
      await harness.close();
      expect(await s3.keys(`${config.artifacts.prefix}/artifacts/`)).toHaveLength(2);

      const target = { ...config, store: await newPostgres() };
      const report = await restore(await deploy(shop(() => {}, target)), { from: backup });
      expect(report).toMatchObject({ problems: [], rebuilt: { erasures: 1, incomplete: [] } });
      const restored = await open(target);
      expect((await restored.audit.verify()).problems).toEqual([]);
      expect(await restored.runs.list()).toMatchObject([{ user: BOB }, { user: BOB }]);
      for (const [, { artifacts }] of [before, after])
        expect((await restored.artifacts.get(artifacts[0].id, { user: BOB })).text()).toBe(INVOICE);
    });
  });
}
