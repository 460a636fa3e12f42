import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { describeWith } from '../support/needs.ts';
import { TEST_KEY, tempFolder } from '../support/stores.ts';
import { decodeOtlp, recordingServer, rootsOf } from './support.ts';

async function runProgram(settings: object, env = {}) {
  const given = JSON.stringify({ store: ':memory:', key: TEST_KEY, ...settings });
  const script = join(import.meta.dirname, 'program.ts');
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--no-warnings', script, given], { env });
  return { ...JSON.parse(stdout), stderr };
}

const isTelemetry = (url: string) => /telemetry\/(station|overview|observer|otel|metrics)|@opentelemetry/.test(url);
const attribute = ({ attributes }, name) => Object.values(attributes.find(({ key }) => key === name)?.value ?? {})[0];

test('with telemetry off, none of its modules is loaded', async () => {
  const { run, loaded } = await runProgram({});
  expect(run.status).toBe('completed');
  expect(loaded.some((url) => url.endsWith('/src/app/harness.ts'))).toBe(true);
  expect(loaded.filter(isTelemetry)).toEqual([]);
});

test('a JSON log entry has its run, its trace and the whole masked stack, with no SDK loaded', async () => {
  const { run, stderr, loaded } = await runProgram({ telemetry: { logs: 'json' }, throws: true });
  const entries = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(entries[0]).toMatchObject({ level: 'warn', code: 'tool_threw', run_id: run.id, trace_id: run.traceId });
  expect(entries[0].stack).toMatch(/No \*\*\*1111[^]*program\.ts[^]*Caused by: RangeError: The first cause/);
  expect(stderr).not.toContain('4111 1111');
  expect(loaded.some(isTelemetry)).toBe(true);
  expect(loaded.filter((url) => url.includes('@opentelemetry'))).toEqual([]);
});

describeWith('OTLP_PYTHON', process.env.OTLP_PYTHON, 'over OTLP', () => {
  test('a run that was killed and resumed is one connected trace', async () => {
    const { url, requests } = await recordingServer();
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_SERVICE_NAME: 'shop', OTEL_EXPORTER_OTLP_HEADERS: 'x-team=a' };
    const store = join(tempFolder(), 'store.db');
    await expect(runProgram({ store, dies: true }, env)).rejects.toMatchObject({ signal: 'SIGKILL' });
    const { run } = await runProgram({ store }, env);

    const { spans, metrics } = decodeOtlp(requests);
    const named = (name) => spans.filter((span) => span.name === name);
    expect(new Set(spans.map((span) => span.traceId))).toEqual(new Set([run.traceId]));
    expect(new Set(spans.map((span) => span.spanId)).size).toBe(spans.length);
    expect(rootsOf(spans).map(({ name, parentSpanId }) => [name, parentSpanId])).toEqual([
      ['invoke_agent main', undefined],
    ]);
    expect(new Set(spans.map(({ resource }) => attribute(resource, 'service.instance.id'))).size).toBe(2);
    expect(named('execute_tool look').map((span) => attribute(span, 'longrein.tool.outcome'))).toEqual([
      'ok',
      'interrupted',
      'ok',
    ]);
    expect([named('chat model').length, named('take_over').length, named('commit').length]).toEqual([3, 1, 4]);
    expect(attribute(spans[0].resource, 'service.name')).toBe('shop');
    expect(requests[0].headers['x-team']).toBe('a');

    const tokens = metrics.findLast(({ name }) => name === 'gen_ai.client.token.usage');
    expect(tokens).toMatchObject({ unit: '{token}', histogram: { dataPoints: { length: 2 } } });
    const last = (name) => metrics.findLast((metric) => metric.name === `longrein_${name}`);
    expect(last('takeovers_total').sum).toMatchObject({ isMonotonic: true, dataPoints: [{ asDouble: 1 }] });
    expect(last('tool_duration_seconds').histogram.dataPoints[0].count).toBe('1');
    expect(last('store_up').gauge.dataPoints[0].asDouble).toBe(1);
    expect(attribute(last('store_up').resource, 'service.name')).toBe('shop');
  }, 30_000);

  test('logs arrive with their trace and their stack, and no signal holds a card number', async () => {
    const { url, requests } = await recordingServer();
    const { run } = await runProgram(
      { throws: true, telemetry: { content: true } },
      { OTEL_EXPORTER_OTLP_ENDPOINT: url },
    );
    const { logs, spans, text } = decodeOtlp(requests);
    expect(logs[0]).toMatchObject({ severityText: 'WARN', traceId: run.traceId, spanId: rootsOf(spans)[0].spanId });
    expect(attribute(logs[0], 'exception.stacktrace')).toContain('The first cause');
    expect(text).toContain('***1111');
    expect(text).not.toContain('4111 1111');
  }, 30_000);
});
