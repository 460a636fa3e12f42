// One-time sign-in links. The code stands in the fragment, which reaches no log and no `Referer`.
import { randomBytes } from 'node:crypto';
import type { User } from '../../base/identity.ts';
import type { Deployment } from '../../kernel/deployment.ts';
import { HttpError } from '../../kernel/plugin/http-error.ts';
import type { ConsoleSettings } from './config.ts';

const LIFE_MS = 60 * 60_000;
const OPERATOR_ROLE = 'longrein:operator';
/** What the pages need. Tools' own permissions are not among them. */
const OPERATOR_PERMISSIONS = [
  'runs:*',
  'waits:*',
  'sessions:read',
  'sessions:hold',
  'effects:read',
  'tools:write',
  'prompts:*',
  'memory:*',
  'evals:*',
  'audit:*',
  'metrics:*',
  'usage:read',
];

/** For each code, when it expires. */
const unused = new WeakMap<Deployment, Map<string, number>>();

/** The role exists only in a process that has handed out a link. */
function grantOperator(deployment: Deployment): void {
  const roles = deployment.roles as Map<string, readonly string[]>;
  if (!roles.has(OPERATOR_ROLE)) roles.set(OPERATOR_ROLE, OPERATOR_PERMISSIONS);
}

export function makeLink(deployment: Deployment, url: string): string {
  grantOperator(deployment);
  const code = randomBytes(24).toString('base64url');
  unused.set(deployment, (unused.get(deployment) ?? new Map()).set(code, deployment.clock.nowMs() + LIFE_MS));
  return `${url.replace(/\/$/, '')}/#/sign-in/${code}`;
}

/** A reload signs nobody out. */
export function carryLinks(from: Deployment, to: Deployment & { console: ConsoleSettings }): void {
  const codes = unused.get(from);
  if (!codes || !to.console.takesLinks) return;
  unused.set(to, codes);
  grantOperator(to);
}

export function redeemLink(
  { deployment, console: settings }: { deployment: Deployment; console: ConsoleSettings },
  code: string,
): User {
  const expiresAtMs = unused.get(deployment)?.get(code) ?? 0;
  unused.get(deployment)?.delete(code);
  if (expiresAtMs <= deployment.clock.nowMs()) {
    const hint = '`longrein serve` prints a new one each time it starts.';
    throw new HttpError(401, 'invalid_link', 'This link has been used, or has expired.', hint);
  }
  const { id = 'operator', tenant, roles = [] } = settings.operator ?? {};
  return { id, tenant, roles: [OPERATOR_ROLE, ...roles] };
}
