// How long the console takes to show a run of 1,000 steps, and its last request, beside a run of 10. Needs Chromium.
import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import * as z from 'zod';
import { createHarness, defineTool } from '../dist/index.js';
import { scriptedModel } from '../dist/testing/index.js';

const model = scriptedModel(({ messages }) =>
  messages.length < Number(messages[0].content) * 2 - 1
    ? { calls: [{ name: 'look', args: { at: messages.length } }] }
    : 'Done.',
);
const look = defineTool({
  name: 'look',
  description: 'Looks.',
  inputSchema: z.object({ at: z.number() }),
  effect: 'read',
  execute: ({ at }) => at,
});
const harness = await createHarness({
  store: ':memory:',
  models: { model },
  tools: [look],
  agents: { main: { model: 'model', instructions: 'Look.', tools: ['look'] } },
  limits: { steps: 2000, toolCalls: 2000, toolCallsPerMinute: 2000 },
});
const { url } = await harness.serve({ port: 0 });
const browser = await chromium.launch({
  executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
  args: ['--disable-gpu', '--disable-quic'],
});
const page = await browser.newPage({ locale: 'en' });
await page.goto(await harness.consoleLink(url));
await page.locator('nav').waitFor();

const shown = (selector, text = '') =>
  page.waitForFunction(
    ([all, part]) => [...document.querySelectorAll(all)].some((it) => it.textContent.includes(part)),
    [selector, text],
  );

const results = {};
for (const steps of [10, 1000]) {
  const run = await harness.execute({ input: String(steps) });
  if (run.steps !== steps) throw new Error(`The run took ${run.steps} steps. ${run.error?.message}`);
  const startMs = performance.now();
  await page.goto(`${url}/#/runs/${run.id}`);
  await shown(`.waterfall button:nth-child(${steps * 2 - 1})`);
  const openedMs = performance.now();
  await page.evaluate(() => document.querySelector('.waterfall button:last-child').click());
  await shown('h3', 'tool · look');
  results[`${steps} steps`] = {
    openMs: Math.round(openedMs - startMs),
    lastRequestMs: Math.round(performance.now() - openedMs),
  };
}
console.table(results);
await browser.close();
await harness.close();
