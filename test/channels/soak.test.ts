import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { describeWithPostgres, newPostgres, TEST_KEY } from '../support/stores.ts';
import { event, type Fault, signed, slackStandIn } from './stand-ins/slack.ts';

const MESSAGES = Number(process.env.MESSAGES ?? 100);
const KILLS = Math.ceil(MESSAGES / 1000) + 1;
const SENDERS = 16;
const LIMIT_MS = 120_000 + MESSAGES * 100;

describeWithPostgres('channels under load', () => {
  test(
    `${MESSAGES} messages are each answered once, through duplicates, reordering, 429s and kills`,
    { timeout: LIMIT_MS + 30_000 },
    async () => {
      const [slack, store, alerts] = [await slackStandIn(), await newPostgres(), [] as string[]];
      const faults: Record<number, Fault> = { 7: 429, 13: 'lost', 19: 'dropped' };
      let posts = 0;
      slack.fault = () => faults[++posts % 200];

      const nodes: { child: ChildProcess; url?: string }[] = [];
      async function start(index: number) {
        const child = fork(join(import.meta.dirname, 'soak-worker.ts'), [store, TEST_KEY, `${slack.url}/api/`], {
          execArgv: [],
          stdio: 'ignore',
        });
        nodes[index] = { child };
        child.on('message', ({ url, code }: Record<string, string>) =>
          url ? (nodes[index].url = url) : alerts.push(code),
        );
        await once(child, 'message');
      }
      onTestFinished(() => nodes.forEach(({ child }) => child.kill('SIGKILL')));
      await Promise.all([start(0), start(1)]);

      const expected = Array.from({ length: MESSAGES }, (_, index) => `msg${index}`);
      const events = expected.map((text, index) => event(`U${Math.floor(index / 5)}`, text));
      const deliveries = [...events, ...events.filter((_, index) => index % 4 === 0)];
      const [queue] = await fc.sample(fc.shuffledSubarray(deliveries, { minLength: deliveries.length }), {
        seed: 1,
        numRuns: 1,
      });

      // As Slack does, it repeats a delivery until that is acknowledged.
      let [turn, kills, restarted] = [0, 0, Promise.resolve()];
      async function deliverAll() {
        for (let body = queue.pop(); body; body = queue.pop()) {
          for (;;) {
            const { url } = nodes[turn++ % 2];
            const response = url && (await fetch(`${url}/v1/channels/slack`, signed(body)).catch(() => undefined));
            if (response && (await response.text().catch(() => '')) === 'ok') break;
            await sleep(20);
          }
          if (1 - queue.length / deliveries.length <= (kills + 1) / (KILLS + 1) || kills === KILLS) continue;
          const index = kills++ % 2;
          restarted = restarted.then(() => (nodes[index].child.kill('SIGKILL'), start(index)));
        }
      }
      await Promise.all(Array.from({ length: SENDERS }, deliverAll));
      await restarted;

      const answered = () => slack.texts().flatMap((text) => text.split(' '));
      await expect
        .poll(() => new Set(answered()).size, { timeout: LIMIT_MS, interval: 500 })
        .toBeGreaterThanOrEqual(MESSAGES);
      expect(answered().toSorted()).toEqual(expected.toSorted());
      expect(alerts.filter((code) => code.startsWith('channel_reply'))).toEqual([]);
    },
  );
});
