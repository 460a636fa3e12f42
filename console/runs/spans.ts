// A run's journal as the bars of a waterfall.
import type { RunEvent } from '../../src/app/api.ts';
import { t, term } from '../words.ts';

export type Span = {
  kind: 'model' | 'tool' | 'wait' | 'mark';
  name: string;
  startMs: number;
  /** Absent while it goes on. */
  endMs?: number;
  isBad?: boolean;
  /** Which of the run's requests to a model it is. */
  request?: number;
  /** The answer that it is or belongs to. */
  step?: number;
  /** A call's id or, in a workflow, its step's key. */
  callKey?: string;
  events: RunEvent[];
};

function markOf(event: RunEvent): string | undefined {
  switch (event.type) {
    case 'stage.entered':
      return `${t('Stage', '阶段')} ${event.stage}`;
    case 'state.set':
    case 'state.pinned':
      return `${t('State', '状态')} ${event.key}`;
    case 'agent.handedOver':
      return `${t('Handed to', '转交给')} ${event.to}`;
    case 'context.compacted':
      return t('Compaction', '上下文压缩');
    case 'run.recovered':
      return t('Taken over', '已接管');
    case 'run.resumed':
      return t('Resumed', '已恢复');
    case 'artifact.stored':
      return event.artifact.name;
    case 'guardrail.judged':
      return event.verdict === 'pass' ? undefined : `${event.guardrail}: ${event.verdict}`;
    default:
      return undefined;
  }
}

export function spansOf(events: readonly RunEvent[]): Span[] {
  const spans: Span[] = [];
  const byId = new Map<string, Span>();
  const toolNames = new Map<string, string>();
  const keys = new Map<string, string>();
  const callOfWait = new Map<string, string | undefined>();
  let [requests, steps] = [0, 0];
  // A request's start is not journaled: it follows on whatever the run did last.
  let readyMs = events[0]?.atMs ?? 0;

  function join(id: string, event: RunEvent, first: Pick<Span, 'kind' | 'name'>): Span {
    if (!byId.has(id)) byId.set(id, spans[spans.push({ ...first, startMs: event.atMs, events: [] }) - 1]!);
    byId.get(id)!.events.push(event);
    return byId.get(id)!;
  }

  for (const event of events) {
    const { type, atMs } = event;
    const mark = markOf(event);
    if (mark) spans.push({ kind: 'mark', name: mark, startMs: atMs, endMs: atMs, events: [event] });
    if (type === 'model.answered' || type === 'model.failed' || type === 'model.interrupted') {
      const name = ('model' in event && event.model) || t('Interrupted', '已中断');
      const isBad = type !== 'model.answered';
      const request = 'purpose' in event ? undefined : ++requests;
      const step = isBad ? request && steps + 1 : ++steps;
      spans.push({ kind: 'model', name, startMs: readyMs, endMs: atMs, isBad, request, step, events: [event] });
      if (type === 'model.answered') for (const call of event.calls ?? []) toolNames.set(call.id, call.name);
    } else if (type === 'step.proposed') {
      toolNames.set(event.callId, event.tool ?? event.key);
      keys.set(event.callId, event.key);
    } else if (type === 'wait.opened') {
      join(event.wait.id, event, { kind: 'wait', name: term(event.wait.kind) });
      callOfWait.set(event.wait.id, event.wait.callId);
    } else if (type === 'wait.closed') {
      join(event.waitId, event, { kind: 'wait', name: event.waitId }).endMs = atMs;
      // A verdict may settle the call. If not, its next event takes it up again.
      const call = byId.get(callOfWait.get(event.waitId) ?? '');
      if (call) call.endMs = atMs;
    } else if (/^(tool|child)\./.test(type) && type !== 'tool.screened' && 'callId' in event && event.callId) {
      const span = join(event.callId, event, { kind: 'tool', name: toolNames.get(event.callId) ?? event.callId });
      Object.assign(span, { step: steps, callKey: keys.get(event.callId) ?? event.callId });
      if (type === 'tool.started') span.endMs = undefined;
      if (type === 'tool.doubted') span.isBad = true;
      if (type === 'tool.finished') {
        span.isBad = !['ok', 'duplicate', 'pending'].includes(event.result.outcome);
        span.endMs = atMs;
      }
    }
    if (/^(run|plan|tool|wait)\.|^model\.(answered|failed|consulted)|^context\.compacted/.test(type)) readyMs = atMs;
  }
  return spans;
}
