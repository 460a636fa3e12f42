import type { User } from './identity.ts';
import { fitsWildcard } from './wildcard.ts';

/** Those that Longrein itself asks for, with what each lets a user do. */
export const PERMISSIONS = {
  'runs:read': "Read other users' runs, with their events and all results of tools",
  'runs:manage': "Cancel and resume other users' runs, set `limits` and raise `priority`",
  'runs:signal': "Send signals to other users' workflows",
  'waits:decide': "List and decide other users' waits",
  'sessions:read': "Read other users' conversations, files and memories",
  'sessions:hold': 'Take a conversation over, write in it and hand it back',
  'sessions:import': 'Import messages into a session over HTTP',
  'sessions:prompt': 'Set a `sessionPrompt` over HTTP, which input guardrails would not see',
  'effects:read': 'List the writes that were made',
  'effects:release': 'Free a `once` key',
  'events:emit': 'Emit an event',
  'tools:call': 'Call a tool directly that none of their agents has',
  'tools:write': 'Add and change tools in the console',
  'prompts:read': 'Read prompts and their history',
  'prompts:write': 'Publish, promote and roll back prompts',
  'memory:share': 'Add and change shared knowledge',
  'evals:read': 'Read evals, their cases and feedback',
  'evals:run': 'Run evals, replays and forks',
  'audit:read': 'Read the audit records',
  'audit:verify': 'Verify the record and make checkpoints',
  'usage:read': 'Read the totals of runs, tokens and cost',
  'metrics:read': 'Read the metrics, if they belong to no tenant',
  'users:export': "Export a user's data",
  'users:erase': 'Erase a user',
  'tokens:revoke': "Revoke other users' tokens",
};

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
