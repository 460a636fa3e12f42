import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { inParts, PartJoiner } from '../../src/plugins/kafka/client/parts.ts';
import { ANA, openDesk } from '../audit/support.ts';
import { freePort } from '../support/ports.ts';

const settingsOf = async (kafka) => (await deploy({ store: ':memory:', kafka })).wiring.kafka.provides.settings;

test('brokers may be text, a list or a setting', async () => {
  for (const kafka of ['a:1, [::1]:2', ['a:1', '[::1]:2'], { brokers: 'a:1,[::1]:2' }])
    expect(await settingsOf(kafka)).toEqual({ brokers: ['a:1', '[::1]:2'], topic: 'longrein.audit' });
});

test.each([
  ['', /HOST:PORT/],
  [[], /HOST:PORT/],
  ['a:99999', /HOST:PORT/],
  ['SASL_SSL://a:1', /HOST:PORT/],
  [{ brokers: 'a:1', topic: 'a b' }, /topic name/],
  [{ brokers: 'a:1', sealedTopic: 'longrein.audit' }, /differ/],
  [{ brokers: 'a:1', tls: { ca: './ca.pem' } }, /PEM text/],
  [{ brokers: 'a:1', tls: { cert: '-----BEGIN' } }, /together/],
  [{ brokers: 'a:1', sasl: { mechanism: 'plain', username: 'u' } }, /password/],
  [{ brokers: 'a:1', sasl: { mechanism: 'gssapi', username: 'u', password: 'p' } }, /scram-sha-512/],
])('%j is refused', (kafka, message) => expect(settingsOf(kafka)).rejects.toThrow(message));

test('with no broker, runs complete, and closing says what is left', async () => {
  const { harness, logged } = await openDesk(':memory:', { kafka: `127.0.0.1:${await freePort()}` });
  expect(await harness.execute({ input: 'Hi', user: ANA })).toMatchObject({ status: 'completed' });
  await harness.work({ until: 'idle' });
  await harness.close();
  expect(logged.at(-1)).toMatchObject({ code: 'kafka_behind' });
});

test('parts join again, though senders with other limits interleave and break off', () => {
  const sender = fc.record({ limit: fc.integer({ min: 1, max: 40 }), sends: fc.nat(50) });
  const property = fc.property(
    fc.uint8Array({ minLength: 1, maxLength: 50 }),
    fc.array(sender),
    fc.array(fc.nat()),
    (bytes, senders, turns) => {
      const message = { key: 'k', value: Buffer.from(bytes), headers: { id: 'i' } };
      const queues = [
        inParts(message, 3),
        ...senders.map(({ limit, sends }) => inParts(message, limit).slice(0, sends)),
      ];
      const parts = [...turns.flatMap((turn) => queues[turn % queues.length].shift() ?? []), ...queues.flat()];
      const joiner = new PartJoiner();
      const values = parts.flatMap((part) => joiner.add(part) ?? []);
      expect(new Set(values.map((value) => value.toString('hex')))).toEqual(new Set([message.value.toString('hex')]));
    },
  );
  fc.assert(property, { seed: 7 });
});
