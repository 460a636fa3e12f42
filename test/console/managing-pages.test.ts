// The pages for prompts, tools, memory, evals and chat, in a browser.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeWith } from '../support/needs.ts';
import { PETS } from './pets.ts';
import { CHROMIUM, serveShop, useBrowser } from './shop.ts';
import { expectAccessible } from './staff.ts';

const roles = { desk: ['sessions:*', 'prompts:read'] };

/** With `SCREENSHOTS=FOLDER`, it leaves a picture of the page on a desktop and on a phone. */
async function expectUsable(page, name) {
  for (const [language, width] of [
    ['en', 1280],
    ['zh', 390],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    if (language === 'zh') {
      await page.evaluate(() => localStorage.setItem('longrein.language', 'zh'));
      await page.reload();
      await page.locator('main .card').first().waitFor();
      await page.getByText('加载中').first().waitFor({ state: 'detached' });
    }
    await expectAccessible(page);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`), fullPage: true });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
  }
}

describeWith('chromium', CHROMIUM, 'managing in a browser', () => {
  const open = useBrowser();
  async function openAt(name, config = {}) {
    const shop = await serveShop({ roles, ...config });
    const opened = await open(await shop.harness.consoleLink(shop.url));
    opened.page.setDefaultTimeout(20_000);
    await opened.go(name);
    const enter = async (label, text) => {
      await opened.page.getByLabel(label, { exact: true }).fill(text);
      await opened.page.keyboard.press('Enter');
    };
    return { ...shop, ...opened, enter };
  }

  test('a canary keeps its share and its draft, a stale page changes nothing, and any version is restored', async () => {
    const { page, go, press, see, harness } = await openAt('Prompts');
    const { prompts } = harness;
    await page.getByLabel('Text').fill('Take returns within 30 days.');
    await expect.poll(() => page.locator('ins').allTextContents()).toEqual(['30']);
    await page.getByLabel('Share').fill('50');
    await press('Publish');
    await see('Version 2 goes to 50%');
    await see('Edit version 2');
    await page.getByLabel('Text').fill('Take returns within 60 days.');
    await go('Memory');
    await go('Prompts');
    await press('Publish');
    await see('Version 3 goes to 50%');
    expect((await prompts.get('returns', { version: 3 })).text).toContain('60');

    await prompts.promote('returns');
    await press('Withdraw the canary');
    await see('has changed since you looked');
    await see('Version 3 is stable');
    await page
      .getByRole('row', { name: /Published operator 1 2/ })
      .getByRole('button')
      .click();
    await press('Restore');
    await see('Version 2 is stable');
    await expectUsable(page, 'prompts');
  });

  test("an OpenAPI file's operations are chosen and tried before they are live", async () => {
    const { page, press, see, enter, host, received, harness } = await openAt('Tools');
    await page
      .getByLabel('Drop a YAML')
      .setInputFiles({ name: 'pets.json', mimeType: 'application/json', buffer: Buffer.from(PETS) });
    await enter('Base URL', `http://${host}`);
    await enter('Prefix', 'shop_');
    expect(await page.getByRole('checkbox', { name: 'deletePet' }).isChecked()).toBe(false);
    await page.getByRole('checkbox', { name: 'deletePet' }).check();
    await see('Needs call:pets.');
    await page.locator('summary', { hasText: 'shop_getPet' }).click();
    await page.getByRole('spinbutton').fill('7');
    await press('Try it');
    await see('"status": "shipped"');
    expect([received[0].url, (await harness.tools.list()).length]).toEqual(['/pets/7', 3]);
    await press('Make it live');
    await see('Now live: shop_getPet, shop_deletePet.');
    await press('Edit');
    await see('Needs call:pets.');
    await expectUsable(page, 'tools');
  });

  test("the form's arguments have types, and may be optional", async () => {
    const { page, press, see, host, harness } = await openAt('Tools');
    await page.getByLabel('Name').fill('orders');
    await page.getByLabel('Description').fill('List orders.');
    await page.getByLabel('URL').fill(`http://${host}/customers/{id}`);
    await press('Add an argument');
    await page.getByLabel('Argument', { exact: true }).fill('limit');
    await page.getByLabel('Type').selectOption('integer');
    await page.getByLabel('Required').uncheck();
    await expectAccessible(page);
    await press('Review and try');
    await press('Make it live');
    await see('Now live');
    const { inputSchema } = (await harness.tools.list()).find(({ name }) => name === 'orders');
    expect(inputSchema).toMatchObject({ properties: { limit: { type: 'integer' } }, required: ['id'] });
  });

  test("staff page through a customer's memory to its end", async () => {
    const { page, press, enter, harness } = await openAt('Memory');
    await harness.memory.add(
      Array.from({ length: 103 }, (_, n) => ({
        user: { id: 'ann' },
        text: `${n === 7 ? 'Lamp' : 'Parcel'} ${n} came.`,
      })),
    );
    await enter('Customer', 'ann ');
    for (const shown of [50, 100, 103]) {
      await page
        .locator('article')
        .nth(shown - 1)
        .waitFor();
      expect(await page.locator('article').count()).toBe(shown);
      if (shown < 103) await press('Show more');
    }
    expect(await page.getByRole('button', { name: /Correct|Show more/ }).count()).toBe(0);
    await enter('Search', 'lamp');
    await page.locator('article').nth(50).waitFor({ state: 'detached' });
    await page.getByText('Lamp 7 came.').waitFor();
    await expectUsable(page, 'memory');
  });

  test("a case shows its input, and both reports' answers and calls", async () => {
    const { page, press, harness } = await openAt('Evals');
    for (const [name, input] of [
      ['before', 'Quote the policy'],
      ['after', 'Refund order A-1042'],
    ])
      await harness.evals.save(await harness.evals.run([{ name: 'refunds', input }], { name }));
    await page.reload();
    await press('Compare');
    const shown = page.getByRole('region', { name: 'refunds' });
    await shown.getByText('Refund order A-1042').waitFor();
    await shown.getByRole('group', { name: 'after' }).getByText('refund {"id":"A-1042"}').waitFor();
    await shown.getByRole('group', { name: 'before' }).getByText('bold').waitFor();
    await expectUsable(page, 'evals');
  });

  test('a chat keeps its text over a call and a reload, takes a message meanwhile, and is reopened', async () => {
    const finish = Promise.withResolvers();
    const usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0 };
    const call = (name) => [{ name, arguments: '{"id":"A-1042"}' }];
    const answers = [
      { text: 'Let me check.', calls: call('check_policy') },
      { text: 'It is refundable.', calls: [], until: finish.promise },
      { text: 'I will refund it.', calls: call('refund') },
      { text: 'It is refunded.', calls: [] },
    ];
    async function generate(_, { onDelta }) {
      const { until, ...answer } = answers.shift();
      onDelta({ type: 'text.delta', text: answer.text });
      await until;
      return { ...answer, usage };
    }
    const { page, press, see, enter, harness, refund } = await openAt('Chat', { models: { scripted: { generate } } });
    const log = page.getByRole('log');
    await enter('Message', 'My order broke');
    await see('It is refundable.');
    await page.reload();
    await log.getByText('It is refundable.').waitFor();
    expect(await page.getByRole('button', { name: 'Stop' }).isEnabled()).toBe(true);
    await enter('Message', 'Please refund it');
    await log.getByText('Please refund it').waitFor();
    finish.resolve();
    await press('Approve');
    await press('Confirm');
    await see('It is refunded.');
    expect(refund.execute).toHaveBeenCalledOnce();

    const [{ session, user }] = await harness.sessions.list();
    const by = { id: 'sam', roles: ['desk'] };
    await harness.sessions.hold(session, { user, by });
    await harness.sessions.say(session, { user, by, text: 'Sorry about that.' });
    await see('sam: Sorry about that.');
    await press('New conversation');
    await see('Say something');
    await page.getByRole('group', { name: 'Your conversations' }).getByRole('button').click();
    await log.getByText('Approved').waitFor();
    await expect
      .poll(async () => (await log.innerText()).match(/Let me check|It is refundable|I will refund it|It is refunded/g))
      .toEqual(['Let me check', 'It is refundable', 'I will refund it', 'It is refunded']);
    await expectUsable(page, 'chat');
  });

  test('older messages are fetched, the log follows only at its end, and the next user sees none of it', async () => {
    const { page, press, see, enter, harness, url } = await openAt('Chat');
    const say = (n) => harness.execute({ user: { id: 'operator' }, session: 'long', input: `Quote ${n}.` });
    for (let n = 0; n < 22; n++) await say(n);
    await page.goto(`${url}/#/chat?session=long`);
    const log = page.getByRole('log');
    const toEnd = () => log.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
    await see('Quote 21.');
    await expect.poll(toEnd).toBeLessThan(2);
    expect(await log.getByText('Quote 0.').count()).toBe(0);
    await press('Show older messages');
    await see('Quote 0.');
    await log.evaluate((box) => box.scrollTo(0, 0));
    await say(22);
    await log.getByText('Quote 22.').waitFor();
    expect(await log.evaluate((box) => box.scrollTop)).toBe(0);

    await page.route('**/v1/runs', (route) => route.abort());
    await enter('Message', 'Quote a secret');
    await see('Your message was not sent.');
    expect([await page.getByLabel('Message').inputValue(), await log.getByText('a secret').count()]).toEqual([
      'Quote a secret',
      0,
    ]);
    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByLabel('Token').fill(await harness.token({ id: 'bob' }));
    await page.keyboard.press('Enter');
    await see('Sign out');
    await page.goto(`${url}/#/chat?session=long`);
    await see('Say something');
    expect([await page.getByLabel('Message').inputValue(), await page.getByText('Quote').count()]).toEqual(['', 0]);
  });
});
