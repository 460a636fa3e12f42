import { execFileSync } from 'node:child_process';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace';
import { onTestFinished } from 'vitest';
import { openAgent } from '../support/harness.ts';
import { listen } from '../support/ports.ts';

/** A server on loopback that keeps each request. With `answers: false` it leaves them all hanging. */
export async function recordingServer({ answers = true } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, body: await buffer(request) });
    if (answers) response.end();
  });
  const url = `http://127.0.0.1:${await listen(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  return { url, requests };
}

export function decodeOtlp(requests) {
  const input = JSON.stringify(requests.map(({ path, body }) => [path, body.toString('base64')]));
  const text = execFileSync(process.env.OTLP_PYTHON, [join(import.meta.dirname, 'decode_otlp.py')], {
    input,
  }).toString();
  const decoded = JSON.parse(text, (key, value) =>
    /^(trace|span|parentSpan)Id$/.test(key) ? Buffer.from(value, 'base64').toString('hex') : value,
  );
  const all = (signal: string, items: string) =>
    decoded
      .flatMap((request) => request[`resource${signal}`] ?? [])
      .flatMap(({ resource, [`scope${signal}`]: scopes }) =>
        scopes.flatMap((scope) => (scope[items] ?? []).map((item) => ({ ...item, resource }))),
      );
  return { text, spans: all('Spans', 'spans'), metrics: all('Metrics', 'metrics'), logs: all('Logs', 'logRecords') };
}

/** An agent whose spans go to a processor of the host's own SDK. */
export async function openTraced(script, { telemetry = {}, ...config } = {}) {
  const exporter = new InMemorySpanExporter();
  const spanProcessor = new SimpleSpanProcessor({ exporter });
  const opened = await openAgent(script, { ...config, telemetry: { spanProcessor, ...telemetry } });
  async function spans() {
    await opened.harness.telemetry.flush();
    return exporter.getFinishedSpans().map((span) => ({
      ...span.spanContext(),
      name: span.name,
      parentSpanId: span.parentSpanContext?.spanId,
      attributes: span.attributes,
      status: span.status,
    }));
  }
  return { ...opened, spans };
}

/** The spans whose parents are not among them. */
export const rootsOf = (spans) => spans.filter((span) => !spans.some(({ spanId }) => spanId === span.parentSpanId));
