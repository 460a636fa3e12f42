// Reads each event once, for the metrics and the spans alike, so that the two agree.
import { LRUCache } from 'lru-cache';
import type { Clock } from '../../base/clock.ts';
import { problemOf } from '../../base/errors.ts';
import type { EventOf } from '../../kernel/runtime/events.ts';
import type { Answer, Question } from '../../kernel/runtime/middleware.ts';
import { AwaitsReview, Halt, OutdatedRequest, type RunScope } from '../../kernel/runtime/scope.ts';
import type { Session } from '../../kernel/runtime/session.ts';
import { findCall, programOfCall, type RunState } from '../../kernel/runtime/state.ts';
import type { Database } from '../../kernel/stores/database.ts';
import { openingOfWait } from '../../kernel/stores/listed.ts';
import type { Usage } from '../../models/model.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import { DEFAULT_TIMEOUT_MS } from '../../tools/tool.ts';
import type { Metrics } from './metrics/catalog.ts';
import type { GenAiMetrics } from './metrics/gen-ai.ts';
import { OTHER } from './metrics/metric.ts';
import type { Recall } from './needs.ts';
import type { Stretch, Try } from './stretch.ts';
import { trySpanId } from './traces/ids.ts';
import type { Observed } from './traces/moments.ts';
import type { Tracer } from './traces/tracer.ts';

type Given = {
  clock: Clock;
  database: Database;
  tools: Pick<ToolRegistry, 'get'>;
  metrics: Metrics;
  genAi: GenAiMetrics;
  tracer: Tracer | undefined;
  recall?: Recall;
};

export class Observer {
  /** By run id. A run's last log entries come after it has left. */
  readonly traces = new LRUCache<string, { traceId: string; spanId?: string }>({ max: 10_000 });
  readonly #given: Given;
  readonly #metrics: Metrics;
  readonly #stretches = new WeakMap<Session, Stretch>();
  readonly #active = new Set<Stretch>();
  readonly #lookUps = new Set<Promise<unknown>>();

  constructor(given: Given) {
    this.#given = given;
    this.#metrics = given.metrics;
  }

  /** The runs being driven here. A lost lease leaves no event, so its run is dropped now. */
  active(): Stretch[] {
    for (const stretch of this.#active) if (stretch.session.writer.failure) this.#active.delete(stretch);
    return [...this.#active];
  }

  async idle(): Promise<void> {
    await Promise.all(this.#lookUps);
  }

  toolLabel(name: string): string {
    return this.#given.tools.get(name) ? name : OTHER;
  }

  traceparentOf({ session, run }: RunScope, callId: string): string | undefined {
    return this.#given.tracer?.traceparentOf(this.#stretchOf(session, run, run.lastEventAtMs), callId);
  }

  observe(session: Session, event: Observed): void {
    const { run } = session.state;
    if (event.type === 'run.ended' && event.runId !== run?.task.runId) {
      const unstarted = session.indexes.pendingView(event.runId);
      return this.#metrics.runsEnded.add(1, unstarted?.agent ?? unstarted?.workflow ?? OTHER, event.ending.status);
    }
    if (!run) return;
    if (event.type === 'run.resumed') this.#stretches.delete(session);
    const stretch = this.#stretchOf(session, run, event.atMs);
    if (run.status === 'running' && event.type !== 'task.accepted') this.#active.add(stretch);
    else if (run.status !== 'running') this.#active.delete(stretch);
    this.#count(stretch, event);
    this.#tracerOf(stretch)?.moment(stretch, event);
    stretch.previousAtMs = event.atMs;
  }

  async ask(scope: RunScope, question: Question, next: (question: Question) => Promise<Answer>): Promise<Answer> {
    const { clock, genAi } = this.#given;
    const startedAtMs = clock.nowMs();
    const stretch = this.#stretchOf(scope.session, scope.run, startedAtMs);
    stretch.previousAtMs = startedAtMs;
    stretch.model = question.routes[0]?.name;
    if (question.purpose === 'step') {
      this.#endStep(stretch, startedAtMs);
      stretch.stepStartedAtMs = startedAtMs;
    }
    let firstTokenAtMs: number | undefined;
    const onDelta: Question['onDelta'] = (delta) => {
      firstTokenAtMs = delta.type === 'text.reset' ? undefined : (firstTokenAtMs ?? clock.nowMs());
      question.onDelta(delta);
    };
    const asked = () => ({ question, startedAtMs, firstTokenAtMs, endedAtMs: clock.nowMs() });
    try {
      const answer = await next({ ...question, onDelta });
      const [tookMs, firstTokenMs] = [clock.nowMs() - startedAtMs, firstTokenAtMs && firstTokenAtMs - startedAtMs];
      this.#metrics.modelTime.observeMs(tookMs, answer.model);
      if (firstTokenMs !== undefined) this.#metrics.firstToken.observeMs(firstTokenMs, answer.model);
      const route = question.routes.find(({ name }) => name === answer.model) ?? question.routes[0];
      if (!stretch.isFromCache) genAi.record({ route, tookMs, firstTokenMs, usage: answer.usage });
      this.#tracerOf(stretch)?.modelAsked(stretch, asked(), answer);
      return answer;
    } catch (error) {
      if (scope.stopping.aborted || [AwaitsReview, Halt, OutdatedRequest].some((kind) => error instanceof kind))
        throw error;
      const problem = problemOf(error);
      genAi.record({ route: question.routes[0], tookMs: clock.nowMs() - startedAtMs, errorType: problem.code });
      this.#tracerOf(stretch)?.modelAsked(stretch, asked(), problem);
      throw error;
    }
  }

  #tracerOf({ spanId }: Stretch): Tracer | undefined {
    return spanId === undefined ? undefined : this.#given.tracer;
  }

  #stretchOf(session: Session, run: RunState, previousAtMs: number): Stretch {
    const known = this.#stretches.get(session);
    if (known?.run === run) return known;
    const spanId = this.#given.tracer?.admit(run);
    const toolsAsked = new Map(run.calls.map(({ id, tool }) => [id, tool]));
    const stretch: Stretch = { session, run, spanId, previousAtMs, toolsAsked, tries: new Map() };
    this.#stretches.set(session, stretch);
    // A program's one try goes on across pauses and processes.
    for (const { id, tool, program, deadlineMs, input } of run.calls)
      if (program) this.#beginTry(stretch, id, tool, deadlineMs - DEFAULT_TIMEOUT_MS, input);
    this.traces.set(run.task.runId, { traceId: run.task.traceId, spanId });
    return stretch;
  }

  #count(stretch: Stretch, event: Observed): void {
    const metrics = this.#metrics;
    const agent = stretch.run.task.name;
    switch (event.type) {
      case 'run.started':
        return metrics.runsStarted.add(1, agent);
      case 'run.recovered':
        metrics.takeovers.add(1, agent);
        return this.#endOrphanedTries(stretch, event.atMs);
      case 'run.paused':
        return this.#endStep(stretch, event.atMs);
      case 'run.ended':
        return this.#endRun(stretch, event);
      case 'model.recalled':
        return void (stretch.isFromCache = true);
      case 'model.answered':
        for (const { id, name } of event.calls ?? []) stretch.toolsAsked.set(id, name);
        if (stretch.run.steps === 1 && this.#given.recall?.isOnFor(agent))
          metrics.memoryRecalls.add(1, agent, this.#given.recall.isInView(stretch.session.state) ? 'hit' : 'miss');
        metrics.modelRequests.add(1, event.model, stretch.isFromCache ? 'cached' : 'ok');
        stretch.isFromCache = false;
        return this.#spend(event.model, agent, event.usage);
      case 'model.consulted':
        metrics.modelRequests.add(1, event.model, 'ok');
        return this.#spend(event.model, agent, event.usage);
      case 'model.interrupted':
        return event.usage && this.#spend(stretch.model ?? OTHER, agent, event.usage);
      case 'model.failed':
        return metrics.modelRequests.add(1, event.model, event.error.code);
      case 'model.routed':
        stretch.model = event.model;
        return event.from === undefined ? undefined : metrics.modelFallbacks.add(1, event.from, event.reason);
      case 'step.proposed':
        return void stretch.toolsAsked.set(event.callId, event.tool ?? event.key);
      case 'tool.startedEarly':
        return this.#beginTry(stretch, event.callId, event.tool, event.atMs, event.input);
      case 'tool.started':
        this.#beginTry(stretch, event.callId, event.tool, event.earlyAtMs ?? event.atMs, event.input);
        return this.#timeCommit(stretch, event.atMs);
      case 'tool.finished':
        return this.#finishCall(stretch, event);
      case 'tool.failed':
        return this.#endTry(stretch, event.callId, 'retried', event.cause, event.atMs);
      case 'tool.doubted':
        metrics.unknownOutcomes.add(1, this.toolLabel(findCall(stretch.session.state, event.callId)?.tool ?? ''));
        return this.#endTry(stretch, event.callId, 'unknown', event.cause, event.atMs);
      case 'tool.rerouted':
        metrics.toolFallbacks.add(1, this.toolLabel(event.tool));
        return this.#endTry(stretch, event.callId, 'failed', event.cause, event.atMs);
      case 'tool.duplicated':
        return metrics.duplicates.add(1, this.toolLabel(event.tool));
      case 'wait.opened': {
        const outcome = event.wait.kind === 'escalation' ? 'failed' : 'parked';
        return this.#endTry(stretch, event.wait.callId ?? '', outcome, undefined, event.atMs);
      }
      case 'wait.closed':
        return this.#timeWait(stretch, event);
      case 'guardrail.judged':
        // A blocked call is counted when it ends as refused.
        if (event.verdict === 'block' && event.stage !== 'call') metrics.refusals.add(1, event.stage);
        return metrics.verdicts.add(1, event.guardrail, event.verdict);
      case 'context.compacted':
        return metrics.compactions.add(1, agent);
    }
  }

  #spend(model: string, agent: string, usage: Usage): void {
    const { inputTokens, outputTokens, cachedTokens, cost } = this.#metrics;
    inputTokens.add(usage.inputTokens, model, agent);
    outputTokens.add(usage.outputTokens, model, agent);
    cachedTokens.add(usage.cachedTokens, model, agent);
    if (usage.cost !== undefined) cost.add(usage.cost, model, agent);
  }

  #endStep(stretch: Stretch, atMs: number): void {
    if (stretch.stepStartedAtMs !== undefined)
      this.#metrics.stepTime.observeMs(atMs - stretch.stepStartedAtMs, stretch.run.task.name);
    stretch.stepStartedAtMs = undefined;
  }

  #endRun(stretch: Stretch, { ending, atMs }: EventOf<'run.ended'>): void {
    const { name, createdAtMs, traceId } = stretch.run.task;
    for (const callId of stretch.tries.keys()) this.#endTry(stretch, callId, 'interrupted', undefined, atMs);
    this.#endStep(stretch, atMs);
    this.#metrics.runsEnded.countTrace(traceId, name, ending.status);
    this.#metrics.runTime.observeMs(atMs - createdAtMs, name);
    this.#timeCommit(stretch, atMs);
    this.#tracerOf(stretch)?.runEnded(stretch, ending, atMs);
  }

  #beginTry(stretch: Stretch, callId: string, tool: string, startedAtMs: number, input: unknown): void {
    // An early read is a first try, though its call is not in the state yet.
    const attempt = findCall(stretch.session.state, callId)?.attempts ?? 1;
    const spanId = stretch.spanId && trySpanId(stretch.run.task.runId, callId, attempt);
    stretch.tries.set(callId, { callId, tool, startedAtMs, spanId, input });
  }

  /** The process that started them is gone, and other services' spans may name theirs as a parent. */
  #endOrphanedTries(stretch: Stretch, atMs: number): void {
    for (const { id, tool, phase, deadlineMs, input, program } of stretch.run.calls) {
      if (phase !== 'started' || program) continue;
      const startedAtMs = deadlineMs - (this.#given.tools.get(tool)?.timeoutMs ?? -Infinity);
      this.#beginTry(stretch, id, tool, Math.min(startedAtMs, atMs), input);
      this.#endTry(stretch, id, 'interrupted', undefined, atMs);
    }
  }

  #endTry(stretch: Stretch, callId: string, outcome: string, said: string | undefined, atMs: number): void {
    const ended = stretch.tries.get(callId);
    if (!ended) return;
    stretch.tries.delete(callId);
    if (outcome !== 'interrupted')
      this.#metrics.toolTime.observeMs(atMs - ended.startedAtMs, this.toolLabel(ended.tool));
    this.#record(stretch, ended, outcome, said, atMs);
  }

  #finishCall(stretch: Stretch, { callId, result: { outcome, content }, atMs }: EventOf<'tool.finished'>): void {
    const tool = stretch.toolsAsked.get(callId) ?? OTHER;
    stretch.toolsAsked.delete(callId);
    if (outcome === 'refused') this.#metrics.refusals.add(1, 'call');
    if (stretch.tries.has(callId)) this.#endTry(stretch, callId, outcome, content, atMs);
    else this.#record(stretch, { callId, tool, startedAtMs: atMs }, outcome, content, atMs);
  }

  #record(stretch: Stretch, ended: Try, outcome: string, said: string | undefined, atMs: number): void {
    const label = this.toolLabel(ended.tool);
    const program = programOfCall(ended.callId);
    if (program) ended.parentId = stretch.tries.get(program)?.spanId;
    this.#metrics.toolCalls.add(1, label, outcome);
    // A step's key, or the name in a call that never started, may hold anything. An agent's own tools are in no registry.
    if (stretch.run.task.kind === 'workflow' || !ended.spanId) ended.tool = label;
    this.#tracerOf(stretch)?.tryEnded(stretch, ended, outcome, said, atMs);
  }

  #timeCommit(stretch: Stretch, startMs: number): void {
    // Most take under a millisecond, which the clock cannot tell.
    const began = performance.now();
    const record = (error?: { code: string }): void => {
      const tookMs = performance.now() - began;
      if (!error) this.#metrics.commitTime.observeMs(tookMs);
      this.#tracerOf(stretch)?.under(stretch, {
        name: 'commit',
        startMs,
        endMs: startMs + tookMs,
        attributes: {},
        error,
      });
    };
    stretch.session.committed().then(
      () => record(),
      () => record({ code: 'commit_failed' }),
    );
  }

  /** The wait has left the state, and may have been opened by another process. So its row tells when that was. */
  #timeWait(stretch: Stretch, { runId, waitId, verdict, atMs }: EventOf<'wait.closed'>): void {
    const lookUp = async (): Promise<void> => {
      await stretch.session.committed();
      const wait = await openingOfWait(this.#given.database, waitId);
      if (!wait) return;
      this.#metrics.waitTime.observeMs(atMs - wait.startMs, wait.kind);
      if (runId !== stretch.run.task.runId) return;
      const attributes = { 'longrein.wait.id': waitId, 'longrein.wait.action': verdict.action };
      this.#tracerOf(stretch)?.under(stretch, {
        name: `wait ${wait.kind}`,
        startMs: wait.startMs,
        endMs: atMs,
        attributes,
      });
    };
    // The run itself reports a store that fails.
    const looking: Promise<unknown> = lookUp()
      .catch(() => {})
      .finally(() => this.#lookUps.delete(looking));
    this.#lookUps.add(looking);
  }
}
