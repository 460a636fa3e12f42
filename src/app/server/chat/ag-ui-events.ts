// Live events in the AG-UI protocol.
import { toJson } from '../../../base/json.ts';
import type { LiveEvent, Run, Wait } from '../../../kernel/runtime/run.ts';
import { noticeOf } from '../../../kernel/runtime/talk/notices.ts';
import { callOf, noticesInChat } from '../../../kernel/runtime/ui-chunks.ts';

type AgUiEvent = { type: string } & Record<string, unknown>;

export type Thread = { threadId: string; runId: string; messages: readonly object[] };

const interruptOf = (wait: Wait, runId: string) => ({
  id: wait.id,
  reason: wait.kind === 'approval' ? 'tool_call' : wait.kind,
  message: noticeOf(wait),
  ...(wait.kind === 'approval' && {
    toolCallId: callOf(wait, runId),
    responseSchema: { type: 'object', properties: { approved: { type: 'boolean' } }, required: ['approved'] },
  }),
  ...('expiresAt' in wait && { expiresAt: wait.expiresAt }),
  metadata: { actions: wait.actions, tool: wait.tool, args: wait.args },
});

export class AgUiRun {
  readonly #thread: Thread;
  readonly #calls: Set<string>;
  /** What the client holds by now. Only a snapshot of it can take a broken answer back. */
  readonly #messages: object[];
  #open: { kind: 'TEXT' | 'REASONING'; id: string; content: string } | undefined;
  #count = 0;

  /** `calls` are those that the client has from before its interrupt. */
  constructor(thread: Thread, calls: readonly string[]) {
    this.#thread = thread;
    this.#messages = [...thread.messages];
    this.#calls = new Set(calls);
  }

  *eventsOf(event: LiveEvent, runId: string): Generator<AgUiEvent> {
    if (event.type === 'text.delta' || event.type === 'reasoning.delta')
      return yield* this.#delta(event.type === 'text.delta' ? 'TEXT' : 'REASONING', event.text);
    if (event.type === 'model.waiting') return;
    yield* this.#endMessage(event.type !== 'text.reset');
    if (event.type === 'text.reset') yield { type: 'MESSAGES_SNAPSHOT', messages: [...this.#messages] };
    if (event.type === 'tool.started') yield* this.#call(event.callId, event.tool, event.args);
    if (event.type === 'wait.opened' && event.wait.kind === 'approval' && !event.wait.background)
      yield* this.#call(callOf(event.wait, runId), event.wait.tool, event.wait.args);
    if (event.type === 'tool.finished') {
      const [messageId, toolCallId, content] = [this.#newId(), event.callId, event.result];
      yield* this.#call(toolCallId, event.tool, {});
      this.#messages.push({ id: messageId, role: 'tool', toolCallId, content });
      yield { type: 'TOOL_CALL_RESULT', messageId, toolCallId, content, role: 'tool' };
    }
    if (event.type === 'source') yield { type: 'CUSTOM', name: 'source', value: event.source };
    if (event.type !== 'run.finished') return;
    // Few clients show an interrupt that they cannot answer.
    for (const notice of noticesInChat(event.run)) {
      yield* this.#delta('TEXT', notice);
      yield* this.#endMessage(true);
    }
    yield this.#ending(event.run);
  }

  #newId(): string {
    return `${this.#thread.runId}-${++this.#count}`;
  }

  *#delta(kind: 'TEXT' | 'REASONING', delta: string): Generator<AgUiEvent> {
    if (this.#open?.kind !== kind) {
      yield* this.#endMessage(true);
      const { id: messageId } = (this.#open = { kind, id: this.#newId(), content: '' });
      if (kind === 'REASONING') yield { type: 'REASONING_START', messageId };
      yield { type: `${kind}_MESSAGE_START`, messageId, role: kind === 'TEXT' ? 'assistant' : 'reasoning' };
    }
    this.#open.content += delta;
    yield { type: `${kind}_MESSAGE_CONTENT`, messageId: this.#open.id, delta };
  }

  *#endMessage(isKept: boolean): Generator<AgUiEvent> {
    if (!this.#open) return;
    const { kind, id, content } = this.#open;
    this.#open = undefined;
    if (isKept) this.#messages.push({ id, role: kind === 'TEXT' ? 'assistant' : 'reasoning', content });
    yield { type: `${kind}_MESSAGE_END`, messageId: id };
    if (kind === 'REASONING') yield { type: 'REASONING_END', messageId: id };
  }

  *#call(toolCallId: string, name: string, args: unknown): Generator<AgUiEvent> {
    if (this.#calls.has(toolCallId)) return;
    this.#calls.add(toolCallId);
    const [id, delta] = [this.#newId(), toJson(args ?? {})];
    const toolCalls = [{ id: toolCallId, type: 'function', function: { name, arguments: delta } }];
    this.#messages.push({ id, role: 'assistant', toolCalls });
    yield { type: 'TOOL_CALL_START', toolCallId, toolCallName: name, parentMessageId: id };
    yield { type: 'TOOL_CALL_ARGS', toolCallId, delta };
    yield { type: 'TOOL_CALL_END', toolCallId };
  }

  #ending({ id, status, waits, output, error }: Run): AgUiEvent {
    const { threadId, runId } = this.#thread;
    const finished = { type: 'RUN_FINISHED', threadId, runId };
    if (status === 'completed') return { ...finished, result: output };
    if (status === 'cancelled') return { ...finished, outcome: { type: 'cancelled' } };
    const interrupts = waits.filter((wait) => !wait.background).map((wait) => interruptOf(wait, id));
    if (status === 'waiting' && interrupts.length > 0)
      return { ...finished, outcome: { type: 'interrupt', interrupts } };
    return {
      type: 'RUN_ERROR',
      code: error?.code ?? 'run_unfinished',
      message: error?.message ?? `Run ${id} goes on elsewhere.`,
    };
  }
}
