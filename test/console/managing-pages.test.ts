// The pages for prompts, tools, memory, evals and chat, in a browser.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createClient } from 'longrein/client';
import { scriptedModel } from 'longrein/testing';
import { expect, test } from 'vitest';
import { testTool } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { tempFolder } from '../support/stores.ts';
import { PETS } from './pets.ts';
import { CHROMIUM, serveShop, useBrowser } from './shop.ts';
import { expectAccessible } from './staff.ts';

/** In the page, wherever that is scrolled to. */
const placeOf = (control) =>
  control.evaluate((it) => [it.getBoundingClientRect().x, it.getBoundingClientRect().y + scrollY]);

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
    await page.getByRole('row', { name: /Published operator 1 2/ }).waitFor();
    await page.getByLabel('Against version').selectOption('2');
    const restore = page.getByRole('button', { name: 'Restore version 2' });
    const place = await placeOf(restore);
    await restore.click();
    await press('Restore');
    await see('Version 2 is stable');
    expect(await placeOf(restore)).toEqual(place);

    for (let n = 0; n < 18; n++) await prompts.publish('returns', `Take returns within ${n} weeks.`);
    await page.reload();
    const changes = page.getByRole('region', { name: 'History' }).locator('tbody tr');
    await expect.poll(() => changes.count()).toBe(20);
    await press('Show more');
    await changes.nth(22).getByText('File changed').waitFor();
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

  test('tools page to their end, no button covers a name, and none moves when a tool is removed', async () => {
    const tools = Array.from({ length: 50 }, (_, n) => testTool(`tool_${n}`, 'read'));
    const { page, press, see, harness, url, host } = await openAt('Tools', {
      tools,
      agent: {},
      roles: { admin: ['*'] },
    });
    const api = createClient({ url, token: await harness.token({ id: 'ada', roles: ['admin'] }) });
    for (const name of ['a_declaration_whose_name_is_much_longer_than_a_phone_is_wide', 'b'])
      await api.declarations.put(name, {
        text: JSON.stringify({ name, description: 'Reads.', http: { url: `http://${host}/` } }),
      });
    await page.setViewportSize({ width: 390, height: 800 });
    await page.reload();
    await expect.poll(() => page.locator('summary').count()).toBe(50);
    await press('Show more');
    await expect.poll(() => page.locator('summary').count()).toBe(52);
    const first = page.locator('.declaration').first();
    const [name, buttons] = [await first.locator('.handle').boundingBox(), await first.locator('.row').boundingBox()];
    expect([name.y + name.height <= buttons.y, name.x + name.width <= 390]).toEqual([true, true]);
    const places = () =>
      Promise.all([page.locator('.declaration button').last(), page.locator('summary').last()].map(placeOf));
    const before = await places();
    await first.getByRole('button', { name: 'Remove' }).click();
    await press('Remove it');
    await see('is removed');
    expect([await places(), await page.locator('.gone').count()]).toEqual([before, 2]);
  });

  test('no memory moves when another is forgotten, here or elsewhere', async () => {
    const { page, press, see, harness } = await openAt('Memory');
    const user = { id: 'operator' };
    await harness.memory.add([1, 2, 3].map((n) => ({ user, text: `Parcel ${n} came late. `.repeat(20) })));
    const [, second] = await harness.memory.list({ user });
    await page.reload();
    const forget = page.getByRole('button', { name: 'Forget', exact: true });
    const place = await placeOf(forget.nth(2));
    await forget.first().click();
    await press('Forget it');
    await see('The memory is forgotten.');
    await harness.memory.forget(second.id, { user });
    await forget.nth(1).click();
    await press('Forget it');
    await expect.poll(() => page.getByRole('article').getByText('came late').count()).toBe(1);
    expect(await placeOf(forget.nth(2))).toEqual(place);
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
    await enter('Search', 'parcel 78');
    await expect.poll(() => page.locator('article p').first().innerText()).toBe('Parcel 78 came.');
    for (const [query, found] of [
      ['77', 'Parcel 77 came.'],
      ['lamp 12', 'Lamp 7 came.'],
    ]) {
      await enter('Search', query);
      await expect.poll(() => page.locator('article p').allInnerTexts()).toEqual([found]);
    }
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

  test("an answer's sources stand beneath it, also after a reload", async () => {
    const knowledge = tempFolder();
    writeFileSync(join(knowledge, 'terms.md'), '# Returns\n\nThe return period is 14 days.');
    const models = { scripted: scriptedModel(() => 'It is 14 days [S1].') };
    const { page, enter, see } = await openAt('Chat', { knowledge, models });
    await enter('Message', 'How long is the return period?');
    await see('[S1] · Returns');
    await page.reload();
    await page.locator('summary', { hasText: 'terms.md' }).click();
    expect(await page.locator('blockquote').innerText()).toContain('The return period is 14 days.');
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
