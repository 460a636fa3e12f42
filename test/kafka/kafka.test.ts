import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { ANA, openDesk, recordsOf } from '../audit/support.ts';
import { KAFKA_JARS, startKafka } from '../support/kafka-server.ts';
import { describeWith } from '../support/needs.ts';
import { onEachStore } from '../support/stores.ts';

vi.setConfig({ testTimeout: 180_000, hookTimeout: 180_000 });
describeWith('Kafka', KAFKA_JARS, 'Kafka', () => {
  let kafka;
  beforeAll(async () => void (kafka = await startKafka()));
  afterAll(() => kafka?.remove());
  onEachStore('publishing', (newStore) => {
    test('the topic gets the audit, through a crash of the broker', async () => {
      const topic = randomUUID();
      const { harness } = await openDesk(await newStore(), { kafka: { brokers: kafka.brokers, topic } });
      const isWhole = async () =>
        expect(new Set((await kafka.records(topic)).map((r) => r.id))).toEqual(
          new Set((await recordsOf(harness)).map((r) => r.id)),
        );
      await harness.execute({ agent: 'main', input: 'Hi', user: ANA });
      await vi.waitFor(isWhole, { timeout: 30_000, interval: 300 });
      await kafka.stop();
      await harness.execute({ agent: 'main', input: 'Hi', user: ANA });
      await kafka.start();
      await vi.waitFor(isWhole, { timeout: 30_000, interval: 300 });
    });
  });
});
