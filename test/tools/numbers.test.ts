// A number that JavaScript would round reaches a tool, and a model, with its own digits or not at all.
import { describe, expect, test } from 'vitest';
import { later } from '../../src/tools/outcomes.ts';
import { serveAgent } from '../server/support.ts';
import { chatServer, streamOf } from '../support/chat-server.ts';
import { byStep, calling, openAgent, openTestHarness, resultsSeen, testTool } from '../support/harness.ts';
import { providerStream } from '../support/provider-streams.ts';
import { runCall, schemaOf, startService } from '../tool-kinds/service.ts';

const ID = '9007199254740993';
const NUMBERS = [ID, '0.1234567890123456789', '1e400'];
const ANSWER = `{"list":[${NUMBERS.join(',')},1.5]}`;
const AS_READ = JSON.stringify({ list: [...NUMBERS, 1.5] });
const JSON_TYPE = { 'content-type': 'application/json' };

const payTool = (more = {}, execute?) =>
  testTool('pay', 'write', execute, { inputSchema: { type: 'object' }, ...more });
const refusalOf = (number) => `the number ${number} cannot be held exactly. Write it as a string`;

describe('arguments', () => {
  const call = ['pay', { id: 424242 }];
  const REPLIES = {
    google: (turn) => providerStream('google', turn),
    anthropic: (turn) =>
      turn.text
        ? providerStream('anthropic', turn)
        : JSON.stringify({
            type: 'message',
            content: [{ type: 'tool_use', id: 't', name: 'pay', input: call[1] }],
            stop_reason: 'tool_use',
            usage: { input_tokens: 1, output_tokens: 1 },
          }),
    'openai-compatible': ({ text }) =>
      streamOf(text ? { content: text } : { tool_calls: [{ id: 't', function: { name: 'pay', arguments: call[1] } }] }),
  };

  test.for(Object.keys(REPLIES).flatMap((provider) => NUMBERS.map((number) => [provider, number])))(
    'that %s sends as an object are refused for %s',
    async ([provider, number]) => {
      const { baseUrl, requests } = await chatServer((_body, response, count) => {
        const reply = REPLIES[provider](count === 1 ? { call } : { text: 'Done.' }).replace('424242', number);
        return reply.startsWith('{') ? response.writeHead(200, JSON_TYPE).end(reply) : reply;
      });
      const pay = payTool();
      const { harness } = await openTestHarness({
        models: { main: { provider, model: 'mock', baseUrl, apiKey: 'key' } },
        tools: [pay],
        agents: { main: { model: 'main', instructions: 'Help.', tools: ['*'] } },
      });
      expect((await harness.execute({ input: 'Go' })).text).toBe('Done.');
      expect(pay.execute).not.toHaveBeenCalled();
      expect(requests[1].raw).toContain(refusalOf(number));
      expect(requests[1].raw).not.toContain('9007199254740992');
    },
  );

  test('are refused after mending and masking too, and pass as a string', async () => {
    const pay = payTool();
    const script = [calling(['pay', `{id: ${ID}, card: '[card#1]',}`]), calling(['pay', { id: ID }]), 'Done.'];
    const { harness, model } = await openAgent(script, { tools: [pay] });
    await harness.execute({ input: 'Use 4111 1111 1111 1111' });
    expect(resultsSeen(model)[0]).toContain(refusalOf(ID));
    expect(pay.execute.mock.calls.map(([args]) => args)).toEqual([{ id: ID }]);
  });
});

test('structured output is asked for again', async () => {
  const outputSchema = schemaOf({ id: { type: ['integer', 'string'] } });
  const { harness, model } = await openAgent([`Like {"id":1}: {"id":${ID}}`, `{"id":"${ID}"}`], {
    agent: { outputSchema },
  });
  expect((await harness.execute({ input: 'Go' })).output).toEqual({ id: ID });
  expect(model.requests[1].messages.at(-1).content).toContain(refusalOf(ID));
});

describe('over HTTP', () => {
  test('a direct call, an MCP call and an edit are refused', async () => {
    const pay = payTool({ approval: true });
    const { harness, signIn } = await serveAgent(byStep(calling('pay'), 'Done.'), {
      tools: [pay],
      roles: { all: ['*'] },
    });
    const user = { id: 'ana', roles: ['all'] };
    const { send } = await signIn(user);
    const { waits } = await harness.execute({ input: 'Go', user });
    const args = `{"id":${ID}}`;
    for (const [path, body] of [
      ['/v1/tools/pay', args],
      ['/mcp', `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":${args}}}`],
      [`/v1/waits/${waits[0].id}`, `{"action":"approve","args":${args}}`],
    ]) {
      const response = await send(path, body);
      expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(ID)]);
    }
    expect(pay.execute).not.toHaveBeenCalled();
  });

  test("a callback's result keeps its digits", async () => {
    const pay = payTool({}, () => later());
    const { harness, signIn, model } = await serveAgent(byStep(calling('pay'), 'Done.'), { tools: [pay] });
    await harness.execute({ input: 'Go' });
    const { send } = await signIn({ id: 'bank' });
    await send(`/v1/callbacks/${pay.execute.mock.calls[0][1].callbackToken}`, `{"result":${ANSWER}}`);
    await harness.work({ until: 'idle' });
    await expect.poll(() => resultsSeen(model), { timeout: 10_000 }).toEqual([AS_READ]);
  });
});

describe('the model reads the digits in the answer of', () => {
  const declared = { name: 'get', description: 'Gets.', inputSchema: { type: 'object' }, effect: 'read' };

  test('an HTTP tool', async () => {
    const { url } = await startService((_request, response) => response.writeHead(200, JSON_TYPE).end(ANSWER));
    expect((await runCall([{ ...declared, http: { url } }], 'get')).told).toBe(AS_READ);
  });

  test('a command', async () => {
    const tool = {
      ...declared,
      sandbox: false,
      process: { command: 'cat', stdin: ANSWER.replace('{', '\\{'), output: 'json' },
    };
    expect((await runCall([tool], 'get')).told).toBe(AS_READ);
  });

  /** Written by hand, since the SDK's own server could not send these numbers. */
  function answerOf(request, structured) {
    const { id, method } = JSON.parse(request);
    const outputSchema = { type: 'object', properties: { list: { type: 'array', items: { type: 'number' } } } };
    const result = {
      initialize:
        '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}',
      'tools/list': JSON.stringify({ tools: [{ name: 'get', inputSchema: { type: 'object' }, outputSchema }] }),
      'tools/call': `{"content":[],"structuredContent":${structured}}`,
    }[method];
    const outcome = result ? `"result":${result}` : '"error":{"code":-32601,"message":"No such method"}';
    return id === undefined ? '' : `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}`;
  }

  test.for(['application/json', 'text/event-stream'])('an MCP server, as %s', async (type) => {
    const { url } = await startService(({ body }, response) => {
      const answer = body && answerOf(body, ANSWER);
      if (!answer) return response.writeHead(body ? 202 : 405).end();
      return response
        .writeHead(200, { 'content-type': type })
        .end(type.endsWith('json') ? answer : `data: ${answer}\n\n`);
    });
    expect((await runCall([{ mcp: { url } }], 'get')).told).toBe(AS_READ);
  });

  test('an MCP server on stdio', async () => {
    const code = `require('node:readline').createInterface(process.stdin).on('line', (line) =>
      console.log((${answerOf.toString()})(line, process.argv[1])))`;
    const mcp = { command: process.execPath, args: ['-e', code, ANSWER] };
    expect((await runCall([{ mcp }], 'get')).told).toBe(AS_READ);
  });
});
