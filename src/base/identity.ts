import { LongreinError } from './errors.ts';
import { isRecord, toStorable } from './json.ts';
import { findExcess } from './size.ts';

/** Identity is the tenant and the id. */
export type User = {
  /** Unique within the tenant. */
  id: string;
  /** Names under the config's `roles`. */
  roles?: string[];
  /** The organisation that the user belongs to. */
  tenant?: string;
  /** Further facts, for `bind`, tools and hooks. */
  claims?: object;
};

/** Whom a task runs as when it names no user. */
export const LOCAL_USER: User = Object.freeze({ id: 'local' });

export const isLocal = (user: User): boolean => user.id === LOCAL_USER.id && user.tenant === undefined;

const LONGEST_USER = 100_000;

const isName = (value: unknown): value is string => typeof value === 'string' && value !== '';

function findFault(user: unknown): string | undefined {
  if (user === undefined) return '`user` is undefined';
  if (!isRecord(user)) return '`user` is not an object';
  if (!isName(user.id)) return '`user.id` is not a non-empty string';
  if (user.tenant !== undefined && !isName(user.tenant)) return '`user.tenant` is not a non-empty string';
  if (user.roles !== undefined && !(Array.isArray(user.roles) && user.roles.every(isName))) {
    return '`user.roles` is not a list of names';
  }
  if (user.claims !== undefined && !isRecord(user.claims)) return '`user.claims` is not an object';
  const excess = findExcess([user.id, user.tenant, user.roles, user.claims], LONGEST_USER);
  return excess && `\`user\` is ${excess}`;
}

/** A checked copy that holds the identity's own fields only. */
export function checkUser(user: unknown): User {
  const fault = findFault(user);
  if (fault) {
    const hint = "Pass the signed-in user as { id: 'u1', roles: ['customer'] }. To act as `local`, leave the key out.";
    throw new LongreinError('invalid_user', `${fault}.`, hint);
  }
  const { id, roles, tenant, claims } = user as User;
  return toStorable({ id, roles, tenant, claims }) as User;
}

/** `user: undefined` is refused, since it mostly means that a sign-in was skipped. */
export const userOf = (options: { user?: unknown }): User => ('user' in options ? checkUser(options.user) : LOCAL_USER);

/** Gives a user's fresh token for a service, or nothing if they have not connected it. It is never stored. */
export type Credentials = (asked: {
  user: User;
  name: string;
  tool: string;
}) => string | null | undefined | Promise<string | null | undefined>;

/** Gives a user's roles and claims as they are now. Nothing means that the user is gone, and has no roles. */
export type ResolveUser = (user: User) => Partial<User> | null | undefined | Promise<Partial<User> | null | undefined>;
