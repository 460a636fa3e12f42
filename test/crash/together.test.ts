// One session that meets every feature, through the public API, in processes that end or are killed.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chatServer, streamOf } from '../support/chat-server.ts';
import { project } from '../support/cli.ts';
import { providerStream } from '../support/provider-streams.ts';
import { onEachRoute } from '../support/routes.ts';
import { TEST_KEY } from '../support/stores.ts';

const CARD = '4111111111111111';
const CHATTER = 'We spoke about the weather. '.repeat(150);

const PROGRAM = `
import { appendFileSync, existsSync } from 'node:fs';
import { createHarness } from '${join(import.meta.dirname, '../../src/index.ts')}';

const { store, key, first, second, method, args } = JSON.parse(process.argv[2]);
const model = ['first', 'second'];
const refund = {
  name: 'refund', description: 'Refund.', effect: 'write', approval: true,
  inputSchema: { type: 'object', properties: { card: { type: 'string' } } },
  execute({ card }) {
    appendFileSync('ledger', card + '\\n');
    process.kill(process.pid, 'SIGKILL');
  },
  reconcile: ({ card }) => ({ happened: existsSync('ledger'), result: 'Paid back to ' + card }),
};
const harness = await createHarness({
  store, key, tools: [refund], retry: { attempts: 0 }, log() {},
  models: {
    first: { provider: 'openai-compatible', model: 'm', baseUrl: first, contextWindow: 4000 },
    second: { provider: 'anthropic', model: 'claude-haiku-4-5', baseUrl: second, apiKey: 'key', contextWindow: 4000 },
  },
  agents: {
    desk: { model, instructions: 'You are the desk.', agents: ['clerk'] },
    clerk: { model, instructions: 'You are the clerk.', tools: ['refund'] },
  },
});
let run;
for (const each of args) run = await harness[method](...each);
console.log(JSON.stringify({ ...run, verifies: (await harness.audit.verify()).ok }));
await harness.close();
`;

/** The scripted model of the second provider. */
function turnFor({ system, messages }) {
  const last = JSON.stringify(messages.at(-1));
  const [card] = /\[CARD_1111#\w+\]/.exec(last) ?? [];
  if (!JSON.stringify(system).includes('You are the')) return { text: 'working' };
  if (last.includes('tool_result')) return { text: `Refunded to ${card}.` };
  if (!card || last.includes('weather')) return { text: 'I see.' };
  return {
    call: JSON.stringify(system).includes('the clerk')
      ? ['refund', { card }]
      : ['ask_clerk', { task: `Refund ${card}` }],
  };
}

onEachRoute('features together', (newStore) => {
  test(
    'compaction, a fallback, masking, a child, an approval and a crash refund once',
    { timeout: 240_000 },
    async () => {
      let isDown = false;
      const first = await chatServer((_, response) =>
        isDown ? void response.writeHead(503).end('{}') : streamOf({ content: 'I see.' }),
      );
      const second = await chatServer((body) => providerStream('anthropic', turnFor(body)));
      const { folder, startNode } = project({ 'program.mjs': PROGRAM });
      const shared = { store: await newStore(), key: TEST_KEY, first: first.baseUrl, second: second.baseUrl };
      async function inNewProcess(method, ...args) {
        const { stdout, stderr } = await startNode(['program.mjs', JSON.stringify({ ...shared, method, args })]).ended;
        return stdout ? JSON.parse(stdout) : `killed${stderr}`;
      }
      const say = (...inputs) =>
        inNewProcess('execute', ...inputs.map((input) => [{ agent: 'desk', session: 's', input }]));

      expect((await say(CHATTER, CHATTER, CHATTER, CHATTER)).status).toBe('completed');
      expect(first.requests.at(-1).raw).toContain('<earlier_conversation>');
      isDown = true;
      const { id, waits } = await say(`Refund my card ${CARD}.`);
      expect(waits).toMatchObject([{ kind: 'approval', tool: 'refund', args: { card: '***1111' } }]);
      expect(await inNewProcess('decide', [waits[0].id, { action: 'approve', operator: true }])).toBe('killed');
      expect(await inNewProcess('work', [{ until: 'idle' }])).toEqual({ verifies: true });
      expect(await inNewProcess('resume', [id])).toMatchObject({ status: 'completed', text: 'Refunded to ***1111.' });

      expect(await say(CHATTER, CHATTER, CHATTER, CHATTER)).toMatchObject({ status: 'completed', verifies: true });
      expect(second.requests.at(-1).raw).toMatch(/do not repeat them:\\n- ask_clerk\(/);
      expect(readFileSync(join(folder, 'ledger'), 'utf8')).toBe(`${CARD}\n`);
      expect([...first.requests, ...second.requests].filter(({ raw }) => raw.includes(CARD))).toEqual([]);
    },
  );
});
