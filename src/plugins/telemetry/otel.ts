// All that touches the OpenTelemetry SDK. It is loaded only when something is exported.
import { randomUUID } from 'node:crypto';
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import * as resources from '@opentelemetry/resources';
import { BatchLogRecordProcessor, LoggerProvider, type LogRecordProcessor } from '@opentelemetry/sdk-logs';
import { MeterProvider, type MetricProducer, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import {
  BatchSpanProcessor,
  RandomIdGenerator,
  SamplingDecision,
  type SpanProcessor,
  TraceIdRatioBasedSampler,
  TracerProvider,
} from '@opentelemetry/sdk-trace';
import type { LogEntry } from '../../base/log.ts';
import { formatTraceparent } from '../../base/traceparent.ts';
import { wholeStack } from './logs.ts';
import { toHrTime } from './metrics/formats.ts';
import type { OtlpSettings, Signal } from './otlp-settings.ts';
import type { Span, SpanSink } from './traces/span.ts';

type Exporter<Batch, Result> = { export(batch: Batch, done: (result: Result) => void): void };

export type Pipelines = {
  otlp: OtlpSettings;
  /** The host app's. They are flushed, and never shut down. */
  spanProcessor?: object;
  logProcessor?: object;
  metrics: { collect(): Promise<unknown> };
  /** Called as a batch leaves. It returns what to call with the collector's verdict. */
  onExport: (signal: Signal) => (error: Error | undefined) => void;
};

const SEVERITIES = { warn: 13, error: 17 };

export async function startOtel({ otlp, metrics, onExport, ...host }: Pipelines) {
  function watched<Batch, Result extends { code: number; error?: Error }, Given>(
    signal: Signal,
    exporter: Given & Exporter<Batch, Result>,
  ): Given {
    const send = exporter.export.bind(exporter);
    exporter.export = (batch, done) => {
      const settle = onExport(signal);
      send(batch, (result) => {
        settle(result.code === 0 ? undefined : (result.error ?? new Error('It gave no reason.')));
        done(result);
      });
    };
    return exporter;
  }

  const resource = resources
    .defaultResource()
    .merge(resources.resourceFromAttributes({ 'service.name': 'longrein', 'service.instance.id': randomUUID() }))
    .merge(resources.detectResources({ detectors: [resources.envDetector] }));
  const spanProcessors: SpanProcessor[] = [];
  const processors: LogRecordProcessor[] = [];
  const readers: PeriodicExportingMetricReader[] = [];
  if (otlp.signals.has('traces')) {
    const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-proto');
    spanProcessors.push(
      new BatchSpanProcessor({ exporter: watched('traces', new OTLPTraceExporter()), ...otlp.spanBatches }),
    );
  }
  if (otlp.signals.has('logs')) {
    const { OTLPLogExporter } = await import('@opentelemetry/exporter-logs-otlp-proto');
    processors.push(new BatchLogRecordProcessor({ exporter: watched('logs', new OTLPLogExporter()) }));
  }
  if (otlp.signals.has('metrics')) {
    const { OTLPMetricExporter } = await import('@opentelemetry/exporter-metrics-otlp-proto');
    readers.push(
      new PeriodicExportingMetricReader({
        exporter: watched('metrics', new OTLPMetricExporter()),
        exportIntervalMillis: otlp.metricsEveryMs,
        metricProducers: [metrics as MetricProducer],
      }),
    );
  }
  const own = [...spanProcessors, ...processors, new MeterProvider({ resource, readers })];
  const borrowed = [host.spanProcessor, host.logProcessor].flatMap((each) => (each as SpanProcessor | undefined) ?? []);
  if (host.spanProcessor) spanProcessors.push(host.spanProcessor as SpanProcessor);
  if (host.logProcessor) processors.push(host.logProcessor as LogRecordProcessor);
  const logger = new LoggerProvider({ resource, processors }).getLogger('longrein');

  return {
    spans: spanProcessors.length > 0 ? spanSink(resource, spanProcessors, otlp.sampler) : undefined,
    log({ level, code, message, runId, traceId, spanId, alert, report, error }: LogEntry): void {
      const stack = error === undefined ? undefined : wholeStack(error);
      const all = {
        'longrein.code': code,
        'longrein.run.id': runId,
        'longrein.alert': alert,
        'longrein.report': report,
      };
      logger.emit({
        severityText: level.toUpperCase(),
        severityNumber: SEVERITIES[level],
        body: message,
        attributes: Object.fromEntries(
          Object.entries({ ...all, 'exception.stacktrace': stack }).filter(([, value]) => value),
        ),
        context: traceId ? contextOf(traceId, spanId) : ROOT_CONTEXT,
      });
    },
    /** Of the span that the host app has open. */
    activeTraceparent(): string | undefined {
      const active = trace.getActiveSpan()?.spanContext();
      return active && formatTraceparent({ ...active, sampled: (active.traceFlags & 1) === 1 });
    },
    flush: () => Promise.allSettled([...own, ...borrowed].map((each) => each.forceFlush())),
    close: () =>
      Promise.allSettled([...own.map((each) => each.shutdown()), ...borrowed.map((each) => each.forceFlush())]),
  };
}

export type Otel = Awaited<ReturnType<typeof startOtel>>;

const contextOf = (traceId: string, spanId: string | undefined) =>
  spanId === undefined ? ROOT_CONTEXT : trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: 1 });

/** A provider of our own, since the API has no way to choose a span's id. */
function spanSink(
  resource: resources.Resource,
  spanProcessors: SpanProcessor[],
  sampler: OtlpSettings['sampler'],
): SpanSink {
  const random = new RandomIdGenerator();
  const byRatio = new TraceIdRatioBasedSampler(sampler.ratio);
  let current: Span;
  const idGenerator = {
    generateTraceId: () => current.traceId,
    generateSpanId: () => current.id ?? random.generateSpanId(),
  };
  const tracer = new TracerProvider({ resource, spanProcessors, idGenerator }).getTracer('longrein');
  return {
    samples: (traceId, parentIsSampled) =>
      (sampler.followsParent ? parentIsSampled : undefined) ??
      byRatio.shouldSample(ROOT_CONTEXT, traceId).decision === SamplingDecision.RECORD_AND_SAMPLED,
    write(span) {
      const { name, traceId, parentId, startMs, endMs, isClient, attributes, error } = (current = span);
      const options = { kind: isClient ? SpanKind.CLIENT : SpanKind.INTERNAL, startTime: toHrTime(startMs) };
      const started = tracer.startSpan(name, options, contextOf(traceId, parentId));
      for (const key in attributes) if (attributes[key] !== undefined) started.setAttribute(key, attributes[key]);
      if (error)
        started
          .setAttribute('error.type', error.code)
          .setStatus({ code: SpanStatusCode.ERROR, message: error.message });
      started.end(toHrTime(Math.max(startMs, endMs)));
    },
  };
}
