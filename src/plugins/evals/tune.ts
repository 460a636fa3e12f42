// Proposals from history. Limits and timeouts are only ever lowered, and no other security setting is touched.
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import type { Tool } from '../../tools/tool.ts';
import { readHistory, type RunFacts, USUAL_RUNS } from './history.ts';
import type { EvalsHost } from './host.ts';
import { quantile, sum } from './statistics.ts';

export type Proposal = {
  kind: 'steps' | 'timeout' | 'cache' | 'model';
  /** An agent or a tool. */
  target: string;
  current?: number | string;
  proposed: number | string;
  evidence: string;
  wouldHaveChanged: string;
};

/** `patch` names tools by their names. */
export type Tuning = {
  runs: number;
  proposals: Proposal[];
  patch: { agents: Record<string, object>; tools: Record<string, object> };
};

const LEAST_SAMPLES = 30;
const CACHE_MS = 60_000;

function* stepLimit({ deployment }: EvalsHost, agent: string, runs: RunFacts[]): Generator<Proposal> {
  const steps = runs.filter((run) => run.status === 'completed').map((run) => run.steps);
  const current = deployment.agents.get(agent)?.limits.steps;
  // Most turns of a conversation take one step, so "usual" must cover nearly all of them and not the middle one.
  const usual = quantile(steps, 0.99);
  const proposed = Math.ceil(1.5 * usual + 3);
  if (steps.length < LEAST_SAMPLES || proposed >= (current ?? Infinity)) return;
  const stopped = (some: number[]): number => some.filter((count) => count > proposed).length;
  yield {
    kind: 'steps',
    target: agent,
    current,
    proposed,
    evidence: `99% of ${steps.length} completed runs took at most ${usual} steps.`,
    wouldHaveChanged: `${stopped(runs.map((run) => run.steps))} runs would have stopped earlier, ${stopped(steps)} of them completed ones.`,
  };
}

function* cheaperModel({ deployment, cheapRoutes }: EvalsHost, agent: string, runs: RunFacts[]): Generator<Proposal> {
  const [own] = deployment.agents.get(agent)?.routes ?? [];
  const [cheap] = cheapRoutes ?? [];
  const simple = runs.filter((run) => run.status === 'completed' && run.steps === 1 && run.models[0] === own?.name);
  if (!own || !cheap || own === cheap || runs.length < LEAST_SAMPLES || simple.length < 0.9 * runs.length) return;
  const spent = sum(simple.map((run) => run.cost ?? 0));
  yield {
    kind: 'model',
    target: agent,
    current: own.name,
    proposed: cheap.name,
    evidence: `${simple.length} of ${runs.length} runs were one answer with no call. History does not show quality: run an eval first.`,
    wouldHaveChanged: `Those runs, which cost $${spent.toFixed(2)}, would have gone to the cheap tier.`,
  };
}

/** For reads only: a write that times out becomes an unknown outcome, which a person must settle. */
function* timeout(tool: Tool, runs: RunFacts[]): Generator<Proposal> {
  const times = runs.flatMap((run) =>
    run.calls.filter((call) => call.tool === tool.name && call.ok).map((call) => call.tookMs),
  );
  const p99 = quantile(times, 0.99);
  const seconds = Math.max(2, Math.ceil((3 * p99) / 1000));
  if (times.length < LEAST_SAMPLES || seconds * 1000 >= tool.timeoutMs) return;
  yield {
    kind: 'timeout',
    target: tool.name,
    current: `${tool.timeoutMs / 1000}s`,
    proposed: `${seconds}s`,
    evidence: `99% of ${times.length} good calls took at most ${Math.round(p99)} ms.`,
    wouldHaveChanged: `${times.filter((ms) => ms > seconds * 1000).length} of them would have timed out.`,
  };
}

function* cache(tool: Tool, runs: RunFacts[]): Generator<Proposal> {
  let [calls, hits] = [0, 0];
  for (const ofUser of Map.groupBy(runs, (run) => run.owner).values()) {
    const readAtMs = new Map<string, number>();
    for (const call of ofUser.flatMap((run) => run.calls).toSorted((a, b) => a.atMs - b.atMs)) {
      if (!call.isRead) readAtMs.clear();
      if (call.tool !== tool.name || !call.ok) continue;
      calls++;
      if (call.atMs - (readAtMs.get(call.key) ?? -Infinity) < CACHE_MS) hits++;
      else readAtMs.set(call.key, call.atMs);
    }
  }
  if (tool.traffic?.hasCache || calls < LEAST_SAMPLES || hits < 0.2 * calls) return;
  yield {
    kind: 'cache',
    target: tool.name,
    proposed: '1m',
    evidence: `${hits} of ${calls} calls repeated the same user's call within a minute, with no write of theirs between.`,
    wouldHaveChanged: `${hits} calls would have been spared, and their results up to a minute old.`,
  };
}

export async function tune(host: EvalsHost, most = USUAL_RUNS): Promise<Tuning> {
  const runs = await readHistory(host, { limit: check(field.count, most, objectSource('runs'), 'invalid_filter') });
  const proposals: Proposal[] = [];
  for (const agent of host.deployment.agents.keys()) {
    const own = runs.filter((run) => run.agent === agent);
    proposals.push(...stepLimit(host, agent, own), ...cheaperModel(host, agent, own));
  }
  for (const tool of host.deployment.tools.all.filter(({ effect }) => effect === 'read'))
    proposals.push(...timeout(tool, runs), ...cache(tool, runs));

  const patch: Tuning['patch'] = { agents: {}, tools: {} };
  for (const { kind, target, proposed } of proposals) {
    const section = kind === 'steps' || kind === 'model' ? patch.agents : patch.tools;
    section[target] = {
      ...section[target],
      ...(kind === 'steps' ? { limits: { steps: proposed } } : { [kind]: proposed }),
    };
  }
  return { runs: runs.length, proposals, patch };
}
