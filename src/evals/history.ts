// What the latest runs did, without their content.
import { LRUCache } from 'lru-cache';
import { rehearsalOf } from '../features/evals.ts';
import type { Host } from '../features/feature.ts';
import type { StoredRun } from '../journal/store.ts';
import { readRecording } from './recording.ts';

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

const known = new WeakMap<Host, LRUCache<string, RunFacts[]>>();

/** Nothing for a rehearsal, which says nothing of production. */
async function factsOf(host: Host, row: StoredRun): Promise<RunFacts[]> {
  const { task, run, events, steps } = await readRecording(host, row);
  if (rehearsalOf(task)) return [];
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
        atMs,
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

/** Runs that have ended by themselves, oldest first. */
export async function readHistory(
  host: Host,
  { limit = USUAL_RUNS, sinceMs = 0, tenant }: { limit?: number; sinceMs?: number; tenant?: string },
): Promise<RunFacts[]> {
  const cache = known.get(host) ?? new LRUCache<string, RunFacts[]>({ max: USUAL_RUNS });
  known.set(host, cache);
  const rows = await host.journal.store.listRuns({ tenant, limit, statuses: ['completed', 'stopped', 'failed'] });
  const history: RunFacts[] = [];
  for (const row of rows.filter(({ createdAtMs }) => createdAtMs >= sinceMs).toReversed()) {
    const key = `${row.id}/${row.lastSeq}`;
    const facts = cache.get(key) ?? (await factsOf(host, row));
    cache.set(key, facts);
    history.push(...facts);
  }
  return history;
}
