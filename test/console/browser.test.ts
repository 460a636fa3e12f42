import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { text as readText } from 'node:stream/consumers';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { expect, test, vi } from 'vitest';
import { describeWith } from '../support/needs.ts';
import { tempFolder } from '../support/stores.ts';
import { CHROMIUM, listenOnLoopback, serveShop, useBrowser } from './shop.ts';

describeWith('chromium', CHROMIUM, 'the console in a browser', () => {
  const open = useBrowser();
  async function openShop() {
    const shop = await serveShop();
    const link = await shop.harness.consoleLink(shop.url);
    return { ...shop, link, ...(await open(link)) };
  }

  test("an operator adds a tool, chats, approves, settles an unknown outcome and finds a failure's cause", async () => {
    vi.stubEnv('SHOP_TOKEN', 'a-secret-of-the-shop');
    const { page, go, press, see, shoot, harness, host, received, refund, voucher } = await openShop();
    const say = (text) =>
      page
        .getByLabel('Message')
        .fill(text)
        .then(() => press('Send'));

    await go('Tools');
    await page.getByLabel('Name').fill('find_order');
    await page.getByLabel('Description').fill('Find an order by its id.');
    await page.getByLabel('URL').fill(`http://${host}/orders/{id}`);
    await page.getByLabel('Bearer secret').selectOption('SHOP_TOKEN');
    await press('Review and try');
    await press('Make it live');
    await page.locator('[draggable]').dragTo(page.getByRole('group', { name: 'main' }));
    await page.getByRole('group', { name: 'main' }).getByText('find_order').waitFor();
    await shoot('tools');
    const tool = page.locator('details', { hasText: 'find_order' });
    await tool.locator('summary').click();
    await tool.getByRole('textbox').fill('B-1');
    await tool.getByRole('button', { name: 'Try it' }).click();
    await see('"status": "shipped"');
    const [exported] = await Promise.all([page.waitForEvent('download'), press('Export YAML')]);
    expect(readFileSync(await exported.path(), 'utf8')).toContain('${SHOP_TOKEN}');

    await go('Chat');
    await say('Where is order A-1042?');
    await see('has shipped');
    expect(received.at(-1)).toEqual({ url: '/orders/A-1042', authorization: 'Bearer a-secret-of-the-shop' });
    await say('Refund order A-1042, which arrived broken');
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    await shoot('chat');
    expect(refund.execute).not.toHaveBeenCalled();
    await press('Approve');
    await press('Confirm');
    await see('I have refunded');
    expect(refund.execute).toHaveBeenCalledOnce();
    await page.getByRole('link', { name: 'See the steps' }).last().click();
    await page
      .getByRole('button', { name: /^scripted/ })
      .nth(1)
      .click();
    await see('Help customers with their orders.');
    await see('tool · check_policy');
    await shoot('run');

    const unknown = await harness.execute({ input: 'Send me a voucher', user: { id: 'u1' } });
    await go('Inbox');
    await page.getByRole('button', { name: 'send_voucher' }).click();
    await see(unknown.waits[0].idempotencyKey);
    await page.getByLabel('Result').fill('{"sent":true}');
    await shoot('inbox');
    await press('It happened');
    await press('Confirm');
    await see('Settled by operator');
    await expect.poll(async () => (await harness.runs.get(unknown.id)).status).toBe('completed');
    expect(voucher.execute).toHaveBeenCalledOnce();

    await harness.execute({ input: 'Summarise my orders', user: { id: 'u2' } });
    await go('Runs');
    await see('Summarise my orders');
    await shoot('runs');
    await page.getByLabel('Status').selectOption('failed');
    await expect.poll(() => page.getByRole('row').count()).toBe(2);
    await page.getByRole('link', { name: 'Summarise my orders' }).click();
    expect(await page.getByRole('alert').first().textContent()).toMatch(/provider refused.*Check the model settings/);
    await shoot('failed');

    await go('Audit');
    await see('tool.declare');
    await press('Verify');
    await see('Intact');
    await shoot('audit');
  });

  test('an attachment reaches the model, whose markup stays text, in either language', async () => {
    const { page, go, press, see, shoot, model } = await openShop();
    await go('Chat');
    await page
      .getByLabel('Attachments')
      .setInputFiles({ name: 'note.txt', mimeType: 'text/plain', buffer: Buffer.from('Parcel 77') });
    await page.getByLabel('Message').fill('Quote this');
    await page.getByLabel('Message').press('Enter');
    await see('See the steps');
    await see('<b id="made">');
    await page.getByRole('log').getByText('note.txt').waitFor();
    expect(JSON.stringify(model.requests)).toContain('Parcel 77');
    expect(await page.locator('#made, main img').count()).toBe(0);
    await press('Theme');
    await press('中文');
    await page.getByRole('link', { name: '查看步骤' }).click();
    await see('发送给模型的内容');
    expect(await page.locator('html').getAttribute('data-theme')).toBe('dark');
    await shoot('dark');
  });

  test("a dropped file's tool is added, and the picture that it returns is shown", async () => {
    const picture = Buffer.from('R0lGODlhAQABAAAAACH5BAEAAAAALAAAAAABAAEAAAICTAEAOw==', 'base64');
    const host = await listenOnLoopback((_, response) => response.setHeader('content-type', 'image/gif').end(picture));
    const { harness, url } = await serveShop({ console: { tools: { folder: tempFolder(), hosts: host } } });
    const { page, go, press, see } = await open(await harness.consoleLink(url));
    await go('Tools');
    const yaml = `\uFEFFname: chart\r\ndescription: Draws a chart.\r\nhttp: { url: 'http://${host}/chart' }\r\n`;
    const dataTransfer = await page.evaluateHandle((text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], 'charts.yaml'));
      return transfer;
    }, yaml);
    await page.getByText('Drop a YAML').dispatchEvent('drop', { dataTransfer });
    await press('Make it live');
    await press('main');
    await page.locator('summary', { hasText: 'Draws a chart.' }).click();
    await press('Try it');
    await see('art_');
    await go('Runs');
    await page.getByRole('link', { name: 'chart' }).click();
    await expect.poll(() => page.locator('figure img').evaluate((image) => image.naturalWidth)).toBe(1);
  });

  test('a link signs in once', async () => {
    const { link, see } = await openShop();
    await see('Sign out');
    const second = await open(link);
    await second.see('This link has been used');
    await second.shoot('sign-in');
  });

  test('a team member signs in at an OpenID Connect provider, with PKCE', async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    let challenge;
    const host = await listenOnLoopback(async (request, response) => {
      const { pathname, searchParams: asked } = new URL(request.url, issuer);
      const answer = (body) =>
        response
          .writeHead(200, { 'content-type': 'application/json', 'access-control-allow-origin': '*' })
          .end(JSON.stringify(body));
      if (pathname === '/keys') return answer({ keys: [await exportJWK(publicKey)] });
      if (pathname === '/authorize') {
        challenge = asked.get('code_challenge');
        return response
          .writeHead(302, { location: `${asked.get('redirect_uri')}?code=c&state=${asked.get('state')}` })
          .end();
      }
      if (pathname !== '/token')
        return answer({
          issuer,
          jwks_uri: `${issuer}/keys`,
          authorization_endpoint: `${issuer}/authorize`,
          token_endpoint: `${issuer}/token`,
        });
      const verifier = new URLSearchParams(await readText(request)).get('code_verifier');
      if (createHash('sha256').update(verifier).digest('base64url') !== challenge)
        return answer({ error: 'invalid_grant' });
      const token = new SignJWT({ sub: 'member-1', roles: ['desk'], iss: issuer, aud: 'agents' }).setProtectedHeader({
        alg: 'ES256',
      });
      const signed = await token.setExpirationTime('1h').sign(privateKey);
      return answer({ access_token: signed, id_token: signed, token_type: 'Bearer' });
    });
    const issuer = `http://${host}`;
    const { harness, url, refund } = await serveShop({
      roles: { desk: ['waits:decide'] },
      auth: { issuer, audience: 'agents' },
      console: { oidc: { clientId: 'console' } },
    });
    expect(await harness.consoleLink(url)).toBeUndefined();
    const { waits } = await harness.execute({ input: 'Refund my order' });
    const { press, see } = await open(`${url}/#/inbox?wait=${waits[0].id}`);
    await press('Sign in with your organisation');
    await press('Approve');
    await press('Confirm');
    await see('Approved by member-1. The call succeeded.');
    expect(refund.execute).toHaveBeenCalledOnce();
  });
});
