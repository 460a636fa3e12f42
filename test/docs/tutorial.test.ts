// Follows the three pages under Start with their own files and commands.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { project } from '../support/cli.ts';
import { freePort } from '../support/ports.ts';
import { describeWithPostgres, newPostgres, TEST_KEY } from '../support/stores.ts';
import { examplesIn } from './pages.ts';

const PATIENT = { timeout: 90_000, interval: 100 };

const blocksOf = (page: string, language: string): string[] =>
  examplesIn(language).flatMap(({ place, code }) => (place.startsWith(`docs/${page}.md`) ? code : []));

async function started() {
  const made = project();
  await made.cli(['init'], { env: { OLLAMA_HOST: `127.0.0.1:${await freePort()}` } });
  let waitId = '';
  /** Gives all that a line of the page prints. */
  async function type(line: string) {
    const words = line.match(/"[^"]*"|\S+/g).map((word) => (word === 'WAIT' ? waitId : word.replaceAll('"', '')));
    const { stdout, stderr } = await (line === 'npm test'
      ? made.startNode(['--test']).ended
      : made.cli(words.slice(2)));
    waitId = /wait_\w+/.exec(stderr)?.[0] ?? waitId;
    return stderr + stdout;
  }
  async function typeAll(block: string) {
    const printed = [];
    for (const line of block.trim().split('\n')) printed.push(await type(line));
    return printed;
  }
  return { ...made, type, typeAll };
}

const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

test('the quickstart refunds once, and the programs of other pages run in its folder', async () => {
  const { typeAll, startNode, folder } = await started();
  expect(await typeAll(blocksOf('quickstart', 'sh').slice(1, -1).join(''))).toEqual(
    matching(
      /\[scripted model].*teapot/,
      /needs approval/,
      /"refunded":40/,
      /nothing ran now/,
      /^EFFECT.*\n.*\n$/,
      /pass 1/,
    ),
  );
  writeFileSync(join(folder, 'deny.test.mjs'), blocksOf('testing', 'js')[0]);
  expect((await startNode(['--test']).ended).stdout).toContain('pass 2');
  writeFileSync(join(folder, 'main.mts'), blocksOf('concepts', 'ts')[0]);
  expect((await startNode(['main.mts']).ended).stdout).toMatch(/^completed .*"orderId":"18","refunded":65/);
}, 240_000);

async function followed({ store = '' } = {}) {
  const made = await started();
  const [shopPort, port] = [String(await freePort()), String(await freePort())];
  const blocks = (language) =>
    blocksOf('tutorial', language).map((code) => code.replaceAll('4010', shopPort).replaceAll('7340', port));
  const write = (file, text) => writeFileSync(join(made.folder, file), text);
  write('shop.mjs', blocks('js')[0]);
  write('tools.mts', blocks('ts')[0]);
  write('ask.mts', blocks('ts')[1]);
  write('longrein.yaml', store ? blocks('yaml').join('') : blocks('yaml')[0]);
  if (store) write('.env', `LONGREIN_KEY=${TEST_KEY}\nDATABASE_URL=${store}`);
  const shop = made.startNode(['shop.mjs']);
  const tokenOf = async (who) => (await made.type(`npx longrein token --user ${who}`)).trim();

  /** Gives a way to wait until the run's timeline matches. */
  async function crashInTheRefund() {
    const [server, worker] = [made.start(['serve', '--port', port, '--json']), made.start(['worker'])];
    const { url } = await vi.waitFor(() => JSON.parse(server.output.stdout), PATIENT);
    await vi.waitFor(() => expect(worker.output.stdout).toContain('Waiting for runs'), PATIENT);
    const asked = await made.startNode(['ask.mts'], { TOKEN: await tokenOf('ann --role customer') }).ended;
    const [, id] = /^waiting (\w+)/.exec(asked.stdout);
    const sam = createClient({ url, retries: 0, token: await tokenOf('sam --role staff') });
    shop.child.stdout.once('data', () => server.child.kill('SIGKILL'));
    await sam.decide((await sam.runs.get(id)).waits[0].id, { action: 'approve' }).catch(() => {});
    await server.ended;
    return (pattern) =>
      vi.waitFor(async () => expect(await made.type(`npx longrein runs show ${id}`)).toMatch(pattern), PATIENT);
  }
  return { ...made, shop, write, blocks, crashInTheRefund };
}

test('the tutorial keeps customers apart, and without `reconcile` tells a person what to look for', async () => {
  const { typeAll, blocks, write, folder, shop, crashInTheRefund } = await followed();
  expect(await typeAll(blocks('sh')[0])).toEqual(
    matching(/agents: support\n$/, /delivered/, /no such order/, /pass 1/),
  );
  const before = shop.output.stdout;
  write('tools.mts', readFileSync(join(folder, 'tools.mts'), 'utf8').replace(/ {2}async reconcile[^]*\n {2}},\n/, ''));
  const shown = await crashInTheRefund();
  await shown(/Look for the key once_[0-9a-f]{32} [^]*It happened: +longrein waits resolve wait_/);
  expect(shop.output.stdout).toBe(`${before}Refunded order 19 to ann.\n`);
}, 240_000);

describeWithPostgres('The tutorial', () => {
  test('refunds once through a crash', { timeout: 240_000 }, async () => {
    const { shop, crashInTheRefund } = await followed({ store: await newPostgres() });
    const shown = await crashInTheRefund();
    await shown(/run\.recovered[^]*says: {"orderId":"19","refunded":40}/);
    expect(shop.output.stdout).toBe('Refunded order 19 to ann.\n');
  });
});
