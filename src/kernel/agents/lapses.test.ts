import { expect, test } from 'vitest';
import { chatServer, streamOf, wireCall } from '../../../test/support/chat-server.ts';
import { byStep, calling, openAgent, openTestHarness, testTool } from '../../../test/support/harness.ts';
import { newSqlite } from '../../../test/support/stores.ts';
import { findLapse } from './lapses.ts';

const CALL = '{"name": "refund", "arguments": {"id": "7"}}';
const lapseOf = (text, more = {}) =>
  findLapse({ text, calls: [] }, { tools: [{ name: 'refund' }], settings: {}, ...more });

test.for([
  CALL,
  `${CALL}\n${CALL}`,
  `I will do that now. ${CALL}`,
  `${CALL}\n\nThe refund is on its way.`,
  `One moment.\n\`\`\`json\n${JSON.stringify(JSON.parse(CALL), null, 2)}\n\`\`\``,
  `<tool_call>\n${CALL}\n</tool_call>`,
  `<tool_response>\n${CALL}\n</tool_response>`,
  `On it.\n<calls><call id="1">${JSON.stringify(JSON.parse(CALL), null, 2)}</call></calls>`,
  `<|action_start|>${CALL}<|action_end|>`,
  '<tool_code>refund(id="7")</tool_code>',
  `[TOOL_CALLS][${CALL}]`,
  '<function=refund>{"id":"7"}</function>',
  "{'name': 'refund', 'parameters': {'id': '7'}}",
  `{"tool_calls":[{"type":"function","function":${CALL}}]}`,
  '[refund(id="7")]',
  'Sure.\nrefund({"id":"7"})',
  'refund {"id":"7"}',
])('%j is a call written as text', (text) => expect(lapseOf(text)).toBe('tool_call_as_text'));

test.for([
  'I used refund (the tool) for order 7.',
  'refund (partial)',
  '<answer>{"name": "Ann", "arguments": ["price"]}</answer>',
  `A call looks like <code>${CALL}</code> on the wire.`,
  '{"name": "Ann", "arguments": ["price"]}',
  '{"action": "refund", "amount": 7}',
  '{"name": "refund", "description": "Pays back.", "parameters": {}}',
  `A call looks like this:\n\`\`\`json\n${CALL}\n\`\`\`\nShall I make it?`,
  'Qwen wraps calls as `<tool_call>{…}`, and the tag <tool_call> is never shown.',
  '```python\nimport shop\nrefund(id="7")\n```',
])('%j is an answer', (text) => expect(lapseOf(text)).toBeUndefined());

test('the shape of a call is an answer where no tool may be called, or the schema asks for it', () => {
  const outputSchema = { properties: { name: {}, arguments: {} } };
  for (const more of [{ tools: [] }, { settings: { toolChoice: 'none' } }, { outputSchema }])
    expect(lapseOf(CALL, more)).toBeUndefined();
});

test.for([
  [' \n', 'empty_answer'],
  [CALL, 'tool_call_as_text'],
])('after %j the model is asked again once, across a restart and in a replay', async ([bad, code]) => {
  const refund = testTool('refund', 'write');
  const config = { store: await newSqlite(), tools: [refund] };
  const script = byStep(bad, bad, bad, calling('refund'), bad, 'Refunded.');
  const first = await openAgent(script, config);
  const { id } = await first.harness.execute({ input: 'Refund 7.', limits: { steps: 1 } });
  await first.harness.close();

  const { harness } = await openAgent(script, config);
  expect(await harness.resume(id, { limits: { steps: 9 } })).toMatchObject({
    status: 'stopped',
    steps: 2,
    error: { code },
  });
  expect(refund.execute).not.toHaveBeenCalled();
  expect(await harness.resume(id)).toMatchObject({ status: 'completed', text: 'Refunded.', steps: 6 });
  expect(refund.execute).toHaveBeenCalledOnce();
  expect(await harness.replay(id)).toMatchObject({ same: true, steps: 6 });
});

test('a forced call stays forced when the model is asked again, and a lapse is not cached', async () => {
  const agent = { cache: true, settings: { toolChoice: 'required' } };
  const tools = [testTool('refund', 'write')];
  const { harness, model } = await openAgent([CALL, calling('refund'), 'Done.', calling('refund'), 'Done.'], {
    agent,
    tools,
  });
  await harness.execute({ input: 'Go' });
  expect(model.requests.map(({ settings }) => settings.toolChoice)).toEqual(['required', 'required', 'auto']);
  expect((await harness.execute({ input: 'Go' })).steps).toBe(2);
});

test('an answer that a hook blanks is final, also in a replay', async () => {
  const { harness } = await openAgent(['Hello.'], { hooks: { beforeResponseRender: () => ({ text: '' }) } });
  const run = await harness.execute({ input: 'Go' });
  expect(run).toMatchObject({ status: 'completed', text: '' });
  expect((await harness.replay(run.id)).same).toBe(true);
});

test('a provider is sent no blank message and no broken arguments, and a failed call says what to do', async () => {
  const written = [
    '{"id":"\\ud83d \\\\ud83d \\ud83d\\ude00"}',
    '{"id":',
    `{"id":${'['.repeat(9000)}${']'.repeat(9000)}}`,
  ];
  const tool_calls = written.map((text, index) => ({
    ...wireCall('look'),
    index,
    id: `c${index}`,
    function: { name: 'look', arguments: text },
  }));
  const replies = [{ content: '' }, { content: '\n', tool_calls }, { content: 'Done.' }];
  const server = await chatServer((_, __, count) => streamOf(replies[count - 1]));
  const { harness } = await openTestHarness({
    models: { main: server.model },
    tools: [testTool('look', 'read', () => '')],
    agents: { main: { model: 'main', instructions: 'Help.', tools: ['look'] } },
  });
  expect((await harness.execute({ input: 'Go' })).text).toBe('Done.');

  const [, , empty, , asking, blank, wrong] = JSON.parse(server.requests[2].raw).messages;
  expect([empty.content, asking.content, blank.content]).toEqual(['(empty)', null, '(empty)']);
  expect(asking.tool_calls.map((call) => JSON.parse(call.function.arguments))).toEqual([
    { id: '� \\ud83d 😀' },
    {},
    {},
  ]);
  expect(wrong.content).toMatch(/Next: correct the call and make it again/);
});

test("a run that is resumed after half an answer does not end its request with the model's words", async () => {
  const lastRoles = [];
  const model = {
    async generate({ messages }, { onDelta, signal }) {
      if (lastRoles.push(messages.at(-1).role) > 1)
        return { text: 'Whole.', calls: [], usage: { inputTokens: 1, outputTokens: 1, cachedTokens: 0 } };
      onDelta({ type: 'text.delta', text: 'Half' });
      return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    },
  };
  const { harness } = await openTestHarness({
    models: { main: model },
    agents: { main: { model: 'main', instructions: 'Help.' } },
  });
  const { id } = await harness.execute({ input: 'Go', limits: { time: 1000 } });
  expect((await harness.resume(id, { limits: { time: '1m' } })).text).toBe('Whole.');
  expect(lastRoles).toEqual(['user', 'user']);
});

test('a forced tool is called before anything else runs, also after a stop, or the run does not go on', async () => {
  const [verify, refund] = [testTool('verify', 'read'), testTool('refund', 'read')];
  const answers = ['Refunded.', calling(['verify', {}], ['refund', {}]), calling(['verify', {}]), 'Verified.'];
  const agent = { settings: { toolChoice: { name: 'verify' } } };
  const { harness, model } = await openAgent(answers, { tools: [verify, refund], agent });
  const stopped = await harness.execute({ input: 'Go' });
  expect(stopped).toMatchObject({ status: 'stopped', error: { code: 'tool_not_called' } });
  expect(stopped.text).toBeFalsy();
  expect(model.requests[1].messages.at(-1).content).toContain('Call only verify.');

  expect(await harness.resume(stopped.id)).toMatchObject({ status: 'completed', text: 'Verified.' });
  expect(model.requests.map(({ settings }) => settings.toolChoice.name)).toEqual([
    'verify',
    'verify',
    'verify',
    undefined,
  ]);
  expect([verify, refund].map(({ execute }) => execute.mock.calls.length)).toEqual([1, 0]);
});

test('with the tool choice `none`, no call runs, whatever the server sends', async () => {
  const refund = testTool('refund', 'write');
  const agent = { settings: { toolChoice: 'none' } };
  const { harness } = await openAgent([calling('refund'), calling('refund'), 'I cannot.'], { tools: [refund], agent });
  const stopped = await harness.execute({ input: 'Go' });
  expect(stopped).toMatchObject({ status: 'stopped', error: { code: 'tool_not_allowed' } });
  expect(await harness.resume(stopped.id)).toMatchObject({ status: 'completed', text: 'I cannot.' });
  expect(refund.execute).not.toHaveBeenCalled();
});

test("a child's blank answer is not quoted to its parent", async () => {
  const agents = {
    front: { model: 'scripted', instructions: 'Help.', agents: ['back'] },
    back: { model: 'scripted', description: 'Helps.', instructions: 'Help.' },
  };
  const answers = [calling(['ask_back', { task: 'Go' }]), ' ', ' ', 'Sorry.'];
  const { harness, model } = await openAgent(answers, { agents });
  await harness.execute({ agent: 'front', input: 'Go' });
  const { content } = model.requests.at(-1).messages.at(-1);
  expect(content).toContain('answer was empty');
  expect(content).not.toContain('last words');
});
