import type { User } from './identity.ts';
import { fitsWildcard } from './wildcard.ts';

/** Each role's permissions, in which `*` is a wildcard. */
export type Roles = ReadonlyMap<string, readonly string[]>;

/** Nothing is allowed unless one of the user's roles grants it. */
export function isGranted(roles: Roles, user: User, permission: string): boolean {
  return (user.roles ?? []).some((role) => roles.get(role)?.some((grant) => fitsWildcard(grant, permission)));
}

/** The first of the target's permissions that the user lacks. */
export const missingPermission = (
  roles: Roles,
  user: User,
  { permissions = [] }: { permissions?: readonly string[] },
): string | undefined => permissions.find((permission) => !isGranted(roles, user, permission));
