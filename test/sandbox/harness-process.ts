// A harness in a process of its own, so that it can run as another user. A scripted model makes the calls it is sent.
import { createHarness } from '../../src/index.ts';
import { findPlatform } from '../../src/sandbox/platform.ts';
import { scriptedModel } from '../../src/testing/index.ts';

const calls = new Map();
const model = scriptedModel(({ messages }) => {
  const last = messages.at(-1);
  if (last.role === 'tool') return `${last.isError ? 'failed: ' : ''}${last.content}`;
  return {
    calls: [calls.get(/call-\d+/.exec(messages.findLast((each) => each.role === 'user' && !each.note).content)[0])],
  };
});
const harness = await createHarness({
  models: { model },
  tools: JSON.parse(process.argv[2]),
  agents: { main: { model: 'model', instructions: 'Call.', tools: ['*'] } },
  retry: { attempts: 0 },
  log: () => {},
});

process.on('message', async ({ id, name, args, user }) => {
  calls.set(id, { name, args });
  const { status, text } = await harness.execute({ input: id, user: { id: user } });
  process.send({ id, text: status === 'completed' ? text : status });
});
process.on('disconnect', () => harness.close());
process.send({ uid: process.getuid(), holdings: (await findPlatform()).holdings });
