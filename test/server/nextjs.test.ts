// Builds examples/nextjs with this checkout's package, and drives it in Chromium.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { getRequestListener } from '@hono/node-server';
import { proxy } from 'hono/proxy';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { COULD_NOT_FINISH } from '../../src/kernel/runtime/talk/notices.ts';
import { ModelError } from '../../src/models/model.ts';
import { CHROMIUM, listenOnLoopback, useBrowser } from '../console/shop.ts';
import { expectAccessible } from '../console/staff.ts';
import { openAgent } from '../support/harness.ts';
import { describeWith, ROOT } from '../support/needs.ts';
import { freePort } from '../support/ports.ts';
import { tempFolder } from '../support/stores.ts';

const packages = process.env.NEXTJS_PACKAGES;
const ana = { id: 'ana' };

async function expectUsable(page, name) {
  for (const width of [390, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    await expectAccessible(page);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`) });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
  }
}

describeWith('Chromium, and Next.js in $NEXTJS_PACKAGES', packages && CHROMIUM, 'examples/nextjs', () => {
  const open = useBrowser();
  let folder;

  function next(...args) {
    const env = { PATH: process.env.PATH, NEXT_TELEMETRY_DISABLED: '1' };
    const bin = join(packages, 'node_modules/next/dist/bin/next');
    const running = { child: spawn(process.execPath, [bin, ...args], { cwd: folder, env }), output: '' };
    for (const stream of [running.child.stdout, running.child.stderr])
      stream.on('data', (chunk) => (running.output += chunk));
    return running;
  }

  beforeAll(async () => {
    // Below the packages, where Next.js finds them.
    folder = mkdtempSync(join(packages, 'app-'));
    const filter = (path) => !/nextjs\/(node_modules|\.next|\.longrein|package-lock\.json)/.test(path);
    cpSync(join(ROOT, 'examples/nextjs'), folder, { recursive: true, filter });
    const installed = join(folder, 'node_modules/longrein');
    mkdirSync(installed, { recursive: true });
    for (const name of ['package.json', 'dist']) cpSync(join(ROOT, name), join(installed, name), { recursive: true });
    const build = next('build');
    expect((await once(build.child, 'close'))[0], build.output).toBe(0);
  }, 300_000);
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  async function start(port) {
    const server = next('start', '--hostname', '127.0.0.1', '--port', String(port));
    const closed = once(server.child, 'close');
    const kill = () => (server.child.kill('SIGKILL'), closed);
    onTestFinished(kill);
    await vi.waitFor(() => expect(server.output).toContain('Ready'), 60_000);
    return kill;
  }

  async function openChat(url) {
    const { page, press } = await open(url);
    const answer = (index) => page.getByRole('article', { name: 'Support' }).nth(index);
    return {
      page,
      press,
      log: page.getByRole('log'),
      shows: (index, text) => answer(index).getByText(text).waitFor({ timeout: 90_000 }),
      say: (text) =>
        page
          .getByLabel('Message')
          .fill(text)
          .then(() => press('Send')),
    };
  }

  /** The example's pages, with their requests answered by a harness of the test's, as Ana. */
  async function openChatWith(harness) {
    const port = await freePort();
    await start(port);
    const api = harness.handler({ basePath: '/api/agents', authenticate: () => ana });
    const pages = (request) => proxy(`http://127.0.0.1:${port}${new URL(request.url).pathname}`);
    const host = await listenOnLoopback(
      getRequestListener((request) => (request.url.includes('/api/agents/') ? api : pages)(request), {
        overrideGlobalObjects: false,
      }),
    );
    return openChat(`http://${host}`);
  }

  test('goes on over a reload, a Stop, a confirmation and a restart', { timeout: 300_000 }, async () => {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    const kill = await start(port);
    const { page, press, log, shows, say } = await openChat(url);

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
    await press('Stop');
    await log.getByText('Stopped.').waitFor();
    await say('Refund order 17');
    const card = page.getByRole('region', { name: 'Refund order' });
    await card.getByText('Order id').waitFor();
    await say('Are you there?');
    await shows(2, 'That is all I know.');
    await press('Approve');
    await card.getByText('Approved').waitFor();
    await log.locator('strong', { hasText: 'on its way' }).waitFor();
    await page.reload();
    await card.getByText('Approved').waitFor();
    await expectUsable(page, 'nextjs');

    await press('New conversation');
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
    await start(port);
    await shows(0, 'That is all I know.');
    await page.getByRole('link').last().click();
    await card.waitFor();

    const stranger = await openChat(url);
    await stranger.page.getByLabel('Message').waitFor();
    expect(await stranger.page.getByRole('article').count()).toBe(0);
  });

  test('the worker starts with the server, before any request', { timeout: 120_000 }, async () => {
    const port = await freePort();
    const kill = await start(port);
    const { page, say, shows } = await openChat(`http://127.0.0.1:${port}`);
    await say('Hello');
    await shows(0, 'I am');
    await page.goto('about:blank');
    await kill();
    using store = new DatabaseSync(join(folder, '.longrein/longrein.db'), { timeout: 10_000 });
    const unfinished = () => store.prepare("SELECT id FROM longrein_runs WHERE status = 'running'").all();
    expect(unfinished()).toHaveLength(1);
    await start(port);
    await expect.poll(unfinished, { timeout: 90_000 }).toEqual([]);
  });

  test("shows sources and replies from staff, and not a provider's error", { timeout: 120_000 }, async () => {
    const knowledge = tempFolder();
    writeFileSync(join(knowledge, 'terms.md'), '# Returns\n\nThe return period is 14 days.');
    const replies = ['It is **14 days** [S1].', new ModelError('bad_model_request', '400 {"type":"quota"}', 'Pay.')];
    const { harness } = await openAgent(() => replies.shift(), { knowledge, roles: { desk: ['sessions:*'] } });
    const { page, log, say } = await openChatWith(harness);
    await say('How long is the return period?');
    await log.getByText('[S1] Returns').waitFor();
    await say('And after that?');
    await log.getByText(COULD_NOT_FINISH).waitFor();
    const staff = { user: ana, by: { id: 'sam', roles: ['desk'] } };
    await harness.sessions.hold('main', staff);
    await harness.sessions.say('main', { ...staff, text: 'We repair it.' });
    await page.getByRole('article', { name: 'Our team' }).getByText('We repair it.').waitFor();
    await page.reload();
    for (const text of ['[S1] Returns', COULD_NOT_FINISH, 'We repair it.']) await log.getByText(text).waitFor();
    expect(await page.locator('main').innerText()).not.toMatch(/quota|\*\*/);
    await expectUsable(page, 'nextjs-staff');
  });

  test('reaches the first of 60 turns, and follows new text only at the end', { timeout: 120_000 }, async () => {
    const { harness } = await openAgent(() => 'Noted.');
    const write = (n) => harness.execute({ user: ana, session: 'main', input: `Message ${n}.` });
    for (let n = 0; n < 60; n++) await write(n);
    const { log, press } = await openChatWith(harness);
    const toEnd = () => log.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
    await write(60);
    await log.getByText('Message 60.').waitFor();
    await expect.poll(toEnd).toBeLessThan(2);
    const own = log.getByRole('article', { name: 'You' });
    for (let shown; (shown = await own.count()) < 61; await own.nth(shown).waitFor())
      await press('Show older messages');
    expect(await own.allInnerTexts()).toEqual(Array.from({ length: 61 }, (_, n) => `Message ${n}.`));
    await log.evaluate((box) => box.scrollTo(0, 0));
    await write(61);
    await log.getByText('Message 61.').waitFor();
    expect(await log.evaluate((box) => box.scrollTop)).toBe(0);
  });
});
