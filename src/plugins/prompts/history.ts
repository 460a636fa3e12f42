// Who changed a prompt's release, and when. Pure.
import { LongreinError } from '../../base/errors.ts';
import type { PromptChange, Release } from './release.ts';

/** The versions that a person had before them. */
export type Seen = { stable: number; canary?: number };

export function withChange(release: Release, change: Omit<PromptChange, 'stable' | 'canary'>): Release {
  const { stable, canary, changes = [] } = release;
  return { ...release, changes: [...changes, { ...change, stable, canary }] };
}

/** Oldest first. Of a version from before changes were kept, only its making is known. */
export function historyOf({ versions, changes = [], inherits }: Release): PromptChange[] {
  const older = versions.filter(({ createdAt }) => !changes[0] || createdAt < changes[0].at);
  const isKept = (version: number) => version === (changes[0]?.canary?.version ?? changes[0]?.stable);
  const made = older
    .filter(({ version }) => !isKept(version) && !(inherits && version === 1))
    .map(({ version, origin, createdAt }): PromptChange => {
      return { action: origin === 'config' ? 'file' : 'publish', at: createdAt, stable: version };
    });
  return [...made, ...changes];
}

/** When this trial of the canary began. A new share goes on with it, and a withdrawal ends it. */
export const trialStart = (history: readonly PromptChange[], canary: number): string | undefined =>
  history[history.findLastIndex((change) => change.canary?.version !== canary) + 1]?.at;

export function requireSeen(name: string, release: Release | undefined, seen: Seen | undefined): void {
  if (!seen || (release?.stable === seen.stable && release.canary?.version === seen.canary)) return;
  const problem = `The prompt "${name}" has changed since you looked, so nothing was done.`;
  throw new LongreinError('prompt_changed', problem, 'Look at its present versions, and decide again.');
}
