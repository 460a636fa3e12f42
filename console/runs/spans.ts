// A run's journal as the bars of a waterfall.
import type { RunEvent } from '../../src/app/api.ts';
import { addTerms, t, term } from '../words.ts';

export type Span = {
  kind: 'model' | 'tool' | 'wait' | 'mark';
  name: string;
  startMs: number;
  /** Absent while it goes on. */
  endMs?: number;
  isBad?: boolean;
  /** How a call or a wait ended, unless plainly well. */
  outcome?: string;
  /** A wait is beneath its call, and a program's calls are beneath the program. */
  depth: number;
  /** A call's arguments as they were asked for. */
  asked?: string;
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

export const DECIDED: Record<string, string> = {
  approve: 'approved',
  deny: 'denied',
  expire: 'expired',
  withdraw: 'withdrawn',
};

addTerms({ withdrawn: t('withdrawn', '已撤回'), dropped: t('dropped', '未执行') });

export function spansOf(events: readonly RunEvent[]): Span[] {
  /** By the span that they are beneath. */
  const beneath = new Map<Span | undefined, Span[]>();
  const byId = new Map<string, Span>();
  const proposed = new Map<string, { name: string; asked?: string; key?: string; parent?: string }>();
  const callOfWait = new Map<string, Span | undefined>();
  let [requests, steps] = [0, 0];
  // A request's start is not journaled: it follows on whatever the run did last.
  let readyMs = events[0]?.atMs ?? 0;

  function add(given: Omit<Span, 'depth'>, parent?: Span): Span {
    const span = { ...given, depth: parent ? parent.depth + 1 : 0 };
    if (!beneath.has(parent)) beneath.set(parent, []);
    beneath.get(parent)!.push(span);
    return span;
  }

  /** A call that an earlier run proposed is known only by the `tool` of its later events. */
  function callOf(id: string, startMs: number, tool = t('A call of an earlier run', '先前运行的调用')): Span {
    const { name = tool, asked, key = id, parent } = proposed.get(id) ?? {};
    if (!byId.has(id)) {
      const program = parent === undefined ? undefined : callOf(parent, startMs, 'run_program');
      byId.set(
        id,
        add(
          { kind: 'tool', name, asked, startMs, step: program ? undefined : steps, callKey: key, events: [] },
          program,
        ),
      );
    }
    return byId.get(id)!;
  }

  for (const event of events) {
    // Its `tool.started` says when it began.
    if (event.type === 'tool.startedEarly') continue;
    const { type, atMs } = event;
    const mark = markOf(event);
    if (mark) add({ kind: 'mark', name: mark, startMs: atMs, endMs: atMs, events: [event] });
    if (type === 'model.answered' || type === 'model.failed' || type === 'model.interrupted') {
      const isBad = type !== 'model.answered';
      const request = 'purpose' in event ? undefined : ++requests;
      const step = isBad ? request && steps + 1 : ++steps;
      const model = ('model' in event && event.model) || t('Interrupted', '已中断');
      const name = step ? `${model} · ${t(`step ${step}`, `第 ${step} 步`)}` : model;
      add({ kind: 'model', name, startMs: readyMs, endMs: atMs, isBad, request, step, events: [event] });
      if (type === 'model.answered')
        for (const call of event.calls ?? []) proposed.set(call.id, { name: call.name, asked: call.arguments });
    } else if (type === 'step.proposed') {
      const { callId, key, parent } = event;
      const tool = event.tool ?? key;
      const name = parent !== undefined || tool === key ? tool : `${key} · ${tool}`;
      proposed.set(callId, { name, asked: event.arguments, key, parent });
    } else if (type === 'wait.opened') {
      const { id, kind, callId, tool } = event.wait;
      const call = callId === undefined ? undefined : callOf(callId, atMs, tool);
      callOfWait.set(id, call);
      if (kind !== 'child' && !byId.has(id))
        byId.set(id, add({ kind: 'wait', name: term(kind), startMs: atMs, events: [event] }, call));
    } else if (type === 'wait.closed') {
      const [wait, call] = [byId.get(event.waitId), callOfWait.get(event.waitId)];
      const outcome = DECIDED[event.verdict.action];
      if (wait) Object.assign(wait, { endMs: atMs, outcome, events: [...wait.events, event] });
      // A verdict may settle the call. If not, its next event takes it up again.
      if (call) call.endMs = atMs;
      if (call && outcome && outcome !== 'approved')
        Object.assign(call, { outcome, isBad: true, events: [...call.events, event] });
    } else if (/^(tool|child)\./.test(type) && type !== 'tool.screened' && 'callId' in event && event.callId) {
      const span = callOf(event.callId, atMs, 'tool' in event ? event.tool : undefined);
      if (type === 'tool.started')
        Object.assign(span, {
          endMs: undefined,
          startMs: span.events.length > 0 ? span.startMs : (event.earlyAtMs ?? atMs),
        });
      span.events.push(event);
      if (type === 'tool.doubted') Object.assign(span, { isBad: true, outcome: 'unknown' });
      if (type === 'tool.finished') {
        const { outcome } = event.result;
        const isBad = !['ok', 'duplicate', 'pending'].includes(outcome);
        Object.assign(span, { isBad, endMs: atMs, outcome: outcome === 'ok' ? undefined : outcome });
      }
    } else if (type === 'run.ended' && event === events.findLast((each) => /^run\.(ended|resumed)$/.test(each.type)))
      for (const span of byId.values()) span.endMs ??= atMs;
    if (/^(run|plan|tool|wait)\.|^model\.(answered|failed|consulted)|^context\.compacted/.test(type)) readyMs = atMs;
  }
  const inOrder = (parent?: Span): Span[] => (beneath.get(parent) ?? []).flatMap((span) => [span, ...inOrder(span)]);
  return inOrder();
}
