// `harness.prompts`.
import { LongreinError } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import { suggest } from '../../base/spelling.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { type ChangeKind, NAME_HINT, recordChange } from './compose.ts';
import { checkPromptText } from './file.ts';
import { historyOf, requireSeen, type Seen, withChange } from './history.ts';
import { GLOBAL, isPromptName, type PromptLibrary } from './library.ts';
import {
  CANARY,
  promote,
  type PromptChange,
  publish,
  readShare,
  type Release,
  requireVersion,
  rollBack,
} from './release.ts';
import { INHERITED, inheriting, suffixOf } from './tenants.ts';

export type PromptInfo = {
  name: string;
  /** The version that sessions get, but for those that get the canary. */
  stable: number;
  /** The versions are a tenant's, and the first stands for the shared prompt. */
  inherits?: true;
  canary?: { version: number; share: number };
  /** Oldest first. */
  versions: { version: number; origin: 'config' | 'api'; createdAt: string }[];
};

/** With `seen`, a change is refused with `prompt_changed` unless these are still the stable version and the canary. */
type AsSeen = { seen?: Seen };

/**
 * Under `harness.as(user)`, reading needs `prompts:read` and changing needs `prompts:write`. A tenant's member reads
 * and changes that tenant's own versions, of which the first stands for the shared prompt.
 */
export interface PromptsApi {
  list(): Promise<PromptInfo[]>;
  /** The stable version's text, unless another is named. */
  get(name: string, options?: { version?: number }): Promise<PromptInfo & { version: number; text: string }>;
  /**
   * Every change, oldest first. `publish`, `promote` and `rollback` take `seen: { stable, canary }`, and throw
   * `prompt_changed` if other versions are in use by then.
   */
  history(name: string): Promise<PromptChange[]>;
  /** Gives the text to all sessions or, with `canary`, to a share of them: 5% for `true`. */
  publish(
    name: string,
    text: string,
    options?: AsSeen & { canary?: boolean | number | `${number}%` },
  ): Promise<PromptInfo>;
  /** Gives the canary to all sessions. */
  promote(name: string, options?: AsSeen): Promise<PromptInfo>;
  /** Withdraws the canary or, if there is none, goes back to the stable version before. */
  rollback(name: string, options?: AsSeen & { to?: number }): Promise<PromptInfo>;
}

const infoOf = (name: string, { stable, canary, versions, inherits }: Release): PromptInfo => ({
  name,
  stable,
  ...(inherits && { inherits }),
  ...(canary && { canary: { ...canary } }),
  versions: versions.map(({ version, origin, createdAt }) => ({ version, origin, createdAt })),
});

function checkPromptName(name: string): void {
  if (typeof name !== 'string' || !isPromptName(name))
    throw new LongreinError('invalid_prompt', `"${String(name).slice(0, 100)}" cannot be a prompt's name.`, NAME_HINT);
  if (name.toLowerCase() === GLOBAL)
    throw new LongreinError('forbidden', 'The global prompt is not open to the API.', "Edit it in the config's files.");
}

export function promptsApi(
  host: Host,
  library: () => PromptLibrary,
  viewer: User | undefined,
  suffix = suffixOf(host.runtime.addresses, viewer),
): PromptsApi {
  const needing = <T>(permission: string, operation: () => Promise<T>): Promise<T> =>
    host.runtime.operate(async () => {
      if (!viewer || isGranted(host.deployment.roles, viewer, permission)) return operation();
      const hint = `Give one of their roles the permission "${permission}".`;
      throw new LongreinError('forbidden', `The user "${viewer.id}" may not do this with prompts.`, hint);
    });

  function fresh(name: string, of = ''): Promise<Release | undefined> {
    checkPromptName(name);
    library().expire(name + of);
    return library().release(name, of);
  }

  async function current(name: string): Promise<Release | undefined> {
    const shared = await fresh(name);
    return suffix ? ((await fresh(name, suffix)) ?? (shared && inheriting(shared))) : shared;
  }

  async function textOf(name: string, release: Release, version: number): Promise<string> {
    const shared = release.inherits && version === INHERITED && (await fresh(name));
    return shared
      ? textOf(name, shared, shared.stable)
      : library().store.text(requireVersion(name, release, version).textId);
  }

  async function existing(name: string): Promise<Release> {
    const release = await current(name);
    if (release) return release;
    throw new LongreinError(
      'prompt_not_found',
      `There is no prompt "${name}".`,
      suggest(name, await library().names(suffix)),
    );
  }

  async function change(
    name: string,
    edit: (release: Release | undefined) => Release | undefined,
    seen: Seen | undefined,
    kind: ChangeKind = 'change',
  ): Promise<PromptInfo> {
    const first = suffix ? await current(name) : undefined;
    const at = new Date(host.runtime.services.clock.nowMs()).toISOString();
    const changed = await library().store.change(name + suffix, (stored = first) => {
      requireSeen(name, stored, seen);
      const next = edit(stored);
      return next && withChange(next, { action: kind === 'change' ? 'publish' : kind, at, by: viewer?.id });
    });
    const release = changed ?? (await existing(name));
    library().expire(name + suffix);
    await recordChange(host, viewer ?? 'operator', name, release, kind);
    return infoOf(name, release);
  }

  // Each change reads the prompt's file first, or a later first look at it would undo the change.
  const changeExisting = (
    kind: ChangeKind,
    name: string,
    seen: Seen | undefined,
    edit: (release: Release) => Release,
  ): Promise<PromptInfo> =>
    needing(
      'prompts:write',
      async () => (await existing(name), change(name, (release) => release && edit(release), seen, kind)),
    );

  return {
    list: () =>
      needing('prompts:read', async () => {
        const names = await library().names(suffix);
        const releases = await Promise.all(names.map(current));
        return names.flatMap((name, index) => (releases[index] ? [infoOf(name, releases[index])] : []));
      }),
    get: (name, options = {}) =>
      needing('prompts:read', async () => {
        const release = await existing(name);
        const { version = release.stable } = options;
        return { ...infoOf(name, release), version, text: await textOf(name, release, version) };
      }),
    history: (name) => needing('prompts:read', async () => historyOf(await existing(name))),
    publish: (name, text, { canary = false, seen } = {}) =>
      needing('prompts:write', async () => {
        await current(name);
        const share = readShare(canary);
        if (share === undefined)
          throw new LongreinError('invalid_prompt', '`canary` is wrong.', `It must be ${CANARY}.`);
        const version = await library().newVersion(checkPromptText(`The text for "${name}"`, text), 'api');
        return change(name, (release) => publish(release, version, share), seen);
      }),
    promote: (name, { seen } = {}) => changeExisting('promote', name, seen, (release) => promote(name, release)),
    rollback: (name, { to, seen } = {}) =>
      changeExisting('rollback', name, seen, (release) => rollBack(name, release, to)),
  };
}
