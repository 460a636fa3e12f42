import { isDeepStrictEqual } from 'node:util';
import { isRecord, parseJson } from '../../base/json.ts';
import type { JournalRecord } from '../../kernel/journal/store.ts';
import { isoMicroseconds } from '../../kernel/journal/time.ts';
import type { SessionLabel } from '../../kernel/runtime/addresses.ts';
import type { AuditRecord, TrailEvent } from '../../kernel/runtime/audit-entry.ts';
import type { EventOf, JournalEvent, Verdict } from '../../kernel/runtime/events.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { ArtifactEvent } from '../artifacts/events.ts';
import type { GuardrailEvent } from '../guardrails/events.ts';
import { maskingEvents, type MaskingEvent } from '../masking/events.ts';

/** Spelled out here, since the audit is read also where memory has been taken out. */
type MemoryRead = { type: 'memory.read' } & Pick<AuditRecord, 'object' | 'tiers' | 'sensitive'>;

type Audited = JournalEvent<ArtifactEvent | GuardrailEvent | MaskingEvent | MemoryRead>;

type Line = Pick<AuditRecord, 'action' | 'object' | 'verdict'> & Partial<AuditRecord>;
type Call = { tool: string; arguments?: string; started?: true; outlivesRun?: true; sensitive?: string[] };

const DECIDED: Record<Verdict['action'], string> = {
  approve: 'approved',
  deny: 'denied',
  retry: 'retried',
  resolve: 'resolved',
  expire: 'expired',
  withdraw: 'withdrawn',
};

const GUARDED = { block: 'blocked', rewrite: 'rewritten', warn: 'warned', ask: 'pending' } as const;

/** Turns one journal's events into audit records. It must be given them all, in order. Its texts are not yet masked. */
export class AuditView {
  /** The last record that it has been given. */
  seq = 0;
  /** The values that the session has masked, some of which no detector would find. */
  readonly guards = maskingEvents.initial();
  readonly label: SessionLabel | undefined;
  readonly #tools: ToolRegistry;
  readonly #journalId: string;
  /** By run, its agent or workflow. */
  readonly #names = new Map<string, string>();
  readonly #calls = new Map<string, Call>();
  readonly #waits = new Map<string, Pick<Line, 'callId'> & { about: string }>();
  /** The reads that have started before their answer has ended. */
  readonly #early = new Set<string>();
  #runId: string | undefined;

  constructor(journalId: string, label: SessionLabel | undefined, tools: ToolRegistry) {
    this.#tools = tools;
    this.#journalId = journalId;
    this.label = label;
  }

  add(events: (Audited | TrailEvent)[], { seq, atMs }: JournalRecord): AuditRecord[] {
    this.seq = seq;
    const at = isoMicroseconds(atMs);
    return events.flatMap((event, n) => {
      const id = `${this.#journalId}/${seq}/${n}`;
      if (event.type === 'audit.entered') return { id, at, ...event.entry };
      return [this.#linesOf(event) ?? []].flat().map((line, index) => {
        const runId = line.runId ?? this.#runId;
        const { user: who = 'system', session } = this.label ?? {};
        const via = this.#names.get(runId ?? '');
        const subject = line.who && !isDeepStrictEqual(line.who, who) ? this.label?.user : undefined;
        return { id: index > 0 ? `${id}.${index}` : id, at, who, ...line, subject, via, session, runId };
      });
    });
  }

  #about(callId: string): Pick<Line, 'object' | 'callId' | 'arguments' | 'sensitive'> {
    const call = this.#calls.get(callId);
    return { object: call?.tool ?? callId, callId, arguments: call?.arguments, sensitive: call?.sensitive };
  }

  #start({ callId, tool, input }: EventOf<'tool.started' | 'tool.startedEarly'>): Line {
    const call = this.#calls.get(callId);
    const asked = parseJson(call?.arguments ?? '');
    const replaced = Object.keys(this.#tools.get(tool)?.bind ?? {}).filter(
      (name) => isRecord(asked) && isRecord(input) && name in asked && !isDeepStrictEqual(asked[name], input[name]),
    );
    const reason = replaced.length > 0 ? `The identity replaced what was sent as: ${replaced.join(', ')}.` : undefined;
    this.#calls.set(callId, { ...call, tool, arguments: JSON.stringify(input), started: true });
    return { action: 'tool.call', ...this.#about(callId), verdict: 'allowed', reason };
  }

  #finish({ callId, result: { outcome, content } }: EventOf<'tool.finished'>): Line {
    const about = this.#about(callId);
    const action = this.#calls.get(callId)?.started ? 'tool.result' : 'tool.call';
    if (outcome !== 'pending') this.#calls.delete(callId);
    const reason = outcome === 'refused' || outcome === 'invalid' ? content : undefined;
    return { action, ...about, verdict: outcome === 'ok' ? 'done' : outcome, reason };
  }

  /** Ends the early reads of an answer that was lost. */
  #dropEarly(kept: readonly { id: string }[] = []): Line[] {
    const dropped = [...this.#early].filter((callId) => !kept.some(({ id }) => id === callId));
    const lines = dropped.map((callId) => ({ action: 'tool.result', ...this.#about(callId), verdict: 'dropped' }));
    for (const callId of dropped) this.#calls.delete(callId);
    this.#early.clear();
    return lines;
  }

  #endRun({ runId, ending }: EventOf<'run.ended'>): Line[] {
    const unstarted =
      runId === this.#runId ? [...this.#calls].filter(([, call]) => !call.started && !call.outlivesRun) : [];
    const dropped = unstarted.map(([callId]) => ({ action: 'tool.call', ...this.#about(callId), verdict: 'dropped' }));
    for (const [callId] of unstarted) this.#calls.delete(callId);
    return [
      ...(runId === this.#runId ? this.#dropEarly() : []),
      ...dropped,
      { action: 'run.end', object: runId, verdict: ending.status, reason: ending.error?.code, runId },
    ];
  }

  #linesOf(event: Audited): Line | Line[] | undefined {
    switch (event.type) {
      case 'task.accepted': {
        const { runId, name } = event.task;
        this.#names.set(runId, name);
        return { action: 'run.start', object: runId, verdict: 'accepted', runId };
      }
      case 'run.started':
      case 'run.takenUp':
        this.#runId = event.runId;
        return undefined;
      case 'run.resumed':
        return { action: 'run.resume', object: this.#runId ?? '', verdict: 'accepted' };
      case 'run.ended':
        return this.#endRun(event);
      case 'model.answered':
        for (const { id, name, arguments: args } of event.calls ?? [])
          this.#calls.set(id, { ...this.#calls.get(id), tool: name, arguments: args });
        return [...this.#dropEarly(event.calls), { action: 'model.call', object: event.model, verdict: 'done' }];
      case 'model.consulted':
        return { action: 'model.call', object: event.model, verdict: 'done', reason: event.purpose };
      case 'model.failed':
        return { action: 'model.call', object: event.model, verdict: 'failed', reason: event.error.code };
      case 'step.proposed':
        this.#calls.set(event.callId, { tool: event.tool ?? event.key, arguments: event.arguments });
        return undefined;
      case 'tool.startedEarly':
        this.#early.add(event.callId);
        this.#calls.set(event.callId, {
          ...this.#calls.get(event.callId),
          tool: event.tool,
          arguments: event.arguments,
        });
        return this.#start(event);
      case 'tool.started': {
        const line = this.#start(event);
        return event.earlyAtMs === undefined ? line : undefined;
      }
      case 'tool.failed':
      case 'tool.rerouted':
        return { action: 'tool.result', ...this.#about(event.callId), verdict: 'failed' };
      case 'tool.doubted':
        return { action: 'tool.result', ...this.#about(event.callId), verdict: 'unknown' };
      case 'tool.finished':
        return this.#finish(event);
      case 'tool.duplicated':
        return {
          action: 'tool.result',
          object: event.tool,
          callId: event.callId,
          verdict: 'duplicated',
          runId: event.runId,
        };
      case 'wait.opened': {
        const { id, kind, tool, callId } = event.wait;
        const about = tool === undefined ? kind : `${kind} of ${tool}`;
        this.#waits.set(id, { callId, about });
        const call = this.#calls.get(callId ?? '');
        if (call) call.outlivesRun = event.wait.background;
        return {
          ...(callId && this.#about(callId)),
          action: 'wait.open',
          object: id,
          verdict: 'pending',
          reason: about,
        };
      }
      case 'wait.detached': {
        const call = this.#calls.get(this.#waits.get(event.waitId)?.callId ?? '');
        if (call) call.outlivesRun = true;
        return undefined;
      }
      case 'wait.escalated':
        return { who: 'system', action: 'wait.escalate', object: event.waitId, verdict: 'done', runId: event.runId };
      case 'wait.approved':
      case 'wait.closed': {
        const { waitId, runId, verdict } = event;
        const { callId, about } = this.#waits.get(waitId) ?? {};
        if (event.type === 'wait.closed') this.#waits.delete(waitId);
        if (verdict.action !== 'approve' && verdict.action !== 'retry') this.#calls.delete(callId ?? '');
        return {
          who: typeof verdict.by === 'object' || verdict.by === 'operator' ? verdict.by : 'system',
          action: 'wait.decide',
          object: waitId,
          verdict: verdict.args === undefined ? DECIDED[verdict.action] : 'edited',
          reason: about,
          callId,
          runId,
        };
      }
      case 'agent.handedOver':
        this.#names.set(this.#runId ?? '', event.to);
        return { action: 'run.hand-over', object: event.to, verdict: 'done', callId: event.callId };
      case 'child.started':
        return { action: 'run.delegate', object: event.child.runId, verdict: 'allowed', callId: event.callId };
      case 'artifact.stored':
        return { action: 'artifact.store', object: event.artifact.id, verdict: 'done' };
      case 'session.held':
      case 'session.released':
      case 'staff.said': {
        const action = { 'session.held': 'hold', 'session.released': 'release', 'staff.said': 'say' }[event.type];
        return {
          who: event.by ?? 'system',
          action: `session.${action}`,
          object: this.label?.session ?? '',
          verdict: 'done',
        };
      }
      case 'messages.imported':
        return { action: 'session.import', object: this.label?.session ?? '', verdict: 'done' };
      case 'guardrail.judged': {
        const { stage, guardrail, verdict, reason, callId } = event;
        if (verdict === 'pass') return undefined;
        return { action: `guardrail.${stage}`, object: guardrail, verdict: GUARDED[verdict], reason, callId };
      }
      case 'memory.read': {
        const { object, tiers, sensitive } = event;
        return { action: 'memory.read', object, verdict: 'allowed', tiers, sensitive };
      }
      case 'pii.touched': {
        // An early read is checked before its answer is known.
        const call = this.#calls.get(event.callId) ?? (event.in === 'arguments' ? { tool: event.tool } : undefined);
        if (call)
          this.#calls.set(event.callId, {
            ...call,
            sensitive: [...new Set([...(call.sensitive ?? []), ...event.kinds])],
          });
        return undefined;
      }
      case 'pii.masked': {
        for (const value of event.values) this.guards.masked.push(value);
        const sensitive = [...new Set(event.values.map(({ kind }) => kind))];
        return { action: 'data.mask', object: this.#runId ?? '', verdict: 'done', sensitive };
      }
      default:
        return undefined;
    }
  }
}
