import { expect, onTestFinished, test } from 'vitest';
import { describeWithData } from '../support/needs.ts';
import { DOMAINS, openTau } from './tau-recording.ts';

describeWithData('tau', 'recorded support conversations', () => {
  test.each(DOMAINS)(
    'of the %s domain replay offline, and one half tunes the other',
    { timeout: 300_000 },
    async (domain) => {
      const { harness, conversations, record, disconnect } = await openTau(domain, ':memory:');
      onTestFinished(() => harness.close());
      const first = await record(conversations.filter((_, index) => index % 2 === 0));
      const { steps } = (await harness.tune()).patch.agents.main.limits;
      const second = await record(conversations.filter((_, index) => index % 2 === 1));
      disconnect();
      expect([...first, ...second].filter(({ status }) => status !== 'completed')).toEqual([]);
      expect(second.filter((run) => run.steps > steps).length / second.length).toBeLessThan(0.01);

      for (const { id, steps: made } of [...first, ...second])
        expect(await harness.replay(id)).toEqual({ runId: id, same: true, steps: made, unchecked: [] });
    },
  );
});
