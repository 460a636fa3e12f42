import { afterEach, expect, test, vi } from 'vitest';
import { ModelError } from '../../src/models/model.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { calling, openAgent, OPERATOR, testTool } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { openTraced, recordingServer, rootsOf } from './support.ts';

const [TRACE, PARENT] = ['ab'.repeat(16), 'cd'.repeat(8)];
const traceparent = `00-${TRACE}-${PARENT}-01`;
const CARD = '4111111111111111';

afterEach(() => void vi.unstubAllEnvs());

test("a run joins its caller's trace, and an HTTP tool is sent its own span as the parent", async () => {
  const { url, requests } = await recordingServer();
  const tool = { name: 'ping', description: 'Ping.', inputSchema: { type: 'object' }, http: { method: 'GET', url } };
  const { harness, spans } = await openTraced([calling('ping'), 'Done.'], { tools: [tool] });
  const run = await harness.execute({ input: 'Go', traceparent });
  const all = await spans();
  expect(run.traceId).toBe(TRACE);
  expect(rootsOf(all)).toMatchObject([{ name: 'invoke_agent main', traceId: TRACE, parentSpanId: PARENT }]);
  const { spanId } = all.find(({ name }) => name === 'execute_tool ping');
  expect(requests[0].headers.traceparent).toBe(`00-${TRACE}-${spanId}-01`);
  const tokens = all.reduce((sum, { attributes }) => sum + (attributes['gen_ai.usage.input_tokens'] ?? 0), 0);
  expect(tokens).toBe(run.usage.inputTokens);
});

test('with telemetry off, a traceparent is passed on as it came, and a malformed one is dropped', async () => {
  const tool = testTool('look', 'read');
  const { harness } = await openAgent(({ messages }) => (messages.length > 1 ? 'Done.' : calling('look')), {
    tools: [tool],
  });
  const bad = ['nonsense', `00-${'0'.repeat(32)}-${PARENT}-01`, `ff-${TRACE}-${PARENT}-01`, `${traceparent}-more`];
  for (const given of [traceparent, `01-${TRACE}-${PARENT}-01-more`, ...bad])
    await harness.execute({ input: 'Go', traceparent: given });
  expect(tool.execute.mock.calls.map(([, call]) => call.traceparent)).toEqual([
    traceparent,
    traceparent,
    ...bad.map(() => undefined),
  ]);
});

test('a trace that its caller does not sample has no spans, and tools are told so', async () => {
  const tool = testTool('look', 'read');
  const { harness, spans } = await openTraced([calling('look'), 'Done.'], { tools: [tool] });
  await harness.execute({ input: 'Go', traceparent: `00-${TRACE}-${PARENT}-00` });
  expect(await spans()).toEqual([]);
  expect(tool.execute.mock.calls[0][1].traceparent).toMatch(new RegExp(`^00-${TRACE}-\\w{16}-00$`));
});

test('OTEL_TRACES_SAMPLER chooses by the trace id', async () => {
  vi.stubEnv('OTEL_TRACES_SAMPLER', 'traceidratio').stubEnv('OTEL_TRACES_SAMPLER_ARG', '0');
  const { harness, spans } = await openTraced(['Done.']);
  await harness.execute({ input: 'Go', traceparent });
  expect(await spans()).toEqual([]);
  vi.stubEnv('OTEL_TRACES_SAMPLER_ARG', 'half');
  await expect(openTraced([])).rejects.toThrow(/OTEL_TRACES_SAMPLER_ARG=half[^]*from 0 to 1/);
});

test('a wait, a failure and a resumption stay in one trace, which tells the cause', async () => {
  const script = [calling('pay'), new ModelError('bad_api_key', 'The key is wrong.', 'Mend it.'), 'Done.'];
  const { harness, spans } = await openTraced(script, {
    tools: [testTool('pay', 'write', undefined, { approval: true })],
  });
  const { id, waits } = await harness.execute({ input: 'Go' });
  expect((await harness.decide(waits[0].id, { action: 'approve', ...OPERATOR })).status).toBe('failed');
  expect((await harness.resume(id)).status).toBe('completed');
  const all = await spans();
  expect(new Set(all.map(({ spanId }) => spanId)).size).toBe(all.length);
  expect(rootsOf(all)).toMatchObject([
    { attributes: { 'error.type': 'bad_api_key' }, status: { message: expect.stringContaining('The key is wrong.') } },
  ]);
  expect(all.find(({ name }) => name === 'wait approval').attributes['longrein.wait.action']).toBe('approve');
  expect(all.filter(({ name }) => name === 'invoke_agent main')).toHaveLength(2);
});

test("a child's run lies under the call that started it", async () => {
  const boss = scriptedModel(({ tools, messages }) =>
    messages.length > 1 ? 'Done.' : calling([tools[0].name, { task: 'Count' }]),
  );
  const { harness, spans } = await openTraced([], {
    models: { boss, clerk: scriptedModel(['Three.']) },
    agents: {
      main: { model: 'boss', instructions: 'Ask.', agents: ['clerk'] },
      clerk: { model: 'clerk', instructions: 'Count.' },
    },
  });
  await harness.execute({ agent: 'main', input: 'Go' });
  const all = await spans();
  const child = all.find(({ name }) => name === 'invoke_agent clerk');
  expect(all.find(({ spanId }) => spanId === child.parentSpanId).name).toMatch(/^execute_tool /);
  expect(rootsOf(all)).toHaveLength(1);
});

test.each([
  [false, true],
  [true, true],
  [true, false],
])('with content %s and pii %s, spans and metrics hold no raw value', async (content, pii) => {
  const tool = testTool('look', 'read', () => ({ card: Number(CARD), note: 'tulips' }));
  const script = [calling(['look', { id: CARD }], `made up ${CARD}`, CARD), `It is ${CARD}.`];
  const { harness, spans } = await openTraced(script, { tools: [tool], pii, telemetry: { content } });
  await harness.execute({ input: `Roses for ${CARD}`, session: 'ann@example.com', user: { id: 'ann@example.com' } });
  const text = JSON.stringify(await spans()) + (await harness.telemetry.metrics());
  expect(text).not.toContain(CARD);
  expect(text).not.toContain('ann@');
  expect([text.includes('Roses for ***1111'), text.includes('tulips')]).toEqual([content, content]);
});

test('runs go on while a collector hangs, and closing does not wait for it', async () => {
  const { url, requests } = await recordingServer({ answers: false });
  vi.stubEnv('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', `${url}/v1/traces`).stubEnv('OTEL_BSP_SCHEDULE_DELAY', '1');
  vi.stubEnv('OTEL_EXPORTER_OTLP_TIMEOUT', '600000');
  const { harness } = await openAgent(() => 'Done.');
  await harness.execute({ input: 'Go' });
  await expect.poll(() => requests.length).toBe(1);
  expect((await harness.execute({ input: 'Again' })).status).toBe('completed');
  await expect.poll(() => harness.telemetry.metrics()).toMatch(/export_lag_seconds\{signal="traces"\} \d+\.\d/);
  await harness.close();
}, 15_000);

test('a collector that is down is logged once', async () => {
  vi.stubEnv('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', `http://127.0.0.1:${await freePort()}/v1/traces`);
  vi.stubEnv('OTEL_EXPORTER_OTLP_TIMEOUT', '50');
  const { harness, logged } = await openAgent(() => 'Done.');
  for (const input of ['Go', 'Again']) {
    await harness.execute({ input });
    await harness.telemetry.flush();
  }
  expect(logged.map(({ code }) => code)).toEqual(['telemetry_export_failed']);
  expect(await harness.telemetry.metrics()).toContain('longrein_export_failures_total{signal="traces"} 2');
});

test('a protocol that is not spoken is an error if telemetry was asked for, and else a warning', async () => {
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', (await recordingServer()).url).stubEnv(
    'OTEL_EXPORTER_OTLP_PROTOCOL',
    'grpc',
  );
  await expect(openAgent([], { telemetry: true })).rejects.toThrow(
    /OTEL_EXPORTER_OTLP_PROTOCOL=grpc[^]*http\/protobuf/,
  );
  expect((await openAgent([])).logged).toMatchObject([{ code: 'telemetry_not_exported' }]);
});
