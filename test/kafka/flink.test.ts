import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ToolError } from '../../src/index.ts';
import { openSql } from '../audit/support.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';
import { KAFKA_JARS, SMALL_JVM, startKafka } from '../support/kafka-server.ts';
import { describeWith, ROOT } from '../support/needs.ts';
import { newSqlite, tempFolder } from '../support/stores.ts';
import { administer, eventually, expectWholeAudit } from './support.ts';

const { FLINK_JARS } = process.env;

/** The job's file as it is shipped, but for the broker's address. */
function startJob({ brokers }) {
  const folder = tempFolder();
  const file = join(folder, 'refusals.sql');
  writeFileSync(file, readFileSync(join(ROOT, 'deploy/flink/refusals.sql'), 'utf8').replaceAll('kafka:9092', brokers));
  const options = [`-Djava.io.tmpdir=${folder}`, '-Dorg.slf4j.simpleLogger.defaultLogLevel=error'];
  const launcher = join(import.meta.dirname, 'RunSql.java');
  const job = spawn('java', [...SMALL_JVM, ...options, '-cp', `${FLINK_JARS}/*`, launcher, file]);
  const ended = new Promise((resolve) => job.once('close', resolve));
  onTestFinished(async () => {
    job.kill('SIGKILL');
    await ended;
  });
  let log = '';
  job.stderr.on('data', (chunk) => (log += chunk));
  return ended.then(() => Promise.reject(new Error(`The job ended:\n${log}`)));
}

describeWith('Kafka and Flink', KAFKA_JARS && FLINK_JARS, 'the Flink job', () => {
  test('counts each refusal and failure once, though the topic repeats them', { timeout: 300_000 }, async () => {
    const kafka = await startKafka();
    onTestFinished(() => kafka.remove());
    await administer(kafka, (admin) => admin.createTopics({ topics: ['longrein.refusals'] }));
    const store = await newSqlite();
    const { harness } = await openAgent(byStep(calling('wipe', 'refund', 'lookup'), 'Done.'), {
      store,
      kafka: { brokers: kafka.brokers, partitions: 1 },
      tools: [
        testTool('wipe', 'write', undefined, { permissions: ['all:wipe'] }),
        testTool('refund', 'write', () => Promise.reject(new ToolError('No such order.'))),
        testTool('lookup', 'read'),
      ],
    });
    const ask = (tenant) => harness.execute({ input: 'Go.', user: { id: 'ana', tenant } });
    for (const tenant of ['acme', 'acme', 'acme', undefined]) await ask(tenant);
    await expectWholeAudit(kafka, 'longrein.audit', harness);
    await harness.work({ until: 'idle' });
    const { length } = await kafka.records();
    await (
      await openSql(store)
    )('DELETE FROM longrein_export_marks');
    await harness.work({ until: 'idle' });
    expect(await kafka.records()).toHaveLength(2 * length);
    // Last in the one partition, so that once it has been counted, the repeats have been read too.
    await expect(harness.as({ id: 'bob', tenant: 'last' }).audit.verify()).rejects.toThrow();

    async function expectCounts() {
      const latest = new Map((await kafka.messages('longrein.refusals')).map(({ key, value }) => [key, value]));
      const counts = {};
      for (const value of latest.values()) {
        const { minute, tenant, agent, action, subject, refusals, failures } = JSON.parse(value);
        expect(Math.abs(Date.now() - Date.parse(minute))).toBeLessThan(600_000);
        const [refused, failed] = counts[`${tenant}/${agent}/${action}/${subject}`] ?? [0, 0];
        counts[`${tenant}/${agent}/${action}/${subject}`] = [refused + refusals, failed + failures];
      }
      expect(counts).toEqual({
        'acme/main/tool.call/wipe': [3, 0],
        'acme/main/tool.result/refund': [0, 3],
        '/main/tool.call/wipe': [1, 0],
        '/main/tool.result/refund': [0, 1],
        'last//audit.verify/': [1, 0],
      });
    }
    await Promise.race([startJob(kafka), eventually(expectCounts)]);
  });
});
