// A tenant's own versions of a prompt. They are a release of their own, which stands before the shared one.
import type { User } from '../../base/identity.ts';
import type { Addresses } from '../../kernel/runtime/addresses.ts';
import type { Release } from './release.ts';

/** In a tenant's release of a shared prompt, this version stands for the shared one, whatever that says by now. */
export const INHERITED = 1;

/** Follows a prompt's name in the store. No name has an @. */
export const suffixOf = (addresses: Addresses, user: User | undefined): string =>
  user?.tenant === undefined ? '' : `@${addresses.tenant(user.tenant)}`;

/** Follows a prompt's name in `prompts.chosen`, so that a tenant's version is not taken for the shared one of its number. */
export const OF_TENANT = '@tenant';

export function inheriting(shared: Release): Release {
  const stable = shared.versions.find(({ version }) => version === shared.stable)!;
  // No text has this id, so publishing the shared text makes a version that stays as it is.
  return { versions: [{ ...stable, textId: '', version: INHERITED }], stable: INHERITED, earlier: [], inherits: true };
}
