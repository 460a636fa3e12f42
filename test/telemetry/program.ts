// A process whose run makes two calls. It can kill itself inside the second, and prints which modules it loaded.
import { registerHooks } from 'node:module';

const { store, key, dies, telemetry, throws } = JSON.parse(process.argv[2]!);
const loaded: string[] = [];
registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) });
const { createHarness, defineTool } = await import('../../src/index.ts');
const { scriptedModel } = await import('../../src/testing/index.ts');

const look = defineTool({
  name: 'look',
  description: 'Look.',
  inputSchema: { type: 'object', properties: { id: { type: 'number' } } },
  effect: 'read',
  async execute({ id }) {
    if (throws) throw new Error('No 4111 1111 1111 1111', { cause: new RangeError('The first cause') });
    if (id === 1 && dies) {
      await harness.telemetry.flush();
      process.kill(process.pid, 'SIGKILL');
    }
    return `seen ${id}`;
  },
});
const model = scriptedModel(({ messages }) => {
  const id = messages.filter((message) => message.role === 'tool').length;
  return id < 2 ? { calls: [{ name: 'look', args: { id } }] } : 'Done.';
});
const agents = { main: { model: 'model', instructions: 'Look.', tools: ['look'] } };
const harness = await createHarness({
  store,
  key,
  telemetry,
  models: { model },
  tools: [look],
  agents,
  retry: { delay: 1 },
});
const run = await harness.execute({ input: 'Look twice', idempotencyKey: 'the task' });
await harness.close();
console.log(JSON.stringify({ run, loaded }));
