import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFailed, onTestFinished, test, vi } from 'vitest';
import { project } from '../support/cli.ts';
import { describeWith, ROOT } from '../support/needs.ts';
import { freePort, listen } from '../support/ports.ts';
import { TEST_KEY, tempFolder } from '../support/stores.ts';
import { startPrometheus } from './prometheus-server.ts';
import { decodeOtlp, recordingServer } from './support.ts';

const { COLLECTOR_BIN, JAEGER_BIN, PROMETHEUS_BIN, OTLP_PYTHON } = process.env;

const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 250 });
const newAddress = async () => `127.0.0.1:${await freePort()}`;

function start(program: string, args: string[], env: object) {
  const child = spawn(program, args, { env: { ...env }, stdio: ['ignore', 'ignore', 'pipe'] });
  const output = { log: '' };
  child.stderr.on('data', (chunk) => (output.log += chunk));
  const exited = once(child, 'exit');
  onTestFailed(() => console.log(output.log.slice(-3000)));
  onTestFinished(() => (child.kill('SIGKILL'), exited));
  return output;
}

/** This Jaeger is older than its OTLP port, and takes spans in Zipkin's form. */
async function startJaeger() {
  const [zipkin, query, grpc] = [await newAddress(), await newAddress(), await newAddress()];
  const unused = [
    'admin.http.',
    'collector.http-server.',
    'query.grpc-server.',
    'http-server.',
    ...['jaeger-binary', 'jaeger-compact', 'zipkin-compact'].map((name) => `processor.${name}.server-`),
  ].map((name) => `--${name}host-port=127.0.0.1:0`);
  const flags = [`--collector.zipkin.host-port=${zipkin}`, `--query.http-server.host-port=${query}`, ...unused];
  start(JAEGER_BIN!, [...flags, `--collector.grpc-server.host-port=${grpc}`], { JAEGER_DISABLED: 'true' });
  const ask = async (path: string) => (await (await fetch(`http://${query}/api/${path}`)).json()).data;
  await eventually(() => ask('services'));
  return { spansUrl: `http://${zipkin}/api/v2/spans`, ask };
}

/** With the shipped config. A second file moves its port, and adds Jaeger. One server stands in for its three stores. */
async function startCollector(storesUrl: string, jaegerUrl: string) {
  const [endpoint, more] = [await newAddress(), join(tempFolder(), 'more.yaml')];
  const changes = {
    receivers: { otlp: { protocols: { http: { endpoint } } } },
    exporters: { zipkin: { endpoint: jaegerUrl } },
    service: {
      telemetry: { metrics: { level: 'none' } },
      pipelines: { 'traces/jaeger': { receivers: ['otlp'], exporters: ['zipkin'] } },
    },
  };
  writeFileSync(more, JSON.stringify(changes));
  const env = { TEMPO_URL: storesUrl, LOKI_URL: storesUrl, MIMIR_URL: storesUrl };
  const output = start(COLLECTOR_BIN!, [`--config=${ROOT}/deploy/collector/collector.yaml`, `--config=${more}`], env);
  await eventually(() => expect(output.log).toContain('Everything is ready'));
  expect(output.log).not.toMatch(/\t(warn|error)\t/);
  return `http://${endpoint}`;
}

/** `longrein serve`, with a provider that refuses every request. */
async function serve(collectorUrl: string) {
  const provider = createServer((_, response) => response.writeHead(400).end('{"message":"No such thing."}'));
  const baseUrl = `http://127.0.0.1:${await listen(provider)}/v1`;
  onTestFinished(() => provider.close().closeAllConnections());
  const config = {
    telemetry: { logs: 'json' },
    roles: { monitor: ['metrics:read'] },
    models: { main: { provider: 'mistral', model: 'mistral-small', baseUrl, apiKey: 'none' } },
    agents: { clerk: { model: 'main', instructions: 'Help.' } },
  };
  const shop = project({ 'longrein.yaml': JSON.stringify(config) });
  const env = { LONGREIN_KEY: TEST_KEY };
  const token = (await shop.cli(['token', '--user', 'ann', '--role', 'monitor'], { env })).stdout.trim();
  const port = await freePort();
  const otlp = { OTEL_EXPORTER_OTLP_ENDPOINT: collectorUrl, OTEL_METRIC_EXPORT_INTERVAL: '1000' };
  const { output } = shop.start(['serve', '--port', String(port)], { ...env, ...otlp });
  onTestFailed(() => console.log(output));
  const address = `127.0.0.1:${port}`;
  await eventually(async () => expect((await fetch(`http://${address}/readyz`)).ok).toBe(true));
  return { address, token, output };
}

const isInstalled = COLLECTOR_BIN && JAEGER_BIN && PROMETHEUS_BIN && OTLP_PYTHON;

describeWith('the Collector, Jaeger and Prometheus', isInstalled, 'behind the shipped Collector config', () => {
  test('a failed run is found by its trace id in Jaeger, the logs and Prometheus', { timeout: 300_000 }, async () => {
    const [jaeger, stores] = [await startJaeger(), await recordingServer()];
    const { address, token, output } = await serve(await startCollector(stores.url, jaeger.spansUrl));
    const prometheus = await startPrometheus(address, token);
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const answer = await fetch(`http://${address}/v1/runs`, { method: 'POST', headers, body: '{"input":"Hello"}' });
    const { id, traceId, status } = await answer.json();
    expect(status).toBe('failed');

    await eventually(async () => {
      const [{ spans }] = await jaeger.ask(`traces/${traceId}`);
      const tagsOf = ({ tags }) => Object.fromEntries(tags.map(({ key, value }) => [key, value]));
      expect(Object.fromEntries(spans.map((span) => [span.operationName, tagsOf(span)]))).toMatchObject({
        'invoke_agent clerk': { error: true, 'longrein.run.id': id },
        'chat mistral-small': { error: true, 'gen_ai.provider.name': 'mistral_ai' },
      });
    });

    await eventually(() => {
      const lines = output.stderr.split('\n').filter((line) => line.includes(traceId));
      expect(lines.map((line) => JSON.parse(line))).toContainEqual(
        expect.objectContaining({ code: 'run_failed', run_id: id }),
      );
      const { spans, logs, metrics } = decodeOtlp(
        stores.requests.map(({ path, body }) => ({ path, body: gunzipSync(body) })),
      );
      expect(spans).toContainEqual(expect.objectContaining({ traceId, name: 'invoke_agent clerk' }));
      expect(logs).toContainEqual(expect.objectContaining({ traceId, severityText: 'ERROR' }));
      expect(metrics.map(({ name }) => name)).toContain('longrein_runs_ended_total');
    });

    await eventually(async () => {
      const query = 'longrein_runs_ended_total{status="failed"}';
      expect(await prometheus('query_exemplars', query)).toMatchObject([
        { seriesLabels: { agent: 'clerk' }, exemplars: [{ labels: { trace_id: traceId } }] },
      ]);
    });
  });
});
