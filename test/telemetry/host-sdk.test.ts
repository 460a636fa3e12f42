import { context, trace } from '@opentelemetry/api';
import { InMemoryLogRecordExporter, SimpleLogRecordProcessor } from '@opentelemetry/sdk-logs';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { StackContextManager } from '@opentelemetry/sdk-trace';
import { expect, onTestFinished, test } from 'vitest';
import { defineWorkflow } from '../../src/index.ts';
import { openTraced, rootsOf } from './support.ts';

test("a run joins the app's active span, and its logs and metrics reach the app's own SDK", async () => {
  context.setGlobalContextManager(new StackContextManager().enable());
  onTestFinished(() => context.disable());
  const logs = new InMemoryLogRecordExporter();
  const logProcessor = new SimpleLogRecordProcessor({ exporter: logs });
  const { harness, spans } = await openTraced([], { telemetry: { logProcessor } });
  const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const meters = new MeterProvider({
    readers: [new PeriodicExportingMetricReader({ exporter, metricProducers: [harness.telemetry] })],
  });

  const request = { traceId: 'ab'.repeat(16), spanId: 'cd'.repeat(8), traceFlags: 1 };
  const run = await context.with(trace.setSpanContext(context.active(), request), () =>
    harness.execute({ input: 'Go' }),
  );
  await meters.shutdown();
  expect(rootsOf(await spans())).toMatchObject([{ traceId: request.traceId, parentSpanId: request.spanId }]);
  expect(logs.getFinishedLogRecords().map(({ attributes }) => attributes)).toMatchObject([
    { 'longrein.code': 'run_failed', 'longrein.run.id': run.id },
  ]);
  const { metrics } = exporter.getMetrics()[0].scopeMetrics[0];
  expect(metrics.find(({ descriptor }) => descriptor.name === 'longrein_runs_started_total').dataPoints).toMatchObject([
    { value: 1 },
  ]);
});

test("a workflow's steps are spans, and their keys stay out", async () => {
  const workflows = [
    defineWorkflow({ name: 'greet', run: (flow) => flow.step('mail Ann', () => 'sent', { effect: 'write' }) }),
  ];
  const { harness, spans } = await openTraced([], { workflows });
  await harness.execute({ workflow: 'greet', input: {} });
  const all = await spans();
  expect(rootsOf(all)).toMatchObject([{ name: 'invoke_workflow greet' }]);
  expect(all.map(({ name }) => name)).toContain('execute_tool other');
  expect(JSON.stringify(all)).not.toContain('Ann');
});
