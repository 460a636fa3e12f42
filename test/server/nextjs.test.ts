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

async function startExample() {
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
  next('start', '--hostname', '127.0.0.1', '--port', String(port));
  await vi.waitFor(() => expect(output).toContain('Ready'), 60_000);
  return `http://127.0.0.1:${port}`;
}

describeWith('Chromium, and Next.js in $NEXTJS_PACKAGES', packages && existsSync(CHROMIUM), 'examples/nextjs', () => {
  test('keeps its history over a reload in mid-answer, a Stop and an approval', { timeout: 300_000 }, async () => {
    const url = await startExample();
    const browser = await chromium.launch({ executablePath: CHROMIUM });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const button = (name) => page.getByRole('button', { name });
    const answer = (index) => page.getByRole('article', { name: 'assistant' }).nth(index);
    const shows = (index, text) => answer(index).getByText(text).waitFor();
    async function say(text) {
      await page.getByLabel('Message').fill(text);
      await button('Send').click();
    }
    await page.goto(url);

    await say('Hello');
    await shows(0, 'I am');
    await page.reload();
    await shows(0, 'That is all I know.');
    expect((await answer(0).innerText()).match(/I am a scripted model/g)).toHaveLength(1);

    await say('Again');
    await shows(1, 'I am');
    await button('Stop').click();
    await say('Refund order 17');
    await button('Approve').waitFor();
    await page.reload();
    await button('Approve').click();
    await shows(2, 'The refund is on its way.');

    await page.reload();
    await shows(2, 'The refund is on its way.');
    expect(await page.getByRole('article').count()).toBe(6);
    const runs = await page.evaluate(() => fetch('/api/agents/v1/runs').then((response) => response.json()));
    expect(runs.map(({ status }) => status)).toEqual(['completed', 'cancelled', 'completed']);

    const stranger = await browser.newPage();
    await stranger.goto(url);
    await stranger.getByLabel('Message').waitFor();
    expect(await stranger.getByRole('article').count()).toBe(0);
  });
});
