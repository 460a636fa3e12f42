// What publishing to Kafka costs a step, and how fast one process publishes a backlog. The broker shares the machine.
// Usage: KAFKA_JARS=… node bench/kafka.mjs [postgres://… of an empty database]     (see .ci/services/kafka.sh)
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHarness, defineTool } from 'longrein';
import { scriptedModel } from 'longrein/testing';
import * as z from 'zod';
import { startKafka } from '../test/support/kafka-server.ts';

const RUNS = Number(process.env.RUNS ?? 1000);
const [STEPS, AT_ONCE, ROUNDS] = [10, 64, 3];

const folder = mkdtempSync(join(tmpdir(), 'kafka-bench-'));
const broker = await startKafka();
const model = scriptedModel(({ messages }) => {
  model.requests.length = 0;
  return messages.length < 2 * STEPS - 1 ? { calls: [{ name: 'note', args: { n: messages.length } }] } : 'Done.';
});
const inputSchema = z.object({ n: z.number() });
const config = {
  store: process.argv[2] ?? join(folder, 'store.db'),
  key: Buffer.alloc(32, 'bench').toString('base64'),
  log: ({ code, message }) => code.startsWith('kafka') && console.error(message),
  models: { model },
  tools: [defineTool({ name: 'note', description: 'Note it.', inputSchema, effect: 'write', execute: () => 'Noted.' })],
  agents: { main: { model: 'model', instructions: 'Take notes.', tools: ['note'] } },
};

const auditTopic = () => ({ brokers: broker.brokers, topic: randomUUID() });
const VARIANTS = {
  none: () => {},
  audit: auditTopic,
  'audit and sealed': () => ({ ...auditTopic(), sealedTopic: randomUUID() }),
};

/** Until all is published. */
async function measure(kafka, work) {
  const harness = await createHarness({ ...config, kafka });
  const [startedMs, cpu] = [performance.now(), process.cpuUsage()];
  await work(harness);
  await harness.work({ until: 'idle' });
  const [ms, { user, system }] = [performance.now() - startedMs, process.cpuUsage(cpu)];
  await harness.close();
  return { ms, cpuMs: (user + system) / 1000 };
}

function runAll(harness) {
  const queue = Array.from({ length: RUNS }).keys();
  return Promise.all(
    Array.from({ length: AT_ONCE }, async () => {
      for (const n of queue) await harness.execute({ input: 'Go.', user: { id: `u${n % 100}` } });
    }),
  );
}

const clear = () => measure(undefined, (harness) => harness.store.prune({ olderThan: '0ms' }));
const median = (results, field) => results.map((result) => result[field]).toSorted((a, b) => a - b)[ROUNDS >> 1];

const results = { backlog: [] };
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, settings] of Object.entries(VARIANTS)) {
    (results[name] ??= []).push(await measure(settings(), runAll));
    if (name === 'none') {
      const kafka = auditTopic();
      const { ms, cpuMs } = await measure(kafka, () => {});
      const { size } = new Set((await broker.records(kafka.topic)).map(({ id }) => id));
      if (size < RUNS * (3 * STEPS)) throw new Error(`Only ${size} records were published.`);
      results.backlog.push({ perSecond: (1000 * size) / ms, perCpuSecond: (1000 * size) / cpuMs });
    }
    await clear();
  }
}

console.log('| topics | steps a second | CPU µs a step | CPU against none |\n| --- | ---: | ---: | ---: |');
for (const name of Object.keys(VARIANTS)) {
  const [ms, cpuMs] = [median(results[name], 'ms'), median(results[name], 'cpuMs')];
  const figures = [(1000 * RUNS * STEPS) / ms, (1000 * cpuMs) / RUNS / STEPS].map(Math.round);
  console.log(`| ${[name, ...figures, (cpuMs / median(results.none, 'cpuMs')).toFixed(2)].join(' | ')} |`);
}
const [perSecond, perCpuSecond] = ['perSecond', 'perCpuSecond'].map((it) => Math.round(median(results.backlog, it)));
console.log(`\nA backlog: ${perSecond} audit records a second, ${perCpuSecond} for each second of this process's CPU.`);
await broker.remove();
rmSync(folder, { recursive: true });
