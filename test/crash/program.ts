// A process for the crash tests. It makes three writes, and can kill or freeze itself inside one of them.
import { appendFileSync, readFileSync } from 'node:fs';
import { createHarness, defineTool } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';

const { store, key, ledger, stopAt, signal, reconciles, waitsForGo } = JSON.parse(process.argv[2]!);

function mayStop(point: string) {
  if (point !== stopAt) return;
  process.send?.('stopping');
  process.kill(process.pid, signal);
}

const pay = defineTool({
  name: 'pay',
  description: 'Pay.',
  inputSchema: { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] },
  effect: 'write',
  timeout: '3s',
  execute({ id }) {
    mayStop(`before ${id}`);
    appendFileSync(ledger, `${id}\n`);
    mayStop(`after ${id}`);
    return `paid ${id}`;
  },
  reconcile: reconciles
    ? ({ id }) =>
        readFileSync(ledger, 'utf8').split('\n').includes(id)
          ? { happened: true, result: `paid ${id}` }
          : { happened: false }
    : undefined,
});

const model = scriptedModel(({ messages }) => {
  const done = messages.filter((message) => message.role === 'tool').length;
  mayStop(`model ${done + 1}`);
  return done < 3 ? { calls: [{ name: 'pay', args: { id: String(done + 1) } }] } : 'All paid.';
});

if (waitsForGo) await new Promise((resolve) => process.once('message', resolve).send?.('ready'));
const agents = { main: { model: 'model', instructions: 'Pay.', tools: ['pay'] } };
const harness = await createHarness({
  store,
  key,
  models: { model },
  tools: [pay],
  agents,
  retry: { delay: 10 },
  log() {},
});
const run = await harness.execute({ input: 'Pay three times', idempotencyKey: 'the task' });
await harness.close();
console.log(JSON.stringify(run));
process.disconnect?.();
