// A prompt's canary beside its stable version.
import { codeOf, LongreinError, messageOf } from '../../base/errors.ts';
import { trialStart } from '../prompts/history.ts';
import { INHERITED, OF_TENANT } from '../prompts/tenants.ts';
import { scoresSince } from './feedback.ts';
import { readHistory, type RunFacts } from './history.ts';
import type { EvalsHost } from './host.ts';
import { type Count, evidenceOfWorse, mean, quantile } from './statistics.ts';

const SIGNS = ['failures', 'toolErrors', 'badFeedback'] as const;
type Sign = (typeof SIGNS)[number];

/** The counts are of sessions, since a session keeps its arm and its runs are alike. */
export type Arm = Record<Sign, Count> & {
  version: number;
  runs: number;
  latencyMs: { p50: number; p95: number };
  meanCost?: number;
  meanScore?: number;
};

export type Comparison = { prompt: string; stable: Arm; canary: Arm; worseOn: Sign[] };

/** Three signs, each with a false alarm in about 1 of 100 canaries at most. */
const CLEAR_EVIDENCE = 100;

export const findWorse = (canary: Record<Sign, Count>, stable: Record<Sign, Count>): Sign[] =>
  SIGNS.filter((sign) => evidenceOfWorse(canary[sign], stable[sign]) >= CLEAR_EVIDENCE);

function armOf(version: number, runs: RunFacts[], scores: Map<string, number>): Arm {
  const sessionsOf = (some: RunFacts[]): number => new Set(some.map((run) => run.session)).size;
  const count = (among: RunFacts[], isBad: (run: RunFacts) => boolean): Count => ({
    bad: sessionsOf(among.filter(isBad)),
    of: sessionsOf(among),
  });
  const rated = runs.filter((run) => scores.has(run.id));
  const times = runs.map((run) => run.activeMs);
  return {
    version,
    runs: runs.length,
    failures: count(runs, (run) => run.status !== 'completed'),
    toolErrors: count(runs, (run) => run.errors > 0),
    badFeedback: count(rated, (run) => scores.get(run.id)! < 0.5),
    latencyMs: { p50: quantile(times, 0.5), p95: quantile(times, 0.95) },
    meanCost: mean(runs.flatMap((run) => run.cost ?? [])),
    meanScore: mean(rated.map((run) => scores.get(run.id)!)),
  };
}

export async function compareArms(host: EvalsHost, prompt: string, tenant?: string): Promise<Comparison> {
  const own = tenant === undefined ? undefined : await host.promptsOf(host, tenant).get(prompt);
  const release = own?.canary ? own : await host.promptsOf(host).get(prompt);
  const versionIn = ({ prompts }: { prompts: Record<string, number | undefined> }): number | undefined =>
    release !== own ? prompts[prompt] : (prompts[prompt + OF_TENANT] ?? (prompt in prompts ? INHERITED : undefined));
  const version = release.versions.find((each) => each.version === release.canary?.version);
  if (!version)
    throw new LongreinError('no_canary', `The prompt "${prompt}" has no canary.`, 'Publish one with `canary`.');
  // Both arms over the same time, so that an outage before the canary counts against neither.
  const history = await host.promptsOf(host, release === own ? tenant : undefined).history(prompt);
  const sinceMs = Date.parse(trialStart(history, version.version) ?? version.createdAt);
  const [runs, scores] = [await readHistory(host, { sinceMs, tenant }), await scoresSince(host, sinceMs)];
  const arm = (number: number): Arm =>
    armOf(
      number,
      runs.filter((run) => versionIn(run) === number),
      scores,
    );
  const [stable, canary] = [arm(release.stable), arm(version.version)];
  return { prompt, stable, canary, worseOn: findWorse(canary, stable) };
}

async function rollBackFor(host: EvalsHost, tenant?: string): Promise<void> {
  const prompts = host.promptsOf(host, tenant);
  const { log } = host.runtime.services;
  for (const { name } of (await prompts.list()).filter((prompt) => prompt.canary)) {
    const { worseOn, canary, stable } = await compareArms(host, name, tenant);
    if (worseOn.length === 0) continue;
    try {
      await prompts.rollback(name, { seen: { stable: stable.version, canary: canary.version } });
    } catch (error) {
      // A person or another worker came first.
      if (codeOf(error) === 'prompt_changed') continue;
      throw error;
    }
    const figures = worseOn.map(
      (sign) =>
        `${sign} in ${canary[sign].bad} of ${canary[sign].of} sessions, against ${stable[sign].bad} of ${stable[sign].of}`,
    );
    const message = `Version ${canary.version} of ${tenant ? "a tenant's" : 'the'} prompt "${name}" was withdrawn: ${figures.join('; ')}.`;
    log({ level: 'error', code: 'canary_rolled_back', alert: true, message });
  }
}

export async function rollBackWorse(host: EvalsHost): Promise<void> {
  const { log } = host.runtime.services;
  try {
    for (const tenant of [undefined, ...(await host.promptTenantsOf(host))]) await rollBackFor(host, tenant);
  } catch (error) {
    if (codeOf(error) !== 'harness_closed')
      log({ level: 'warn', code: 'canary_unchecked', message: messageOf(error), error });
  }
}
