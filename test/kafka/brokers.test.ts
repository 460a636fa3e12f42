import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { ANA, openDesk } from '../audit/support.ts';
import { KAFKA_JARS, newClusterId, startKafka } from '../support/kafka-server.ts';
import { describeWith } from '../support/needs.ts';
import { freePort } from '../support/ports.ts';
import { newSqlite } from '../support/stores.ts';
import { administer, eventually, expectWholeAudit } from './support.ts';

/** Each is a controller too. As Kafka comes, a new topic gets one replica. */
async function startThreeBrokers() {
  const controllers = [];
  while (controllers.length < 3) controllers.push(`127.0.0.1:${await freePort()}`);
  const voters = controllers.map((address, id) => `${id}@${address}`).join();
  const clusterId = newClusterId();
  const starting = controllers.map((controller, id) =>
    startKafka({ clusterId, controller, settings: { 'node.id': id, 'controller.quorum.voters': voters } }),
  );
  onTestFinished(() => Promise.allSettled(starting.map(async (broker) => (await broker).remove())));
  return Promise.all(starting);
}

describeWith('Kafka', KAFKA_JARS, 'three brokers', () => {
  test('have the whole audit, in order, after one is killed for good', { timeout: 400_000 }, async () => {
    const [victim, ...others] = await startThreeBrokers();
    const topic = randomUUID();
    const describe = () => administer(others[0], (admin) => admin.metadata({ topics: [topic] }));
    const countBrokers = async (admin) => (await admin.metadata({ topics: [] })).brokers.size;
    for (const broker of [victim, ...others])
      await eventually(async () => expect(await administer(broker, countBrokers)).toBe(3));

    const brokers = [victim, ...others].map((each) => each.brokers);
    const { harness } = await openDesk(await newSqlite(), { kafka: { brokers, topic } });
    const takeTurns = () =>
      Promise.all(
        Array.from({ length: 24 }, async (_, session) => {
          for (let turn = 0; turn < 3; turn++)
            await harness.execute({ input: 'Hi', user: ANA, session: `s${session}` });
        }),
      );
    await takeTurns();
    await expectWholeAudit(others[0], topic, harness);
    const { partitions } = (await describe()).topics.get(topic);
    expect(partitions.map(({ replicas }) => replicas.length)).toEqual(Array(12).fill(3));

    await Promise.all([takeTurns(), victim.stop()]);
    await takeTurns();
    await expectWholeAudit(others[0], topic, harness);
  });
});
