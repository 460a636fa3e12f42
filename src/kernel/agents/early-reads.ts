// Starts the reads of an answer while the model is still writing it. The session knows nothing of these calls but that
// they have started. Once the answer is journaled, the call pipeline takes each up where it is.
import type { Attempt } from '../../base/resilience/deadline.ts';
import { MOST_CALLS_IN_ANSWER } from '../../base/size.ts';
import type { ModelAnswer, WholeCall } from '../../models/model.ts';
import type { Tool } from '../../tools/tool.ts';
import { check } from '../runtime/call/admit.ts';
import { needsNoYes } from '../runtime/call/approval.ts';
import { runTool } from '../runtime/call/dispatch.ts';
import { type EarlyRead, earlyReads, type EarlyTry, keptBack } from '../runtime/call/early-read.ts';
import { isProgram } from '../runtime/call/program.ts';
import type { CallState } from '../runtime/events.ts';
import { newCall } from '../runtime/fold/calls.ts';
import { nextCallSlotMs } from '../runtime/limits.ts';
import type { Admitted, CallListener } from '../runtime/middleware.ts';
import type { Producer, RunScope } from '../runtime/scope.ts';
import { callIdOf } from '../runtime/state.ts';
import { isSilent } from '../runtime/talk/steering.ts';

/** An answer that ends this soon after a call gains nothing that would pay for one more commit. */
const GRACE_MS = 5;

type Draft = { call: CallState; read?: Promise<EarlyRead> };

/** One try of the model's. */
type Stream = {
  /** The number of its first call. */
  first: number;
  drafts: Draft[];
  /** No further read may start early: the answer has ended, or has a call that is no read. */
  isClosed?: true;
  hasEnded?: true;
  dropped: AbortController;
};

export class EarlyReads implements CallListener {
  readonly #scope: RunScope;
  readonly #toolFor: Producer['toolFor'];
  readonly #heard: WholeCall[] = [];
  #checks: { of: Stream; done: Promise<unknown> }[] = [];
  #stream: Stream | undefined;
  #cancelTimer: (() => void) | undefined;

  constructor(scope: RunScope, toolFor: Producer['toolFor']) {
    this.#scope = scope;
    this.#toolFor = toolFor;
  }

  onCall(call: WholeCall): void {
    this.#heard.push(call);
    this.#cancelTimer ??= this.#scope.services.clock.after(GRACE_MS, () => {
      this.#cancelTimer = undefined;
      try {
        for (const each of this.#heard.splice(0)) this.#consider(each);
      } catch {
        // The call pipeline meets the same fault, and fails the run.
        if (this.#stream) this.#stream.isClosed = true;
      }
    });
  }

  onFailure(): void {
    this.#end()?.dropped.abort();
  }

  /** Journals `answer` through `record`, which is told its first call's number if early reads have fixed that. */
  keep({ calls, cutOff }: ModelAnswer, record: (first?: number) => void): void {
    const stream = this.#end();
    const isSame = ({ call }: Draft, at: number): boolean =>
      call.name === calls[at]?.name.toWellFormed() && call.arguments === calls[at]?.arguments.toWellFormed();
    if (!stream?.drafts.length || !stream.drafts.every(isSame)) {
      stream?.dropped.abort();
      return record();
    }
    record(stream.first);
    const { run, onEnd } = this.#scope;
    for (const [at, { call: draft, read }] of stream.drafts.entries()) {
      const call = run.calls.find(({ id }) => id === draft.id);
      if (call && read && !(cutOff && at === calls.length - 1)) earlyReads.set(call, read);
    }
    // The call pipeline waits for these checks now.
    this.#checks = this.#checks.filter(({ of }) => of !== stream);
    onEnd.push(() => stream.dropped.abort());
  }

  /** Drops what has not been kept. The checks journal their verdicts, so they must end before the run can. */
  close(): Promise<unknown> | undefined {
    this.onFailure();
    return this.#checks.length > 0 ? Promise.allSettled(this.#checks.map(({ done }) => done)) : undefined;
  }

  #end(): Stream | undefined {
    const stream = this.#stream;
    this.#cancelTimer?.();
    this.#cancelTimer = this.#stream = undefined;
    this.#heard.length = 0;
    return stream && Object.assign(stream, { isClosed: true, hasEnded: true });
  }

  #consider({ name, arguments: args }: WholeCall): void {
    const { session, services, run } = this.#scope;
    const stream = (this.#stream ??= {
      first: session.state.callsNumbered + 1,
      drafts: [],
      dropped: new AbortController(),
    });
    const { drafts } = stream;
    const ordinal = run.callsMade + drafts.length + 1;
    const allowed = (run.limits.toolCalls ?? Infinity) * (run.extensions + 1);
    if (stream.isClosed || ordinal > allowed || drafts.length === MOST_CALLS_IN_ANSWER) return;
    const number = stream.first + drafts.length;
    const written = { id: callIdOf(number), name: name.toWellFormed(), arguments: args.toWellFormed() };
    const draft: Draft = { call: newCall(written, ordinal, number) };
    const tool = this.#toolFor(draft.call);
    if ('outcome' in tool || tool.effect !== 'read' || tool.delegates || isProgram(tool)) {
      stream.isClosed = true;
      return;
    }
    const before = drafts.filter(({ call }) => call.name === name).length;
    drafts.push(draft);
    // Longrein's own tools act on the session, and are not in the registry.
    if (tool !== services.tools.get(name) || tool.outgoing || tool.once || services.workerRegistry.mayMove(tool))
      return;
    if (nextCallSlotMs(run, name, before) <= services.clock.nowMs()) draft.read = this.#read(stream, draft.call, tool);
  }

  #mayStart({ hasEnded }: Stream): boolean {
    const { session, run, stopping } = this.#scope;
    return !hasEnded && !stopping.aborted && !isSilent(session.state, run);
  }

  /** Whatever goes wrong here, the call pipeline meets it again, and knows what to do about it. */
  async #read(stream: Stream, call: CallState, tool: Tool): Promise<EarlyRead> {
    const scope = this.#scope;
    const read: EarlyRead = { tool };
    keptBack.set(call, []);
    try {
      if (!this.#mayStart(stream)) return read;
      const checks = check(scope, tool, call);
      this.#checks.push({ of: stream, done: checks });
      const checked = (read.checked = await checks);
      if ('tool' in checked && (await needsNoYes(scope, call, checked)) && this.#mayStart(stream))
        read.tried = await this.#start(stream, call, checked);
    } catch {}
    return read;
  }

  async #start(stream: Stream, call: CallState, admitted: Admitted): Promise<EarlyTry | undefined> {
    const scope = this.#scope;
    const { middleware, clock } = scope.services;
    const { tool, input } = admitted;
    const endTry = (): void => middleware.afterTry.forEach((handler) => handler(scope, call));
    let outcome: Promise<Attempt<unknown>> | undefined;
    try {
      for (const handler of middleware.beforeStart) if (await handler(scope, call, admitted)) return undefined;
      if (!this.#mayStart(stream)) return undefined;
      const atMs = clock.nowMs();
      Object.assign(call, { phase: 'started', attempts: 1, deadlineMs: atMs + tool.timeoutMs });
      const { id: callId, number = 0, arguments: written } = call;
      scope.append({ type: 'tool.startedEarly', callId, number, tool: tool.name, arguments: written, input });
      await scope.session.committed();
      const interrupt = AbortSignal.any([scope.halted, stream.dropped.signal]);
      if (interrupt.aborted || clock.nowMs() >= call.deadlineMs) return undefined;
      outcome = runTool(scope, call, admitted, interrupt).finally(endTry);
      const keep = (): void => {
        const changes = keptBack.get(call) ?? [];
        keptBack.delete(call);
        for (const change of changes) change();
      };
      return { atMs, outcome, keep };
    } finally {
      if (!outcome) endTry();
    }
  }
}
