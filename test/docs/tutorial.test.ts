// Follows the tutorial with its own files, and a scripted model.
import { expect, test, vi } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { streamOf, wireCall } from '../support/chat-server.ts';
import { project } from '../support/cli.ts';
import { freePort } from '../support/ports.ts';
import { responsesServer } from '../support/provider-streams.ts';
import { describeWithPostgres, newPostgres, TEST_KEY } from '../support/stores.ts';
import { examplesIn } from './pages.ts';

const PATIENT = { timeout: 90_000, interval: 100 };

async function followed({ withReconcile }) {
  const port = String(await freePort());
  const blocks = (language) =>
    examplesIn(language).flatMap(({ place, code }) =>
      place.startsWith('docs/tutorial.md') ? code.replaceAll('4010', port) : [],
    );
  const { baseUrl } = await responsesServer(({ messages }) =>
    messages.at(-1).role === 'tool'
      ? streamOf({ content: `The shop says ${messages.at(-1).content}` })
      : streamOf({ tool_calls: [wireCall('refund_order', { order: '18' })] }),
  );
  const config = blocks('yaml').join('');
  const made = project({
    'shop.mjs': blocks('js')[0],
    'shop.json': blocks('json')[0],
    'prompts/support.md': blocks('md')[0],
    'longrein.yaml': withReconcile ? config : config.replace(/ +reconcile:[^]*absent: 404\n/, ''),
    '.env': `OPENAI_BASE_URL=${baseUrl}\nOPENAI_API_KEY=none\nLONGREIN_KEY=${TEST_KEY}\nDATABASE_URL=${await newPostgres()}`,
  });
  const shop = made.startNode(['shop.mjs']);
  const say = async (line, env = {}) => (await made.cli(line.split(' '), { env })).stdout.trim();
  const [server, worker] = [made.start(['serve', '--port', '0', '--json']), made.start(['worker'])];
  const { url } = await vi.waitFor(() => JSON.parse(server.output.stdout), PATIENT);
  await vi.waitFor(() => expect(worker.output.stdout).toContain('Waiting for runs'), PATIENT);
  const signIn = async (who) => createClient({ url, retries: 0, token: await say(`token --user ${who}`) });
  const [ann, sam] = await Promise.all([signIn('ann --role customer'), signIn('sam --role staff')]);
  const run = await ann.execute({ input: 'Refund order 18' });

  async function crashInTheRefund() {
    shop.child.stdout.once('data', () => server.child.kill('SIGKILL'));
    await sam.decide(run.waits[0].id, { action: 'approve' }).catch(() => {});
    await server.ended;
  }
  const shown = (pattern) => vi.waitFor(async () => expect(await say(`runs show ${run.id}`)).toMatch(pattern), PATIENT);
  return { say, shop, run, crashInTheRefund, shown };
}

describeWithPostgres('The tutorial', () => {
  test('refunds once through a crash, and its backup is restored', { timeout: 240_000 }, async () => {
    const { say, shop, crashInTheRefund, shown } = await followed({ withReconcile: true });
    expect(await say('store backup first.backup')).toContain('Backed up');
    await crashInTheRefund();
    await shown(/run\.recovered[^]*The shop says {"order":"18","refunded":40}/);
    expect(shop.output.stdout).toBe('Refunded order 18 to ann.\n');

    const env = { DATABASE_URL: await newPostgres() };
    expect(await say('store restore first.backup', env)).toContain('1 unfinished run(s) wait for a review');
  });

  test('without `reconcile`, tells a person what to look for', { timeout: 240_000 }, async () => {
    const { shop, crashInTheRefund, shown } = await followed({ withReconcile: false });
    await crashInTheRefund();
    await shown(new RegExp(`Look for the key once_[0-9a-f]{32} [^]*It happened: +longrein waits resolve wait_`));
    expect(shop.output.stdout).toBe('Refunded order 18 to ann.\n');
  });
});
