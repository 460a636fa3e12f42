import { defineWorkflow } from 'longrein';
import { expect, test } from 'vitest';
import { describeWith } from '../support/needs.ts';
import { newSqlite } from '../support/stores.ts';
import { CHROMIUM, serveShop, useBrowser } from './shop.ts';

describeWith('chromium', CHROMIUM, "the console's pages", () => {
  const open = useBrowser();

  test('the overview shows failures and the latency of tools', async () => {
    const { harness, url } = await serveShop();
    const { page, go, shoot } = await open(await harness.consoleLink(url));
    await go('Inbox');
    for (const input of ['Refund my order', 'Summarise my orders']) await harness.execute({ input });
    await go('Overview');
    await page.getByRole('region', { name: 'Tool latency' }).getByText('check_policy').waitFor();
    await page.getByRole('region', { name: 'Latest failures' }).getByText('provider refused').waitFor();
    await page.getByRole('region', { name: 'Alerts' }).getByRole('link', { name: 'provider refused' }).waitFor();
    await shoot('overview');
  });

  test("the overview's runs and cost are both the tenant's, and it says so", async () => {
    const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0, cost: 1 };
    const models = { scripted: { generate: async () => ({ text: 'Hi.', calls: [], usage }) } };
    const { harness, url } = await serveShop({ models, console: { operator: { tenant: 'north' } } });
    for (const tenant of ['north', 'south', 'south']) await harness.execute({ input: 'Hi', user: { id: 'u', tenant } });
    const { page, see } = await open(await harness.consoleLink(url));
    await see('For the tenant north');
    await expect.poll(() => page.locator('.figures dd').allInnerTexts()).toEqual(['1', '0', '0', '$1.00']);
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
    await page.keyboard.press('Enter');
    await see('No relations');
    await page.getByLabel('Entity').fill('Leeds');
    await page.keyboard.press('Enter');
    await page.locator('.graph .entity', { hasText: 'Post' }).waitFor();
    await shoot('memory');
    await page.getByLabel('Search').fill('email');
    await page.keyboard.press('Enter');
    await expect.poll(() => page.getByRole('article').count()).toBe(1);
    await press('Correct');
    await page.getByLabel('Text').fill('Prefers email, in German.');
    await press('Save');
    await page.locator('p', { hasText: 'in German' }).waitFor();
    await press('Forget');
    await press('Forget it');
    await see('The memory is forgotten.');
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
    await page.getByRole('row', { name: 'says italic 0 / 1' }).getByText('lacks "italic"').click();
    await shoot('evals');

    await page.goto(`${url}/#/runs/${run.id}`);
    await page.getByLabel('Comment').fill('Too loud.');
    await press('Bad');
    await see(/Rated 0% by staff Too loud/);
    await press('Replay');
    await see('takes the same steps');
    await page.getByText('Fork from here').click();
    await page.getByLabel('Other instructions').fill('Be brief.');
    await shoot('review');
    await press('Fork');
    await page.locator('pre', { hasText: 'Be brief.' }).waitFor();
    expect(model.requests.at(-1).instructions).toBe('Be brief.');
  });

  test("two reports are compared case by case, and so are a canary's arms", async () => {
    const { harness, url } = await serveShop({ agent: { prompt: 'returns' } });
    for (const [name, words] of [
      ['before', ['bold', 'no', 'bold']],
      ['after', ['no', 'bold', 'bold']],
    ]) {
      const cases = ['greets', 'refunds', 'declines'].map((title, at) => ({
        name: title,
        input: 'Quote it',
        expect: { contains: words[at] },
      }));
      await harness.evals.save(await harness.evals.run(cases, { name, repeats: 2 }));
    }
    await harness.prompts.publish('returns', 'Take returns within 30 days.', { canary: 0.5 });
    const inputs = Array.from({ length: 40 }, (_, n) => (n % 5 ? 'Quote this' : 'Summarise my orders'));
    await Promise.all(inputs.map((input) => harness.execute({ input })));
    const { stable, canary } = await harness.compare('returns');

    const { page, go, press, shoot } = await open(await harness.consoleLink(url));
    await go('Evals');
    await press('Compare');
    const rows = page.getByRole('region', { name: 'Cases' }).getByRole('row');
    await expect
      .poll(() => rows.allInnerTexts())
      .toEqual(
        [/Case/, /greets\s+0 \/ 2\s+2 \/ 2\s+worse/, /refunds\s+2 \/ 2\s+0 \/ 2\s+better/, /declines/].map((row) =>
          expect.stringMatching(row),
        ),
      );
    await page.getByRole('row', { name: 'Passed 67% 67%' }).waitFor();
    const [was, is] = [stable, canary].map(({ failures: { bad, of } }) => `\\(${bad} / ${of}\\)`);
    await page.getByRole('row', { name: new RegExp(`Failures .*${was} .*${is}`) }).waitFor();
    await shoot('comparison');
  });

  test('a run is forked from a call with another result, and a workflow from one of its steps', async () => {
    const double = defineWorkflow({
      name: 'double',
      run: async (flow) => ({ twice: 2 * (await flow.step('count', () => 4)) }),
    });
    const { harness, url, model, refund } = await serveShop({ workflows: [double] });
    const { page, press, see } = await open(await harness.consoleLink(url));
    await see('Sign out');
    async function fork(task, call, result) {
      await page.goto(`${url}/#/runs/${(await harness.execute(task)).id}`);
      await page.getByRole('button', { name: call }).first().click();
      await page.getByText('Fork from here').click();
      await page.getByLabel('Another result').fill(result);
      await press('Fork');
    }
    await fork({ agent: 'main', input: 'Refund my order' }, /^check_policy/, 'Not refundable.');
    await page.locator('pre', { hasText: 'Not refundable.' }).waitFor();
    expect(model.requests.at(-1).messages[2]).toMatchObject({ role: 'tool', content: 'Not refundable.' });
    expect(refund.execute).not.toHaveBeenCalled();
    await fork({ workflow: 'double', input: {} }, /^count/, '21');
    await see('"twice": 42');
  });

  test('a replay that differs shows the step and both texts', async () => {
    const store = await newSqlite();
    const run = await (await serveShop({ store })).harness.execute({ input: 'Quote this' });
    const { harness, url } = await serveShop({
      store,
      agent: { instructions: 'Be curt.', settings: { temperature: 0 } },
    });
    const { page, press, see, shoot } = await open(await harness.consoleLink(url));
    await see('Sign out');
    await page.goto(`${url}/#/runs/${run.id}`);
    await press('Replay');
    await see('It differs at step 1.');
    await see('Be curt.');
    await see('The config has changed since.');
    await shoot('replay');
  });

  test('by keyboard alone, an approval behind 200 timers is decided, and a waterfall is walked', async () => {
    const nap = defineWorkflow({ name: 'nap', run: (flow) => flow.sleep('nap', '1d') });
    const { harness, url, refund } = await serveShop({ workflows: [nap] });
    const run = await harness.execute({ agent: 'main', input: 'Refund my order' });
    await Promise.all(Array.from({ length: 200 }, () => harness.execute({ workflow: 'nap', input: {} })));
    const { page, see } = await open(await harness.consoleLink(url));
    async function tabTo(name, key = 'Enter') {
      await see(name);
      const focused = () => page.evaluate(() => document.querySelector(':focus')?.innerText?.trim() ?? '');
      for (let presses = 0; !(await focused()).startsWith(name); presses++) {
        expect(presses, `Tab reaches "${name}"`).toBeLessThan(40);
        await page.keyboard.press('Tab');
      }
      await page.keyboard.press(key);
    }
    await tabTo('Inbox');
    await tabTo('local');
    await tabTo('Open the run');
    await tabTo('Approve', 'Space');
    await tabTo('Confirm');
    await see('I have refunded');
    expect([refund.execute.mock.calls.length, page.url().endsWith(run.id)]).toEqual([1, true]);
    await tabTo('scripted', 'ArrowDown');
    await page.getByRole('region', { name: 'check_policy' }).waitFor();
    expect(await page.locator('.waterfall [tabindex="0"]').count()).toBe(1);
    await tabTo('Skip to the page');
    expect([await page.evaluate(() => document.activeElement.tagName), await page.title()]).toEqual([
      'MAIN',
      'Runs · Longrein',
    ]);
  });

  test('on an empty store, each page is in Chinese, says that it is empty and has no fault', async () => {
    const { harness, url } = await serveShop({ prompts: undefined });
    const { page, press, go, shoot } = await open(await harness.consoleLink(url));
    await press('中文');
    for (const name of ['总览', '运行', '待办', '对话', '提示词', '记忆', '评测']) {
      await go(name);
      await page.getByRole('heading', { name, level: 1 }).waitFor();
      await expect.poll(() => page.getByText('加载中').count()).toBe(0);
      const sentences = await page.locator('main :is(.empty, h2, button, label > span)').allInnerTexts();
      expect(sentences.filter((text) => !/\p{Script=Han}/u.test(text))).toEqual([]);
      expect([await page.locator('.empty').count(), await page.getByRole('alert').count()]).toEqual([
        expect.toSatisfy(Boolean),
        0,
      ]);
    }
    await shoot('empty');
  });
});
