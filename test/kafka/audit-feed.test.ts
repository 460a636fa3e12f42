import { expect, onTestFinished, test, vi } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { openHost } from '../../src/kernel/plugin/host.ts';
import { sql } from '../../src/kernel/stores/sql.ts';
import { auditFeed } from '../../src/plugins/kafka/audit-feed.ts';
import { marksOf } from '../../src/plugins/kafka/publisher.ts';
import { shop } from '../stored/shop.ts';

test('the notice of a damaged journal is sent again until it has been taken, and then no more', async () => {
  const host = await openHost(await deploy(shop(() => {}, { store: ':memory:' })));
  onTestFinished(() => host.harness().close());
  await host.harness().execute({ input: 'charge' });
  await host.database.query(sql`DELETE FROM longrein_records WHERE seq = 1`);
  const [marks, send] = [marksOf(host, 'topic'), vi.fn(async () => {}).mockRejectedValueOnce(new Error('No leader.'))];
  const feed = auditFeed({})({ host, marks, send });
  const publish = async () => feed(await marks.unread({}, 0, ''));
  await expect(publish()).rejects.toThrow('No leader.');
  await publish().then(publish);
  const verdicts = send.mock.calls.map(([messages]) => messages.map(({ value }) => JSON.parse(value).verdict));
  expect(verdicts).toEqual([['damaged'], ['damaged'], []]);
});
