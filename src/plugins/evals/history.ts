// What the latest runs did, without their content.
import { LRUCache } from 'lru-cache';
import { codeOf } from '../../base/errors.ts';
import type { StoredRun } from '../../kernel/journal/store.ts';
import { dryRunOf } from './dry-run-task.ts';
import type { EvalsHost } from './host.ts';
import type { RecordedEvent } from './recorded.ts';
import { type FoldedRun, foldRun, runBoundaries } from './recording.ts';

export type CallFacts = { tool: string; isRead: boolean; key: string; atMs: number; tookMs: number; ok: boolean };

export type RunFacts = {
  id: string;
  session: string;
  owner: string;
  agent?: string;
  status: string;
  steps: number;
  activeMs: number;
  inputTokens: number;
  outputTokens: number;
  cost?: number;
  errors: number;
  models: string[];
  prompts: Record<string, number>;
  calls: CallFacts[];
};

export const USUAL_RUNS = 5000;

const known = new WeakMap<EvalsHost, LRUCache<string, RunFacts[]>>();

/** Nothing for a dry run, which says nothing of production. */
function factsOf(row: StoredRun, { task, run, events, steps }: FoldedRun): RunFacts[] {
  if (dryRunOf(task)) return [];
  const started = new Map<string, CallFacts>();
  const calls: CallFacts[] = [];
  const prompts: Record<string, number> = {};
  for (const event of events) {
    const { atMs } = event;
    if (event.type === 'prompts.chosen') Object.assign(prompts, event.versions);
    else if (event.type === 'wait.opened') started.delete(event.wait.callId ?? '');
    else if (event.type === 'tool.started') {
      const call = {
        tool: event.tool,
        isRead: event.effect === 'read',
        key: event.fingerprint,
        atMs: event.earlyAtMs ?? atMs,
        tookMs: 0,
        ok: false,
      };
      started.set(event.callId, call);
      calls.push(call);
    } else if (event.type === 'tool.finished') {
      const call = started.get(event.callId);
      if (call) Object.assign(call, { tookMs: atMs - call.atMs, ok: event.result.outcome === 'ok' });
    }
  }
  const { id, session, owner, status } = row;
  const { inputTokens, outputTokens, cost } = run.usage;
  const models = [...new Set(steps.map(({ answer }) => answer.model))];
  const agent = task.kind === 'agent' ? task.name : undefined;
  const { activeMs, errors } = run;
  return [
    {
      id,
      session,
      owner,
      agent,
      status,
      steps: run.steps,
      activeMs,
      inputTokens,
      outputTokens,
      cost,
      errors,
      models,
      prompts,
      calls,
    },
  ];
}

/** One pass over a session for all of these runs, since each needs the state that came before it. */
async function readFacts(
  { journal, runtime }: EvalsHost,
  sessionId: string,
  rows: StoredRun[],
): Promise<Map<string, RunFacts[]>> {
  const [wanted, found] = [new Map(rows.map((row) => [row.id, row])), new Map<string, RunFacts[]>()];
  const { folder } = runtime.services;
  const state = folder.initial();
  let [runId, events]: [string, RecordedEvent[]] = ['', []];
  const isBoundary = runBoundaries();
  function finishRun(): void {
    const [row, folded] = [wanted.get(runId), foldRun(folder, state, runId, events)];
    if (row && folded) found.set(runId, factsOf(row, folded));
    wanted.delete(runId);
  }
  function take(event: RecordedEvent): boolean {
    if (isBoundary(event) && event.type === 'run.started') {
      finishRun();
      [runId, events] = [event.runId, []];
    }
    events.push(event);
    return wanted.size > 0;
  }
  const session = await journal.store.readSession(sessionId);
  try {
    if (session) await journal.read<RecordedEvent>(session, 0, (batch) => batch.every(take));
  } catch (error) {
    // The audit reports the damage. The figures of all other sessions still hold.
    if (codeOf(error) === 'store_corrupt') return found;
    throw error;
  }
  finishRun();
  return found;
}

/** Runs that have ended by themselves, oldest first. */
export async function readHistory(
  host: EvalsHost,
  { limit = USUAL_RUNS, sinceMs = 0, tenant }: { limit?: number; sinceMs?: number; tenant?: string },
): Promise<RunFacts[]> {
  const cache = known.get(host) ?? new LRUCache<string, RunFacts[]>({ max: USUAL_RUNS });
  known.set(host, cache);
  const rows = await host.journal.store.listRuns({ tenant, limit, statuses: ['completed', 'stopped', 'failed'] });
  const recent = rows.filter(({ createdAtMs }) => createdAtMs >= sinceMs).toReversed();
  const keyOf = ({ id, lastSeq }: StoredRun): string => `${id}/${lastSeq}`;
  const facts = new Map(recent.map((row) => [row.id, cache.get(keyOf(row))]));
  const unread = recent.filter(({ id }) => !facts.get(id));
  for (const [session, own] of Map.groupBy(unread, (row) => row.session))
    for (const [id, found] of await readFacts(host, session, own)) facts.set(id, found);
  for (const row of unread) cache.set(keyOf(row), facts.get(row.id) ?? []);
  return recent.flatMap(({ id }) => facts.get(id) ?? []);
}
