// A prompt's versions, and which sessions get which. Pure.
import { hash } from 'node:crypto';
import { LongreinError } from '../../base/errors.ts';

export type PromptVersion = { version: number; textId: string; origin: 'config' | 'api'; createdAt: string };

/** The release as a change left it. `by` is a user's id, and is absent for a file, the harness and the command line. */
export type PromptChange = Pick<Release, 'stable' | 'canary'> & {
  action: 'file' | 'publish' | 'promote' | 'rollback';
  at: string;
  by?: string;
};

export type Release = {
  /** Oldest first, numbered from 1. */
  versions: PromptVersion[];
  stable: number;
  canary?: { version: number; share: number };
  /** The versions that were stable before, to go back to. */
  earlier: number[];
  /** Oldest first. */
  changes?: PromptChange[];
  /** What the config's file said when it was last read. Only a change of it counts, so a rollback holds. */
  fileDigest?: string;
  /** It is a tenant's, and its first version stands for the shared prompt. */
  inherits?: true;
};

export const DEFAULT_CANARY_SHARE = 0.05;

export const CANARY = "true, false or a share of the sessions, such as '5%' or 0.05";

/** A share from 0 to 1. `true` is the default one, and `false` is 1: everyone. */
export function readShare(value: unknown): number | undefined {
  if (typeof value === 'boolean') return value ? DEFAULT_CANARY_SHARE : 1;
  const [, number, percent] = /^(\d*\.?\d+) ?(%)?$/.exec(String(value)) ?? [];
  const share = Number(number) / (percent ? 100 : 1);
  return share <= 1 ? share : undefined;
}

function makeStable(release: Release, version: number): Release {
  const earlier = version === release.stable ? release.earlier : [...release.earlier, release.stable];
  return { ...release, stable: version, canary: undefined, earlier };
}

/** A text that the prompt has had before keeps its number. A first version has nothing to be tried beside. */
export function publish(release: Release | undefined, text: Omit<PromptVersion, 'version'>, share: number): Release {
  if (!release) return { versions: [{ version: 1, ...text }], stable: 1, earlier: [] };
  const known = release.versions.find((each) => each.textId === text.textId);
  const version = known?.version ?? release.versions.length + 1;
  const next = known ? release : { ...release, versions: [...release.versions, { version, ...text }] };
  return share === 1 || version === next.stable ? makeStable(next, version) : { ...next, canary: { version, share } };
}

export function promote(name: string, release: Release): Release {
  if (release.canary) return makeStable(release, release.canary.version);
  throw new LongreinError('no_canary', `The prompt "${name}" has no canary.`, 'Publish a version as a canary first.');
}

export function requireVersion(name: string, { versions }: Release, version: number): PromptVersion {
  const found = versions.find((each) => each.version === version);
  if (found) return found;
  const hint = `It has the versions 1 to ${versions.length}.`;
  throw new LongreinError('prompt_not_found', `The prompt "${name}" has no version ${version}.`, hint);
}

/** Withdraws the canary or, if there is none, goes back one stable version. */
export function rollBack(name: string, release: Release, to: number | undefined): Release {
  if (to !== undefined) return makeStable(release, requireVersion(name, release, to).version);
  if (release.canary) return { ...release, canary: undefined };
  const stable = release.earlier.at(-1);
  if (stable !== undefined) return { ...release, stable, earlier: release.earlier.slice(0, -1) };
  const problem = `The prompt "${name}" has no earlier version to go back to.`;
  throw new LongreinError('no_earlier_version', problem, 'Name a version, or publish a new one.');
}

/** The same in every process. A session that has the canary keeps it when the share is raised. */
export function versionFor(name: string, { stable, canary }: Release, sessionId: string): number {
  if (!canary) return stable;
  const draw = hash('sha256', `${name}/${canary.version}/${sessionId}`, 'buffer').readUInt32BE() / 2 ** 32;
  return draw < canary.share ? canary.version : stable;
}
