import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { acceptedContent, createMcpHandler, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { serveAgent } from '../server/support.ts';
import { project } from '../support/cli.ts';
import { byStep, calling, resultsSeen, testTool } from '../support/harness.ts';
import { listen } from '../support/ports.ts';
import { runCall } from './service.ts';

const ANN = { id: 'ann' };
const SEAT = { type: 'object', properties: { seat: { type: 'string' } }, required: ['seat'] };

/** Its one tool asks for a seat and, with `alsoPay`, for a visit to a page. */
async function startAirline({ alsoPay = false } = {}) {
  const booked = [];
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: 'airline', version: '1' });
    server.registerTool('book', {}, ({ mcpReq }) => {
      const { seat } = acceptedContent(mcpReq.inputResponses, 'seat') ?? {};
      const inputRequests = {
        seat: inputRequired.elicit({ message: 'Which seat?', requestedSchema: SEAT }),
        ...(alsoPay && { pay: inputRequired.elicitUrl({ message: 'Pay.', url: 'https://airline.example/pay' }) }),
      };
      if (!seat) return inputRequired({ inputRequests, requestState: 'offer 7' });
      booked.push([seat, mcpReq.requestState(), ...Object.keys(mcpReq.inputResponses)]);
      return { content: [{ type: 'text', text: `Booked ${seat}.` }] };
    });
    server.registerResource('fares', 'docs://fares', {}, ({ href: uri }) => ({
      contents: [{ uri, text: 'From 90.' }],
    }));
    return server;
  });
  const http = createServer(getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false }));
  onTestFinished(() => http.close().closeAllConnections());
  return { mcp: { url: `http://127.0.0.1:${await listen(http)}/mcp` }, booked };
}

describe('as a client', () => {
  test("each of a server's questions is a wait for the run's own user", async () => {
    const { mcp, booked } = await startAirline({ alsoPay: true });
    const { harness, model, run } = await runCall([{ mcp }], 'book', {}, {}, { user: ANN });
    expect(run.waits).toMatchObject([{ kind: 'input', message: 'book asks: Which seat?', schema: SEAT }]);
    const answer = (user, { waits }, result) => harness.as(user).decide(waits[0].id, { action: 'resolve', result });
    await expect(answer({ id: 'bob' }, run, { seat: '1A' })).rejects.toMatchObject({ code: 'forbidden' });
    await expect(answer(ANN, run, { seat: 1 })).rejects.toThrow('seat: must be string');
    const next = await answer(ANN, run, { seat: '12A' });
    expect([next.waits, booked]).toMatchObject([[{ url: 'https://airline.example/pay' }], []]);
    expect((await answer(ANN, next, {})).status).toBe('completed');
    expect([resultsSeen(model), booked]).toEqual([['Booked 12A.'], [['12A', 'offer 7', 'seat', 'pay']]]);
  });

  test('a denied question ends the call', async () => {
    const { mcp, booked } = await startAirline();
    const { harness, model, run } = await runCall([{ mcp }], 'book', {}, {}, { user: ANN });
    await harness.as(ANN).decide(run.waits[0].id, { action: 'deny' });
    expect([resultsSeen(model), booked]).toEqual([[expect.stringContaining('did not answer')], []]);
  });

  test('a question survives kill -9', async () => {
    const { mcp, booked } = await startAirline();
    const { startNode } = project({
      'main.js': `import { createHarness } from 'longrein';
        const harness = await createHarness({ store: './store.db', log() {}, tools: [${JSON.stringify({ mcp })}] });
        const [wait] = await harness.waits.list();
        if (!wait) await harness.tools.call('book', {}).catch(() => process.kill(process.pid, 'SIGKILL'));
        const run = await harness.decide(wait.id, { operator: true, action: 'resolve', result: { seat: '3C' } });
        console.log(run.output);
        await harness.close();`,
    });
    expect(await once(startNode(['main.js']).child, 'exit')).toEqual([null, 'SIGKILL']);
    expect(await startNode(['main.js']).ended).toMatchObject({ code: 0, stdout: 'Booked 3C.\n' });
    expect(booked).toEqual([['3C', 'offer 7', 'seat']]);
  });

  test('resources are listed and read', async () => {
    const tools = [{ mcp: (await startAirline()).mcp, resources: true, prefix: 'air_' }];
    expect((await runCall(tools, 'air_list_resources')).told).toContain('docs://fares');
    expect((await runCall(tools, 'air_read_resource', { uri: 'docs://fares' })).told).toContain('From 90.');
  });
});

describe('as a server', () => {
  async function connect(tools, user, response) {
    const script = byStep(calling('refund'), 'Done.');
    const { url, signIn, harness } = await serveAgent(script, { tools, roles: { staff: ['waits:decide'] } });
    const options = { versionNegotiation: { mode: 'auto' }, capabilities: { elicitation: { form: {} } } };
    const client = new Client({ name: 'test', version: '1' }, options);
    const asked = vi.fn(() => response);
    client.setRequestHandler('elicitation/create', asked);
    const headers = { authorization: `Bearer ${(await signIn(user)).token}` };
    await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers } }));
    onTestFinished(() => client.close());
    return { client, asked, harness };
  }
  const STAFF = { id: 'sam', roles: ['staff'] };
  const YES = { action: 'accept', content: { approve: true } };

  describe.for([{ name: 'refund' }, { name: 'ask_main', arguments: { input: 'Refund it.' } }])('$name', (call) => {
    test.for([
      ['a yes runs it', STAFF, true, YES, [1, 1, 0]],
      ['an unticked box denies it', STAFF, true, { action: 'accept', content: { approve: false } }, [1, 0, 0]],
      ['a dismissal leaves the wait open', STAFF, true, { action: 'cancel' }, [1, 0, 1]],
      ['a user who may not decide is not asked', ANN, true, YES, [0, 0, 1]],
      ['nor is one whose own call another must approve', STAFF, false, YES, [0, 0, 1]],
    ])('%s', async ([, user, self, response, expected]) => {
      const refund = testTool('refund', 'write', undefined, { approval: { self }, shown: true });
      const { client, asked, harness } = await connect([refund], user, response);
      await client.callTool(call);
      const counts = [asked.mock.calls, refund.execute.mock.calls, await harness.waits.list()];
      expect(counts.map(({ length }) => length)).toEqual(expected);
    });
  });

  test("another server's question is passed on", async () => {
    const { mcp, booked } = await startAirline();
    const { client } = await connect([{ mcp, shown: true }], ANN, { action: 'accept', content: { seat: '9F' } });
    expect((await client.callTool({ name: 'book' })).content).toMatchObject([{ text: 'Booked 9F.' }]);
    expect(booked).toHaveLength(1);
  });
});
