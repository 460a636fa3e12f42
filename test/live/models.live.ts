// The main job on real models: the one that LONGREIN_MODEL names, and the starter model of each vendor whose key is set.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFailed, test } from 'vitest';
import { project } from '../support/cli.ts';
import { TEST_KEY } from '../support/stores.ts';
import { apiKeyOf, type Vendor, VENDORS } from '../support/vendors.ts';

const PROGRAM = join(import.meta.dirname, 'program.ts');
const CARD = '4111 1111 1111 1111';

/** One store, on which the program is started and killed as often as a test likes. */
function openShop(model: string) {
  const { folder, startNode } = project();
  // Ollama's /v1 samples at 1 whatever the Modelfile says, and many hosted models refuse a temperature.
  const settings = model.startsWith('ollama/') ? { temperature: 0 } : {};
  const events = [];
  let stderr = '';
  onTestFailed(() => {
    const steps = events.filter(({ type }) => !type.endsWith('.delta'));
    console.log(...steps.map((event) => `${JSON.stringify(event)}\n`), stderr);
  });

  /** Starts a process for the command, and kills it with SIGKILL at its first event of this type. */
  async function killAt(type: string, command: object) {
    const env = { ...process.env, LONGREIN_KEY: TEST_KEY };
    const { child, ended } = startNode([PROGRAM, JSON.stringify({ model, settings, ...command })], env);
    for await (const line of createInterface(child.stdout)) {
      events.push(JSON.parse(line));
      if ([type, 'run.finished'].includes(events.at(-1).type)) break;
    }
    child.kill('SIGKILL');
    stderr += (await ended).stderr;
    expect(events.at(-1)?.type, stderr).toBe(type);
    expect(child.signalCode).toBe('SIGKILL');
    return events.at(-1);
  }

  function executions() {
    const path = join(folder, 'executions.jsonl');
    const lines = existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : [];
    return lines.map((line) => JSON.parse(line));
  }

  return {
    killAt,
    executions,
    finish: async (command: object) => (await killAt('run.finished', command)).run,
    requests: () => events.filter(({ type }) => type === 'request'),
  };
}

const completedWith = (text: string) => ({ status: 'completed', text: expect.stringContaining(text) });

function checkModel(model: string) {
  test('a lookup is answered from the result of its tool', async () => {
    const shop = openShop(model);
    const run = await shop.finish({ task: { agent: 'orders', input: 'Where is order A17?' } });

    expect(shop.executions()).toEqual([{ tool: 'find_order', args: { orderId: 'A17' } }]);
    expect(run).toMatchObject(completedWith('Tromsdalen'));
    expect(run.usage.outputTokens).toBeGreaterThan(0);
  });

  test('a write happens once, across a kill -9 before its approval and another before the answer', async () => {
    const shop = openShop(model);
    const refund = { tool: 'refund_order', args: { orderId: 'A17' } };

    const waiting = await shop.finish({ task: { agent: 'refunds', input: 'Refund order A17.' } });
    expect(waiting).toMatchObject({ status: 'waiting', waits: [{ kind: 'approval', ...refund }] });
    expect(shop.executions()).toEqual([]);

    await shop.killAt('text.delta', { approve: waiting.waits[0].id });
    expect(shop.executions()).toEqual([refund]);

    const asked = shop.requests().length;
    expect(await shop.finish({ resume: waiting.id })).toMatchObject(completedWith('5832'));
    expect(shop.requests().length, 'The kill came after the answer.').toBeGreaterThan(asked);
    expect(shop.executions()).toEqual([refund]);
  });

  test('a card reaches the tool, and the model sees only its placeholder', async () => {
    const shop = openShop(model);
    const run = await shop.finish({ task: { agent: 'cards', input: `Block my card ${CARD}` } });

    expect(shop.executions()).toEqual([{ tool: 'block_card', args: { card: CARD } }]);
    expect(run).toMatchObject(completedWith('7264'));
    const sent = JSON.stringify(shop.requests());
    expect(sent).toContain('[CARD_1111#');
    expect(sent).not.toMatch(/4111\D?1111/);
  });

  test('a structured output has the values of the ticket', async () => {
    const task = { agent: 'triage', input: 'I was charged twice for order 42.' };
    const run = await openShop(model).finish({ task });

    expect(run).toMatchObject({ status: 'completed', output: { topic: 'billing', orderNumber: 42 } });
  });
}

const named = process.env.LONGREIN_MODEL;
const models = named ? [named] : [];

// `openai-responses` is `openai` under another name. Bedrock's SDK reads its own key, so its preset names none.
const { 'openai-responses': _same, ...presets } = VENDORS;
const vendors = { ...presets, bedrock: { ...presets.bedrock, keyVariable: 'AWS_BEARER_TOKEN_BEDROCK' } };

for (const [name, vendor] of Object.entries<Vendor>(vendors)) {
  if (named?.startsWith(`${name}/`)) continue;
  if (apiKeyOf(vendor)) models.push(`${name}/${vendor.starterModel}`);
  else test.skip(`${name} is skipped: set ${vendor.keyVariable ?? `LONGREIN_MODEL=${name}/MODEL`}`);
}

for (const model of models) describe(model, () => checkModel(model));

if (models.length === 0) {
  test('there is a model to check', () => {
    throw new Error("Set a vendor's key, or name a model, as in LONGREIN_MODEL=ollama/qwen3.");
  });
}
