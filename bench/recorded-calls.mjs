// Plays recorded calls through a harness, with a scripted model that insists on any call that is sent back.
import { deploy, openHarness } from '../src/app/harness.ts';
import { ToolError } from '../src/base/errors.ts';
import { scriptedModel } from '../src/testing/index.ts';

/** `tools` are declarations without `execute`. `play` marks each call with what happened to it. */
export async function openPlayer(tools, instructions) {
  let [answers, current] = [[], []];
  const model = scriptedModel(({ messages }) => {
    model.requests.length = 0;
    const results = current.length > 0 ? messages.filter(({ role }) => role === 'tool').slice(-current.length) : [];
    const again = current.filter((call, at) => {
      const reason = /^Not run: (.*(?:appears? nowhere|before you had the result).*)/.exec(results[at].content)?.[1];
      if (reason) call.sentBack = reason;
      return reason;
    });
    current = again.length > 0 ? again : (answers.shift() ?? []);
    return current.length > 0 ? { calls: current.map(({ tool, args }) => ({ name: tool, args })) } : 'Done.';
  });
  const execute = (name) => () => {
    const call = current.find(({ tool, ran }) => tool === name && !ran);
    call.ran = true;
    if (call.error) throw new ToolError(call.error);
    return call.result;
  };
  const config = {
    store: ':memory:',
    key: Buffer.alloc(32, 1).toString('base64'),
    log() {},
    models: { model },
    tools: tools.map((tool) => ({ ...tool, repeatable: true, execute: execute(tool.name) })),
    agents: {
      main: { model: 'model', instructions, tools: ['*'], limits: { steps: 200, toolCalls: 500, repeats: 100 } },
    },
  };
  const harness = await openHarness(await deploy(config));

  /** One turn: the user's message, and the calls of each answer. A person confirms whatever waits. */
  async function play(session, input, calls) {
    [answers, current] = [[...calls], []];
    let run = await harness.execute({ session, input });
    while (run.status === 'waiting') {
      const [{ id, tool, message }] = run.waits;
      current.find((call) => call.tool === tool && !call.ran).waited = message;
      run = await harness.decide(id, { action: 'approve', operator: true });
    }
    if (run.status !== 'completed') throw new Error(`${session} ended as ${run.status}: ${run.error?.message}`);
  }
  return { play, close: () => harness.close() };
}
