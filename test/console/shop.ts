// A shop's support agent on a scripted model, served on loopback, and a browser that is signed in to its console.
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { ModelError } from '../../src/models/model.ts';
import { serveAgent } from '../server/support.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { tempFolder } from '../support/stores.ts';

export const CHROMIUM = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, 'chromium'))
  .find(existsSync);

export const MARKUP = '<b id="made">bold</b> ![chart](http://127.0.0.1:9/chart.png)';

const TASKS = {
  Where: byStep(calling(['find_order', { id: 'A-1042' }]), 'Order A-1042 has **shipped**.'),
  Refund: byStep(
    calling(['check_policy', { id: 'damaged' }]),
    calling(['check_policy', { id: 'A-1042' }]),
    calling(['refund', { id: 'A-1042' }]),
    'I have refunded order **A-1042**. The money arrives within three days.',
  ),
  Send: byStep(calling(['send_voucher', { id: 'V-7' }]), 'The voucher is on its way.'),
  Summarise: () =>
    new ModelError('bad_model_request', 'The provider refused the request.', 'Check the model settings.'),
  Quote: () => MARKUP,
};

async function script(request) {
  await sleep(60);
  const asked = request.messages.findLast((message) => message.role === 'user' && !message.note).content;
  return TASKS[asked.split(' ')[0]](request);
}

export async function listenOnLoopback(handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

export async function serveShop(config = {}) {
  const received = [];
  const host = await listenOnLoopback((request, response) => {
    received.push({ url: request.url, authorization: request.headers.authorization });
    response.setHeader('content-type', 'application/json').end('{"status":"shipped"}');
  });
  const [folder, prompts] = [tempFolder(), tempFolder()];
  writeFileSync(join(prompts, 'returns.md'), 'Take returns within 14 days.');
  const refund = testTool('refund', 'write', () => sleep(80, { refunded: true }), { approval: true });
  const voucher = testTool('send_voucher', 'write', () => Promise.reject(new Error('The connection was cut.')));
  const policy = testTool('check_policy', 'read', () => sleep(40, { refundable: true }));
  const served = await serveAgent(script, {
    tools: [refund, voucher, policy],
    agent: { tools: ['refund', 'send_voucher', 'check_policy'], instructions: 'Help customers with their orders.' },
    prompts,
    console: { tools: { folder, hosts: [host], secrets: ['SHOP_TOKEN'] } },
    ...config,
  });
  return { ...served, host, received, folder, refund, voucher };
}

export function useBrowser() {
  let browser;
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
  beforeAll(async () => void (browser = await chromium.launch({ executablePath: CHROMIUM, args })));
  afterAll(() => browser?.close());

  return async function open(url: string) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: 'en-GB' });
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    onTestFinished(async () => {
      await page.close();
      expect(errors).toEqual([]);
    });
    await page.goto(url);
    return {
      page,
      go: (name) => page.getByRole('navigation').getByRole('link', { name }).click(),
      press: (name) => page.getByRole('button', { name, exact: true }).click(),
      see: (text) => page.getByText(text).first().waitFor(),
      /** With `SCREENSHOTS=FOLDER`, the tests leave pictures of each page there: light, dark, and dark in Chinese. */
      async shoot(name) {
        if (!process.env.SCREENSHOTS) return;
        const take = (shown, as) =>
          shown.screenshot({ path: join(process.env.SCREENSHOTS, `${name}${as}.png`), fullPage: true });
        const theme = () =>
          page.evaluate(
            () =>
              void (document.documentElement.dataset.theme = { light: 'dark', dark: 'light' }[
                document.documentElement.dataset.theme
              ]),
          );
        await take(page, '');
        await theme()
          .then(() => take(page, '-dark'))
          .then(theme);
        const storageState = await page.context().storageState();
        const chinese = await browser.newPage({
          viewport: page.viewportSize(),
          locale: 'zh-CN',
          colorScheme: 'dark',
          storageState,
        });
        // A live page's network is never idle.
        await chinese.goto(page.url());
        await sleep(1500);
        await take(chinese, '-zh');
        await chinese.close();
      },
    };
  };
}
