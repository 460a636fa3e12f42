// A server and worker for the soak, which kills it. Its model repeats the messages that it has not answered yet.
import { createSlackAdapter } from '@chat-adapter/slack';
import { ConsoleLogger } from 'chat';
import { createHarness } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';

function repeat({ messages }) {
  const fresh = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  return (
    JSON.stringify(fresh)
      .match(/msg\d+/g)
      ?.join(' ') ?? ''
  );
}

const [store, key, apiUrl] = process.argv.slice(2);
const logger = new ConsoleLogger('silent');
const adapter = createSlackAdapter({ botToken: 'xoxb-test', signingSecret: 'signing-secret', apiUrl, logger });
const harness = await createHarness({
  store,
  key,
  models: {
    main: {
      // A new one each time, since a scripted model keeps every request.
      generate: (request, call) => scriptedModel(repeat).generate(request, call),
    },
  },
  agents: { support: { model: 'main', instructions: 'Repeat.' } },
  channels: { slack: { adapter, agent: 'support', timeout: '3s' } },
  log: ({ alert, code, message }) => alert && process.send!({ code, message }),
});
const { url } = await harness.serve({ port: 0 });
process.send!({ url });
await harness.work();
