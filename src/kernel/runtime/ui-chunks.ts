// Live events in the AI SDK's UI message stream protocol, which `useChat` reads.
import { mediaTypeOf } from '../../base/artifact.ts';
import { jsonOrText } from '../../base/json.ts';
import { dataFrame } from '../../base/sse.ts';
import type { LiveEvent, Run, Source, Wait } from './run.ts';
import { noticesFor } from './talk/notices.ts';

type Chunk = { type: string } & Record<string, unknown>;

/** What a chat shows as a call to approve. A background approval belongs to no message: its turn has gone on. */
export const isAskedInChat = (wait: Wait): wait is Wait & { kind: 'approval' } =>
  wait.kind === 'approval' && !wait.background;

/** The words for the waits that a chat does not show as calls to approve. */
export const noticesInChat = (run: Run): string[] =>
  noticesFor({ ...run, waits: run.waits.filter((wait) => !isAskedInChat(wait)) });

/** A delegated run numbers its calls anew, so its wait stands for the call. */
export const callOf = (wait: Wait, runId: string): string => (wait.runId === runId && wait.callId) || wait.id;

export const metadataOf = ({ id, status, waits, artifacts, usage, error, held }: Run) => ({
  runId: id,
  held,
  status,
  waits,
  artifacts,
  usage,
  error,
});

/** The same in a stream and in a stored message. */
export function sourcePartOf({ title, url, file, ...rest }: Source): Chunk {
  const common = { sourceId: rest.mark ?? url ?? file ?? title, title, providerMetadata: { longrein: rest } };
  if (url) return { type: 'source-url', url, ...common };
  return { type: 'source-document', mediaType: mediaTypeOf({ name: file ?? '', data: '' }), filename: file, ...common };
}

/** For a chat that goes on after its approvals: the calls that it shows, and which of them were just approved or denied. */
export type Shown = { calls: readonly string[]; answered: ReadonlyMap<string, boolean> };

class UiMessage {
  #runId: string;
  readonly #answered: Shown['answered'];
  readonly #calls: Set<string>;
  #step: 'none' | 'answering' | 'answered' = 'none';
  #part: { kind: 'text' | 'reasoning'; id: string } | undefined;
  #parts = 0;

  constructor(runId: string, { calls, answered }: Shown) {
    this.#runId = runId;
    this.#answered = answered;
    this.#calls = new Set(calls);
  }

  *chunksOf(event: LiveEvent): Generator<Chunk> {
    switch (event.type) {
      case 'text.delta':
      case 'reasoning.delta':
        return yield* this.#delta(event.type === 'text.delta' ? 'text' : 'reasoning', event.text);
      case 'text.reset':
        this.#part = undefined;
        if (this.#step === 'answering') yield { type: 'reset-step' };
        return;
      case 'step.finished':
        yield* this.#beginStep();
        this.#step = 'answered';
        return yield* this.#endPart();
      case 'tool.started':
        if (this.#calls.has(event.callId) && !this.#answered.has(event.callId)) return;
        return yield this.#call(event.callId, event.tool, event.args);
      case 'tool.finished':
        return yield* this.#result(event);
      case 'wait.opened': {
        const { wait } = event;
        if (!isAskedInChat(wait)) return;
        const toolCallId = callOf(wait, this.#runId);
        // The client sends its answers once all calls of the last step have one, and the delegating call has none.
        if (wait.runId !== this.#runId) yield* this.#beginStep();
        if (!this.#calls.has(toolCallId)) yield this.#call(toolCallId, wait.tool, wait.args);
        return yield { type: 'tool-approval-request', approvalId: wait.id, toolCallId };
      }
      case 'source':
        yield* this.#endPart();
        return yield sourcePartOf(event.source);
      case 'run.finished':
        return yield* this.#finish(event.run);
      case 'run.started':
        // The message has joined a run, whose answer this is.
        if (event.runId !== this.#runId) yield { type: 'start', messageId: (this.#runId = event.runId) };
        return;
      case 'model.waiting':
    }
  }

  *#beginStep(): Generator<Chunk> {
    if (this.#step === 'answering') return;
    if (this.#step === 'answered') yield { type: 'finish-step' };
    this.#step = 'answering';
    yield { type: 'start-step' };
  }

  *#delta(kind: 'text' | 'reasoning', delta: string): Generator<Chunk> {
    yield* this.#beginStep();
    if (this.#part?.kind !== kind) {
      yield* this.#endPart();
      this.#part = { kind, id: String(++this.#parts) };
      yield { type: `${kind}-start`, id: this.#part.id };
    }
    yield { type: `${kind}-delta`, id: this.#part.id, delta };
  }

  *#endPart(): Generator<Chunk> {
    if (this.#part) yield { type: `${this.#part.kind}-end`, id: this.#part.id };
    this.#part = undefined;
  }

  #call(toolCallId: string, toolName: string, input: unknown): Chunk {
    this.#calls.add(toolCallId);
    // Or the client would try to run the tool itself.
    return { type: 'tool-input-available', toolCallId, toolName, input: input ?? {}, providerExecuted: true };
  }

  *#result({ callId: toolCallId, tool, result, isError }: LiveEvent & { type: 'tool.finished' }): Generator<Chunk> {
    // A refused call never started.
    if (!this.#calls.has(toolCallId)) yield this.#call(toolCallId, tool, {});
    if (this.#answered.get(toolCallId) === false) yield { type: 'tool-output-denied', toolCallId };
    else if (isError) yield { type: 'tool-output-error', toolCallId, errorText: result };
    else yield { type: 'tool-output-available', toolCallId, output: jsonOrText(result) };
  }

  *#finish(run: Run): Generator<Chunk> {
    yield* this.#endPart();
    // In the last step, since the client looks there for its approvals.
    for (const [index, delta] of noticesInChat(run).entries()) {
      const id = `notice-${index}`;
      yield* [
        { type: 'text-start', id },
        { type: 'text-delta', id, delta },
        { type: 'text-end', id },
      ];
    }
    if (this.#step !== 'none') yield { type: 'finish-step' };
    const finishReason = { completed: 'stop', waiting: 'tool-calls', stopped: 'length', failed: 'error' }[
      run.status as string
    ];
    yield { type: 'finish', finishReason: finishReason ?? 'other', messageMetadata: metadataOf(run) };
    if (run.status === 'failed') yield { type: 'error', errorText: run.error?.message ?? 'The run failed.' };
  }
}

/** The message's id is the run's, so a stream that is read again replaces the message. */
export async function* uiFrames(
  runId: string,
  events: AsyncIterable<LiveEvent>,
  explain: (error: unknown) => string,
  shown: Shown = { calls: [], answered: new Map() },
): AsyncGenerator<string> {
  const message = new UiMessage(runId, shown);
  yield dataFrame({ type: 'start', messageId: runId, messageMetadata: { runId, status: 'running', waits: [] } });
  try {
    for await (const event of events) {
      const frames = [...message.chunksOf(event)].map(dataFrame).join('');
      if (frames) yield frames;
    }
  } catch (error) {
    yield dataFrame({ type: 'error', errorText: explain(error) });
  }
  yield 'data: [DONE]\n\n';
}
