// Turns what the observer has seen into spans, named by OpenTelemetry's conventions for generative AI.
import type { Problem } from '../../../base/errors.ts';
import { toText } from '../../../base/json.ts';
import { formatTraceparent, parseTraceparent } from '../../../base/traceparent.ts';
import type { Ending } from '../../../kernel/runtime/events.ts';
import type { SessionFolder } from '../../../kernel/runtime/fold/folder.ts';
import type { Answer, Question } from '../../../kernel/runtime/middleware.ts';
import type { RunState } from '../../../kernel/runtime/state.ts';
import type { Usage } from '../../../models/model.ts';
import type { Route } from '../../../models/route.ts';
import { type MaskingState, maskingEvents } from '../../masking/events.ts';
import { providerNameOf } from '../provider-name.ts';
import type { Stretch, Try } from '../stretch.ts';
import { parentOfRun, runSpanId, type TracedTask } from './ids.ts';
import { momentOf, type Observed } from './moments.ts';
import type { Attributes, Span, SpanSink } from './span.ts';

export type Mask = <T>(data: T, state?: MaskingState) => T;

export type Asked = { question: Question; startedAtMs: number; firstTokenAtMs?: number; endedAtMs: number };

const LONGEST_CONTENT = 16_000;
const WORKED = new Set(['ok', 'duplicate', 'pending', 'parked']);

export class Tracer {
  readonly #sink: SpanSink;
  readonly #folder: SessionFolder;
  readonly #mask: Mask;
  readonly #withContent: boolean;

  constructor(sink: SpanSink, mask: Mask, withContent: boolean, folder: SessionFolder) {
    this.#folder = folder;
    this.#sink = sink;
    this.#mask = mask;
    this.#withContent = withContent;
  }

  /** The id of the run's span, if the run is to be traced. */
  admit(run: RunState): string | undefined {
    const { traceId, traceparent }: TracedTask = run.task;
    return this.#sink.samples(traceId, parseTraceparent(traceparent)?.sampled) ? runSpanId(run) : undefined;
  }

  traceparentOf({ run, spanId, tries }: Stretch, callId: string): string {
    const id = tries.get(callId)?.spanId ?? spanId ?? runSpanId(run);
    return formatTraceparent({ traceId: run.task.traceId, spanId: id, sampled: spanId !== undefined });
  }

  runEnded(stretch: Stretch, { status, error }: Ending, endMs: number): void {
    const { run, session } = stretch;
    const { kind, name, traceId, runId, createdAtMs } = run.task;
    this.#sink.write({
      name: `invoke_${kind} ${name}`,
      traceId,
      id: stretch.spanId,
      parentId: parentOfRun(run),
      startMs: Math.floor(run.resumedAtMs ?? createdAtMs),
      endMs,
      attributes: {
        'gen_ai.operation.name': `invoke_${kind}`,
        [`gen_ai.${kind}.name`]: name,
        // The session's own name may be an e-mail address.
        'gen_ai.conversation.id': session.id,
        'longrein.run.id': runId,
        'longrein.run.status': status,
        'longrein.run.steps': run.steps,
        'longrein.run.cost_usd': run.usage.cost,
        ...(this.#withContent && {
          'gen_ai.input.messages': this.#message(stretch, 'user', run.input),
          'gen_ai.output.messages': this.#message(
            stretch,
            'assistant',
            run.text,
            status === 'completed' ? 'stop' : 'error',
          ),
        }),
      },
      error: error && this.#problem(stretch, error),
    });
  }

  modelAsked(stretch: Stretch, asked: Asked, outcome: Answer | Problem): void {
    const { question, startedAtMs, firstTokenAtMs, endedAtMs } = asked;
    const answer = 'usage' in outcome ? outcome : undefined;
    const route: Route | undefined = question.routes.find(({ name }) => name === answer?.model) ?? question.routes[0];
    const model = route?.served?.model ?? route?.name;
    const usage: Partial<Usage> = answer?.usage ?? {};
    const finish = answer?.cutOff ? 'length' : answer?.calls.length ? 'tool_call' : 'stop';
    const attributes: Attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': providerNameOf(route),
      'gen_ai.request.model': model,
      'gen_ai.response.finish_reasons': answer && [finish],
      'gen_ai.response.time_to_first_chunk': firstTokenAtMs && (firstTokenAtMs - startedAtMs) / 1000,
      'gen_ai.usage.input_tokens': usage.inputTokens,
      'gen_ai.usage.output_tokens': usage.outputTokens,
      'gen_ai.usage.cache_read.input_tokens': usage.cachedTokens,
      'longrein.cost_usd': usage.cost,
      'longrein.purpose': question.purpose === 'step' ? undefined : question.purpose,
    };
    if (this.#withContent && answer)
      attributes['gen_ai.output.messages'] = this.#message(stretch, 'assistant', answer.text, finish);
    const error = 'usage' in outcome ? undefined : this.#problem(stretch, outcome);
    this.under(stretch, {
      name: `chat ${model}`,
      startMs: startedAtMs,
      endMs: endedAtMs,
      isClient: true,
      attributes,
      error,
    });
  }

  tryEnded(stretch: Stretch, ended: Try, outcome: string, said: string | undefined, endMs: number): void {
    const { tool } = ended;
    const attributes: Attributes = {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.call.id': ended.callId,
      'longrein.tool.outcome': outcome,
    };
    if (this.#withContent) {
      if (ended.input !== undefined) attributes['gen_ai.tool.call.arguments'] = this.#text(stretch, ended.input);
      if (said !== undefined) attributes['gen_ai.tool.call.result'] = this.#text(stretch, said);
    }
    const error = WORKED.has(outcome) ? undefined : { code: outcome };
    this.under(stretch, {
      name: `execute_tool ${tool}`,
      id: ended.spanId,
      parentId: ended.parentId,
      startMs: ended.startedAtMs,
      endMs,
      attributes,
      error,
    });
  }

  /** The journal records only the end of such work, so its span starts at the event before. */
  moment(stretch: Stretch, event: Observed): void {
    const moment = momentOf(event, this.#folder);
    if (!moment) return;
    const { name, attributes = {}, error } = moment;
    const problem = error && this.#problem(stretch, error);
    this.under(stretch, { name, startMs: stretch.previousAtMs, endMs: event.atMs, attributes, error: problem });
  }

  under({ run, spanId }: Stretch, span: Omit<Span, 'traceId' | 'parentId'> & { parentId?: string }): void {
    this.#sink.write(Object.assign(span, { traceId: run.task.traceId, parentId: span.parentId ?? spanId }));
  }

  #problem(stretch: Stretch, { code, message }: Problem): Span['error'] {
    return { code, message: this.#text(stretch, message) };
  }

  #message(stretch: Stretch, role: string, value: unknown, finish?: string): string {
    const parts = [{ type: 'text', content: this.#text(stretch, value) }];
    return JSON.stringify([{ role, parts, finish_reason: finish }]);
  }

  /** Masked as data, where a field's name is a cue, and as text, where numbers are seen. Only then is it cut. */
  #text({ session: { state } }: Stretch, value: unknown): string {
    const text = typeof value === 'string' ? value : toText(this.#mask(value, maskingEvents.of(state)));
    return this.#mask(text, maskingEvents.of(state)).slice(0, LONGEST_CONTENT);
  }
}
