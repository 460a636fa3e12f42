import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { messageOf } from '../../base/errors.ts';
import type { LogEntry } from '../../base/log.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { TrailEvent } from '../../kernel/runtime/audit-entry.ts';
import type { EventOf, JournalEvent } from '../../kernel/runtime/events.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import type { GuardrailEvent } from '../guardrails/events.ts';
import type { Alert } from './alerts/alert.ts';
import { FORMATS } from './alerts/formats.ts';
import { LatencyWatch } from './alerts/latency.ts';
import type { Refusal } from './alerts/refusals.ts';
import { StormGate } from './alerts/storms.ts';

export type AlertsConfig = z.input<typeof alertsSchema>;

const LONGEST_QUIET_MS = 86_400_000;

const url = field.readAs('an http or https URL with no user or password in it', (value) => {
  const parsed = typeof value === 'string' ? URL.parse(value) : null;
  return parsed && /^https?:$/.test(parsed.protocol) && !parsed.username && !parsed.password ? parsed.href : undefined;
});
const shortWebhook = url.transform((href) => ({ url: href }));
const fullWebhook = z.strictObject({
  /** Where alerts are posted. */
  url,
  /** Sent with each. */
  headers: z.record(z.string(), field.text).optional(),
  /** The service that the message is written for. By default it follows from the URL's host, and is else `json`. */
  format: z.enum(FORMATS).optional(),
  /** The signing secret of a DingTalk or Feishu robot. A robot that checks a keyword can use "Longrein". */
  secret: field.name.optional(),
});

export const alertsSchema = z.strictObject({
  /** Is sent each alert, as JSON or as a chat message. */
  webhook: field
    .oneOf([shortWebhook, fullWebhook], (value) => (typeof value === 'string' ? shortWebhook : fullWebhook))
    .optional(),
  /** How long repeats of an alert are held back, to be sent as one. 10 minutes by default. */
  quiet: field.timeoutMs.refine((ms) => ms <= LONGEST_QUIET_MS, 'expected 24 hours at most').optional(),
  /** How many refusals of one user in an hour raise an alert. 10 by default. */
  refusalsPerUser: field.count.optional(),
  /** How many refusals of one action or tool in an hour raise an alert. 50 by default. */
  refusalsPerKind: field.count.optional(),
});

const NEEDS_A_PERSON = new Set(['approval', 'review', 'limit', 'unknown-outcome', 'escalation']);

type CallInFlight = { tool: string; startedAtMs?: number };

/** Finds what is worth an alert in this process's events, and sends every alert on. */
export class Alerts {
  readonly #host: Host;
  readonly #config: z.output<typeof alertsSchema> | undefined;
  readonly #gate: StormGate;
  readonly #latency = new LatencyWatch((entry) => this.#log(entry));
  /** A settled call has left the state by the time its event is seen. */
  readonly #calls = new WeakMap<Session, Map<string, CallInFlight>>();
  readonly #pending = new Set<Promise<unknown>>();
  #refusals: Refusal[] = [];
  #counting: Promise<unknown> = Promise.resolve();

  constructor(host: Host, config: z.output<typeof alertsSchema> | undefined) {
    this.#host = host;
    this.#config = config;
    this.#gate = new StormGate(host.deployment.clock, config?.quiet ?? 600_000, (alert) => this.#send(alert));
  }

  /** A repeat is still logged, but no longer as an alert. */
  sift(entry: LogEntry): LogEntry {
    if (!entry.alert || this.#gate.offer(entry)) return entry;
    const { alert, ...repeat } = entry;
    return repeat;
  }

  observe(session: Session, event: JournalEvent<GuardrailEvent>): void {
    switch (event.type) {
      case 'model.answered':
        for (const { id, name } of event.calls ?? []) this.#callsOf(session).set(id, { tool: name });
        return;
      case 'step.proposed':
        return void this.#callsOf(session).set(event.callId, { tool: event.tool ?? '' });
      case 'tool.started':
        return void this.#callsOf(session).set(event.callId, {
          tool: event.tool,
          startedAtMs: event.earlyAtMs ?? event.atMs,
        });
      case 'tool.failed':
      case 'tool.doubted':
      case 'tool.rerouted':
      case 'tool.finished':
        return this.#endTry(session, event);
      case 'wait.opened':
        return this.#announce(session, event);
      case 'guardrail.judged':
        // A blocked call is counted when it ends as refused.
        if (event.verdict === 'block' && event.stage !== 'call') this.#refusedIn(session, `guardrail.${event.stage}`);
        return;
    }
  }

  observeTrail({ entry: { id, who, action, verdict } }: TrailEvent): void {
    // An entry with an id comes from a deleted session, and was counted there.
    if (verdict === 'refused' && typeof who === 'object' && id === undefined) this.#refused(who, action);
  }

  async close(): Promise<void> {
    do {
      await Promise.all(this.#pending);
      this.#gate.flush();
    } while (this.#pending.size > 0);
  }

  #log(entry: LogEntry): void {
    this.#host.runtime.services.log(entry);
  }

  #callsOf(session: Session): Map<string, CallInFlight> {
    let calls = this.#calls.get(session);
    if (!calls) this.#calls.set(session, (calls = new Map()));
    return calls;
  }

  #endTry(session: Session, event: EventOf<'tool.failed' | 'tool.doubted' | 'tool.rerouted' | 'tool.finished'>): void {
    const calls = this.#callsOf(session);
    const { tool = '', startedAtMs } = calls.get(event.callId) ?? {};
    calls.delete(event.callId);
    // Names that a model or a workflow made up would be without number.
    const isKnown = this.#host.runtime.services.tools.get(tool) !== undefined;
    if (isKnown && startedAtMs !== undefined) this.#latency.note(tool, event.atMs - startedAtMs, event.atMs);
    if (event.type === 'tool.finished' && event.result.outcome === 'refused')
      this.#refusedIn(session, isKnown ? `tool.call ${tool}` : 'tool.call');
  }

  #announce(session: Session, { wait: { id, kind, runId, tool, callId } }: EventOf<'wait.opened'>): void {
    this.#callsOf(session).delete(callId ?? '');
    // Approvals are a program's everyday work, so they are news only where somebody has asked for alerts.
    if (!NEEDS_A_PERSON.has(kind) || (kind === 'approval' && !this.#config)) return;
    const message = `A run needs a person: ${kind}${tool ? ` of ${tool}` : ''}. Decide ${id}.`;
    const entry: LogEntry = { level: 'warn', code: 'person_needed', alert: true, message, runId, subject: runId };
    void this.#track(
      session.committed().then(
        () => this.#log(entry),
        () => {},
      ),
    );
  }

  #refusedIn({ state: { run } }: Session, kind: string): void {
    if (run) this.#refused(run.task.user, kind, run.task.runId);
  }

  #refused(user: Refusal['user'], kind: string, runId?: string): void {
    const { database, runtime } = this.#host;
    const { clock, log } = runtime.services;
    if (this.#refusals.push({ user, owner: runtime.addresses.owner(user), kind, runId }) > 1) return;
    const { refusalsPerUser = 10, refusalsPerKind = 50 } = this.#config ?? {};
    const count = async (): Promise<void> => {
      const { countRefusals } = await import('./alerts/refusals.ts');
      const thresholds = { refusalsPerUser, refusalsPerKind };
      await countRefusals(this.#refusals.splice(0), { database, log, nowMs: clock.nowMs(), thresholds });
    };
    this.#counting = this.#track(this.#counting.then(count));
  }

  #send(alert: Alert): void {
    const webhook = this.#config?.webhook;
    if (!webhook) return;
    const post = async (): Promise<void> => {
      const { postAlert } = await import('./alerts/webhook.ts');
      const { clock, closing } = this.#host.runtime.services;
      const failure = await postAlert(webhook, alert, { clock, closing, retry: this.#host.deployment.retry });
      if (failure) throw new Error(`The webhook did not take ${alert.code}: ${failure}.`);
    };
    void this.#track(post());
  }

  #track(work: Promise<void>): Promise<unknown> {
    const tracked: Promise<unknown> = work
      .catch((error: unknown) => this.#log({ level: 'error', code: 'alert_failed', message: messageOf(error) }))
      .finally(() => this.#pending.delete(tracked));
    this.#pending.add(tracked);
    return tracked;
  }
}
