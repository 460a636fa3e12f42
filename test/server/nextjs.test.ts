// Builds examples/nextjs with this checkout's package, and drives it in Chromium.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeWith, ROOT } from '../support/needs.ts';
import { freePort } from '../support/ports.ts';

const packages = process.env.NEXTJS_PACKAGES;
const CHROMIUM = '/usr/bin/chromium';

async function buildExample() {
  // Below the packages, where Next.js finds them.
  const folder = mkdtempSync(join(packages, 'app-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const filter = (path) => !/nextjs\/(node_modules|\.next|\.longrein|package-lock\.json)/.test(path);
  cpSync(join(ROOT, 'examples/nextjs'), folder, { recursive: true, filter });
  const installed = join(folder, 'node_modules/longrein');
  mkdirSync(installed, { recursive: true });
  for (const name of ['package.json', 'dist']) cpSync(join(ROOT, name), join(installed, name), { recursive: true });

  let output = '';
  function next(...args) {
    const env = { PATH: process.env.PATH, NEXT_TELEMETRY_DISABLED: '1' };
    const child = spawn(process.execPath, [join(packages, 'node_modules/next/dist/bin/next'), ...args], {
      cwd: folder,
      env,
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    return child;
  }
  expect((await once(next('build'), 'close'))[0], output).toBe(0);
  const port = await freePort();
  async function start() {
    output = '';
    const server = next('start', '--hostname', '127.0.0.1', '--port', String(port));
    await vi.waitFor(() => expect(output).toContain('Ready'), 60_000);
    return () => (server.kill('SIGKILL'), once(server, 'close'));
  }
  return { url: `http://127.0.0.1:${port}`, start };
}

describeWith('Chromium, and Next.js in $NEXTJS_PACKAGES', packages && existsSync(CHROMIUM), 'examples/nextjs', () => {
  test('goes on over a reload, a Stop, a confirmation and a restart', { timeout: 300_000 }, async () => {
    const { url, start } = await buildExample();
    const kill = await start();
    const browser = await chromium.launch({ executablePath: CHROMIUM });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const button = (name) => page.getByRole('button', { name });
    const log = page.getByRole('log');
    const answer = (index) => page.getByRole('article', { name: 'Support' }).nth(index);
    const shows = (index, text) => answer(index).getByText(text).waitFor({ timeout: 90_000 });
    async function say(text) {
      await page.getByLabel('Message').fill(text);
      await button('Send').click();
    }
    await page.goto(url);

    await page
      .getByLabel('Attachments')
      .setInputFiles({ name: 'note.txt', mimeType: 'text/plain', buffer: Buffer.from('Hi') });
    await say('Hello');
    await shows(0, 'I am');
    await page.reload();
    await shows(0, 'That is all I know.');
    await log.getByText('note.txt').waitFor();
    await expect.poll(async () => (await log.innerText()).match(/I am a scripted model/g)).toHaveLength(1);

    await say('Again');
    await shows(1, 'I am');
    await button('Stop').click();
    await log.getByText('Stopped.').waitFor();
    await say('Refund order 17');
    const card = page.getByRole('region', { name: 'Refund order' });
    await card.getByText('Order id').waitFor();
    await say('Are you there?');
    await shows(2, 'That is all I know.');
    await button('Approve').click();
    await card.getByText('Approved').waitFor();
    await log.locator('strong', { hasText: 'on its way' }).waitFor();
    await page.reload();
    await card.getByText('Approved').waitFor();
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, 'nextjs.png') });

    await button('New conversation').click();
    await card.waitFor({ state: 'detached' });
    await say('Hello again');
    await shows(0, 'I am');
    await kill();
    await say('Still there?');
    await page.getByText('Your message was not sent.').waitFor();
    expect([await page.getByLabel('Message').inputValue(), await log.getByText('Still there?').count()]).toEqual([
      'Still there?',
      0,
    ]);
    await start();
    await shows(0, 'That is all I know.');
    await page.getByRole('link').last().click();
    await card.waitFor();

    const stranger = await browser.newPage();
    await stranger.goto(url);
    await stranger.getByLabel('Message').waitFor();
    expect(await stranger.getByRole('article').count()).toBe(0);
  });
});
