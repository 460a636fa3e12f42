import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scriptedModel } from '../../src/testing/index.ts';
import { serveAgent } from '../server/support.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { CHROMIUM, serveShop, useBrowser } from './shop.ts';
import { expectAccessible } from './staff.ts';

const CODE = "await tools.check_policy({ id: 'A' });\nreturn tools.refund({ id: 'A' });";
const ANA = { user: { id: 'ana' }, session: 'chat' };

/** Its agent writes a program that reads and then asks for a refund. Every answer costs a dollar. */
function serveProgrammer() {
  const script = scriptedModel(byStep(calling(['run_program', { code: CODE }]), 'The refund was not allowed.'));
  const usage = { inputTokens: 900, outputTokens: 100, cachedTokens: 0, cost: 1 };
  const generate = async (...given) => ({ ...(await script.generate(...given)), usage });
  return serveShop({
    models: { scripted: { generate } },
    agent: { tools: ['refund', 'check_policy'], code: true },
  });
}

describeWith('chromium', CHROMIUM, 'the pages of runs, costs and audit', () => {
  const open = useBrowser();
  async function visit({ harness, url }, path: string) {
    const opened = await open(await harness.consoleLink(url));
    await opened.see('Sign out');
    await opened.page.goto(`${url}/#${path}`);
    const column = (number) => opened.page.locator(`td:nth-child(${number})`).allInnerTexts();
    const filter = (label, text) =>
      opened.page
        .getByLabel(label, { exact: true })
        .fill(text)
        .then(() => opened.page.keyboard.press('Enter'));
    return { ...opened, column, filter };
  }

  test('filters are trimmed and survive Back, a range has its last day, and the list pages to its end', async () => {
    const shop = await serveShop();
    await shop.harness.execute({ input: 'Quote the first', ...ANA });
    await shop.harness.execute({ input: 'Quote the second', ...ANA });
    await Promise.all(Array.from({ length: 51 }, () => shop.harness.execute({ input: 'Quote this' })));
    const { page, press, column, filter, see } = await visit(shop, '/runs');
    await press('Show more');
    await expect.poll(() => column(2)).toHaveLength(53);
    await filter('User', 'ana ');
    await page.getByRole('link', { name: 'Quote the first' }).click();
    await see('Waterfall');
    await page.goBack();
    await expect.poll(() => column(4)).toEqual(['ana', 'ana']);

    const dayOf = (daysAgo) => new Date(Date.now() - daysAgo * 86_400_000).toLocaleDateString('sv');
    await page.goto(`${page.url()}&to=${dayOf(2)}`);
    await see('No run fits');
    await page.goto(page.url().replace(dayOf(2), dayOf(0)));
    await page.getByRole('link', { name: 'chat', exact: true }).first().click();
    await expect
      .poll(() => page.locator('article h2').allInnerTexts())
      .toEqual(['Quote the first', 'Quote the second']);
  });

  test("a program's calls are beneath it, and a denied one has a row", async () => {
    const shop = await serveProgrammer();
    const run = await shop.harness.execute({ input: 'Refund order A' });
    await shop.harness.decide(run.waits[0].id, { operator: true, action: 'deny', note: 'Too late.' });
    const { page, see } = await visit(shop, `/runs/${run.id}`);
    const rows = () =>
      page
        .locator('.waterfall button')
        .evaluateAll((all) => all.map((row) => `${row.dataset.depth} ${row.firstChild.textContent}`));
    await expect
      .poll(rows)
      .toEqual([
        '0 scripted · step 1',
        '0 run_program failed',
        '1 check_policy',
        '1 refund denied',
        '2 approval denied',
        '0 scripted · step 2',
      ]);
    await page.getByRole('button', { name: /^refund denied/ }).click();
    await page.reload();
    await see('Too late.');
    await see('"id": "A"');
  });

  test("a long run's chart has a bar for several steps, and its waterfall draws the rows in sight", async () => {
    const script = ({ messages }) =>
      messages.length < 199 ? calling(['look', { id: `${messages.length}` }]) : 'Done.';
    const limits = { steps: 100, toolCalls: 100, toolCallsPerMinute: 100 };
    const shop = await serveAgent(script, { tools: [testTool('look', 'read')], limits });
    const { id } = await shop.harness.execute({ input: 'Look' });
    const { page, see } = await visit(shop, `/runs/${id}`);
    await see('Tokens in each step, on average');
    await expect.poll(() => page.locator('.recharts-bar').first().locator('path').count()).toBe(34);
    const rows = page.locator('.waterfall button');
    expect(await rows.count()).toBeLessThan(100);
    await rows.first().press('End');
    await page.locator('.waterfall :focus', { hasText: 'step 100' }).waitFor();
    await page.keyboard.press('ArrowUp');
    await page.locator('.waterfall :focus', { hasText: 'look' }).waitFor();
    await page.reload();
    await rows.getByText('step 95').waitFor();
    await page.locator('.waterfall').evaluate((box) => box.scrollTo(0, box.scrollHeight / 2));
    await rows.getByText('step 55').click();
    await page.getByRole('region', { name: 'step 55' }).waitFor();
  });

  test('a stopped run is resumed with a higher limit, and cancelling it asks first', async () => {
    const shop = await serveShop();
    const { id } = await shop.harness.execute({ input: 'Refund my order', limits: { steps: 1 } });
    const { page, press, see } = await visit(shop, `/runs/${id}`);
    await page.getByLabel('New limit of steps').fill('9');
    await press('Resume');
    await see('Its status: waiting');
    await press('Cancel the run');
    expect((await shop.harness.runs.get(id)).status).toBe('waiting');
    await page.getByRole('alertdialog').getByRole('button', { name: 'Cancel the run' }).click();
    await see('Its status: cancelled');
  });

  test("the audit's export has the rows of its screen", async () => {
    const shop = await serveShop();
    for (const id of ['ann', 'bob']) await shop.harness.execute({ input: 'Refund my order', user: { id } });
    const { page, press, column, filter } = await visit(shop, '/audit');
    await filter('Whose data', 'ann');
    await filter('Action, object or verdict', 'check_policy');
    const actions = ['tool.result', 'tool.call', 'tool.result', 'tool.call'];
    await expect.poll(() => column(4)).toEqual(actions);
    async function exported(format) {
      const [download] = await Promise.all([page.waitForEvent('download'), press(`Export ${format}`)]);
      return readFileSync(await download.path(), 'utf8')
        .trim()
        .split('\n');
    }
    expect((await exported('JSONL')).map((line) => JSON.parse(line))).toMatchObject(
      actions.map((action) => ({ action, who: { id: 'ann' } })),
    );
    expect(await exported('CSV')).toHaveLength(actions.length + 1);
  });

  test(
    'costs add up, and each page passes axe in both languages and themes, and fits a phone',
    { timeout: 120_000 },
    async () => {
      const shop = await serveProgrammer();
      const run = await shop.harness.execute({ input: 'Refund order A', ...ANA });
      await shop.harness.decide(run.waits[0].id, { operator: true, action: 'deny' });
      await shop.harness
        .execute({ input: 'Refund order B', user: { id: 'bob' }, limits: { steps: 1 }, session: 'other' })
        .then(({ id }) => shop.harness.cancel(id));
      const { page, column } = await visit(shop, '/costs?by=user');
      await expect
        .poll(async () => [await column(1), await column(2)])
        .toEqual([
          ['ana', 'bob'],
          ['$2.00', '$1.00'],
        ]);

      const pages = {
        overview: ['/overview', '.recharts-legend-item'],
        runs: ['/runs', 'td'],
        run: [`/runs/${run.id}?row=1`, '.recharts-legend-item'],
        session: ['/runs/session?user=ana&session=chat', 'article'],
        costs: ['/costs', '.recharts-legend-item'],
        audit: ['/audit', 'td code'],
      };
      for (const [language, width] of [
        ['en', 1280],
        ['zh', 390],
      ]) {
        await page.setViewportSize({ width, height: 800 });
        await page.evaluate((chosen) => localStorage.setItem('longrein.language', chosen), language);
        await page.reload();
        for (const [name, [path, last]] of Object.entries(pages)) {
          await page.goto(`${shop.url}/#${path}`);
          await page.locator(last).first().waitFor();
          await expectAccessible(page);
          expect([name, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([name, width]);
          if (process.env.SCREENSHOTS)
            await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`), fullPage: true });
        }
      }
    },
  );
});
