import { expect, test } from 'vitest';
import { describeWith } from '../support/needs.ts';
import { CHROMIUM, serveShop, useBrowser } from './shop.ts';

describeWith('chromium', CHROMIUM, "the console's overview, memory and evals", () => {
  const open = useBrowser();

  test('the overview shows failures and the latency of tools', async () => {
    const { harness, url } = await serveShop();
    const { page, go, shoot } = await open(await harness.consoleLink(url));
    await go('Inbox');
    for (const input of ['Refund my order', 'Summarise my orders']) await harness.execute({ input });
    await go('Overview');
    await page.getByRole('region', { name: 'Tool latency' }).getByText('check_policy').waitFor();
    await page.getByRole('region', { name: 'Latest failures' }).getByText('provider refused').waitFor();
    await shoot('overview');
  });

  test('a memory is found, followed in the graph, corrected and forgotten', async () => {
    const { harness, url } = await serveShop();
    const { page, go, press, see, shoot } = await open(await harness.consoleLink(url));
    const user = { id: 'operator' };
    const relations = [
      { from: 'Order A-1042', type: 'ships from', to: 'Leeds' },
      { from: 'Leeds', type: 'served by', to: 'Post' },
    ];
    await harness.memory.add([
      { user, text: 'Order A-1042 ships from Leeds.', relations },
      { user, text: 'Prefers email.' },
    ]);
    await go('Memory');
    await page.getByLabel('Entity').fill('York');
    await press('Follow');
    await see('No relations');
    await page.getByLabel('Entity').fill('Leeds');
    await press('Follow');
    await page.locator('.graph .entity', { hasText: 'Post' }).waitFor();
    await shoot('memory');
    await page.getByRole('searchbox').fill('email');
    await press('Search');
    await expect.poll(() => page.getByRole('article').count()).toBe(1);
    await press('Correct');
    await page.getByLabel('Text').fill('Prefers email, in German.');
    await press('Save');
    await page.locator('p', { hasText: 'in German' }).waitFor();
    page.once('dialog', (dialog) => dialog.accept());
    await press('Forget');
    await see('No memory fits');
    expect(await harness.memory.list({ user })).toHaveLength(1);
  });

  test("a report's faults are shown, and a run is rated, replayed and forked", async () => {
    const { harness, url, model } = await serveShop();
    const cases = ['bold', 'italic'].map((word) => ({
      name: `says ${word}`,
      input: 'Quote it',
      expect: { contains: word },
    }));
    await harness.evals.save(await harness.evals.run(cases, { name: 'quotes' }));
    const run = await harness.execute({ input: 'Quote this' });
    const { page, go, press, see, shoot } = await open(await harness.consoleLink(url));
    await go('Evals');
    await page.getByRole('row', { name: /says italic 0 \/ 1 .*italic/ }).waitFor();
    await shoot('evals');

    await page.goto(`${url}/#/runs/${run.id}`);
    await press('Bad');
    await see('Rated 0%');
    await press('Replay');
    await see('takes the same steps');
    await page.getByText('Try a change').click();
    await page.getByLabel('Other instructions').fill('Be brief.');
    await shoot('review');
    await press('Fork');
    await page.locator('pre', { hasText: 'Be brief.' }).waitFor();
    expect(model.requests.at(-1).instructions).toBe('Be brief.');
  });
});
