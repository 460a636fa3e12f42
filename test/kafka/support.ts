import { randomUUID } from 'node:crypto';
import { Admin } from '@platformatic/kafka';
import { expect, vi } from 'vitest';
import { recordsOf } from '../audit/support.ts';

export const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 200 });

/** Settings with topics of their own. */
export const newTopics = ({ brokers }, more = {}) => ({ brokers, topic: randomUUID(), partitions: 3, ...more });

export async function administer({ brokers }, work) {
  const admin = new Admin({ clientId: 'test', bootstrapBrokers: [brokers], timeout: 30_000 });
  return work(admin).finally(() => admin.close());
}

/** Without the fields that only `identities` gives as they are. */
const byJournal = (records) =>
  Object.groupBy(
    records.map(({ who, session: _, reason: _why, object, ...rest }) => ({
      ...rest,
      tenant: who.tenant,
      object: rest.via && object,
    })),
    ({ id }) => id.split('/')[0],
  );

export const withoutRepeats = (records) => [...Map.groupBy(records, ({ id }) => id).values()].map(([first]) => first);

/** The topic has what the export has, in each journal's order, and nothing else. */
export async function expectWholeAudit(kafka, topic, harness, filter = {}) {
  const expected = byJournal(await recordsOf(harness, filter));
  expect(Object.keys(expected).length).toBeGreaterThan(0);
  await eventually(async () => expect(byJournal(withoutRepeats(await kafka.records(topic)))).toEqual(expected));
}
