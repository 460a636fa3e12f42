import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User } from '../../base/identity.ts';
import { isGranted } from '../../base/permissions.ts';
import { type ListFilter, checkFilter } from '../../kernel/api/lists.ts';
import { recordingRefusal } from '../../kernel/api/refusals.ts';
import { checkName } from '../../kernel/api/tasks.ts';
import { pointInTime } from '../../kernel/api/times.ts';
import type { StoredEffect } from '../../kernel/journal/effects.ts';
import { openEffect } from '../../kernel/runtime/ledger/entries.ts';
import type { Runtime } from '../../kernel/runtime/runtime.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { isoTime } from '../../kernel/runtime/views.ts';

type Identity = Pick<User, 'id' | 'tenant'>;

/** One write. Erasure and retention leave no `args`, `user`, `runId` or approvers. */
export type EffectEntry = {
  id: string;
  /** The tool that was asked for, or the key of a workflow's step. */
  tool: string;
  /** Masked, as an approver sees them. */
  args?: unknown;
  outcome: 'running' | 'unknown' | 'succeeded' | 'failed';
  /** When its first try started. */
  at: string;
  user?: Identity;
  runId?: string;
  approvedBy: (Identity | 'operator')[];
  releasedAt?: string;
};

export type EffectFilter = ListFilter & {
  tool?: string;
  /** A `Date`, an ISO 8601 date or time with its zone, or an age such as `'24h'`. `until` is left out. */
  since?: Date | string;
  until?: Date | string;
};

export interface EffectsApi {
  /** Newest first. */
  list(filter?: EffectFilter): Promise<EffectEntry[]>;
  /**
   * Frees the entry's `once` key, on record. Under `harness.as(user)`, leave `by` out. A call that is running or waits
   * for a person cannot be released.
   */
  release(id: string, by?: { user: User } | { operator: true }): Promise<EffectEntry>;
}

export type EffectsMembers = { readonly effects: EffectsApi };

const releaser = z.strictObject({ user: z.unknown().optional(), operator: z.literal(true).optional() });

async function entryOf({ services }: Runtime, row: StoredEffect): Promise<EffectEntry> {
  const view = await openEffect(services.journal.keyring, row);
  return {
    id: row.id,
    tool: row.tool,
    outcome: row.outcome === 'skipped' ? 'failed' : row.outcome,
    at: isoTime(row.createdAtMs),
    ...(view && { args: view.args, user: view.user, runId: view.runId }),
    approvedBy: view?.approvedBy.filter((by) => by === 'operator' || typeof by === 'object') ?? [],
    ...(row.releasedAtMs !== null && { releasedAt: isoTime(row.releasedAtMs) }),
  };
}

function demand({ services }: Runtime, user: User | undefined, permission: string): void {
  if (!user || isGranted(services.roles, user, permission)) return;
  const hint = `Give one of the user's roles the permission "${permission}" under \`roles\`.`;
  throw new LongreinError('forbidden', `"${user.id}" may not do this.`, hint);
}

/** The user who releases, or nothing for the operator. */
function releaserOf(by: unknown, viewer: User | undefined): User | undefined {
  const given = check(releaser, by ?? {}, objectSource('options'), 'invalid_options');
  const named = 'user' in given ? checkUser(given.user) : undefined;
  if (viewer && (given.operator || (named && (named.id !== viewer.id || named.tenant !== viewer.tenant))))
    throw new LongreinError(
      'forbidden',
      `"${viewer.id}" may not act as anybody else.`,
      'Leave `user` and `operator` out.',
    );
  if (viewer ?? named ?? given.operator) return viewer ?? named;
  const hint = 'Pass `{ user }`, or `{ operator: true }` from trusted code.';
  throw new LongreinError('invalid_options', 'The release does not say who made it.', hint);
}

async function release(runtime: Runtime, id: string, user: User | undefined): Promise<EffectEntry> {
  const { services, addresses } = runtime;
  const { store } = services.journal;
  demand(runtime, user, 'effects:release');
  const find = async () =>
    (await store.listEffects({ id, tenant: user && addresses.tenant(user.tenant), limit: 1 }))[0];
  const row = await find();
  if (!row) {
    const hint = 'List them with `harness.effects.list()` or `longrein effects`.';
    throw new LongreinError('effect_not_found', `There is no effect ${id}.`, hint);
  }
  if (row.outcome === 'running' || row.waitId) {
    const hint = row.waitId
      ? `Decide ${row.waitId}: \`deny\` says that it did not happen, and frees the key.`
      : 'Let its run end, or cancel it.';
    throw new LongreinError('outcome_unknown', `It is not yet known whether ${row.tool} took effect.`, hint);
  }
  if (row.releasedAtMs !== null) return entryOf(runtime, row);
  // On record first, so that no crash leaves a key freed by nobody.
  const entry = { who: user ?? 'operator', action: 'effect.release', object: id, verdict: 'allowed' } as const;
  await recordAudit(services, entry, 'system');
  if (await store.releaseEffect(id)) return entryOf(runtime, (await find()) ?? row);
  const hint = 'Its tool has no `once`, its call failed, or `within` has passed. Nothing needs releasing.';
  throw new LongreinError('effect_not_held', `The effect ${id} holds no key.`, hint);
}

export function effectsApi(runtime: Runtime, viewer: User | undefined): EffectsApi {
  const { services, addresses } = runtime;
  const recorded = <T>(who: User | undefined, action: string, object: unknown, attempt: () => Promise<T>) =>
    recordingRefusal(services, who ?? 'operator', action, object, attempt);

  async function list(filter: EffectFilter): Promise<EffectEntry[]> {
    demand(runtime, viewer, 'effects:read');
    const page = checkFilter(runtime, filter, ['tool', 'since', 'until'], {
      tenant: viewer && addresses.tenant(viewer.tenant),
    });
    const time = pointInTime(services.clock).optional();
    const own = z.strictObject({ tool: field.name.optional(), since: time, until: time });
    const given = { tool: filter.tool, since: filter.since, until: filter.until };
    const { tool, since, until } = check(own, given, objectSource('filter'), 'invalid_filter');
    const rows = await services.journal.store.listEffects({ ...page, tool, sinceMs: since, untilMs: until });
    return Promise.all(rows.map((row) => entryOf(runtime, row)));
  }

  return {
    list: (filter = {}) => runtime.operate(() => recorded(viewer, 'effect.read', 'effects', () => list(filter))),
    release: (id, by) =>
      runtime.operate(async () => {
        const user = await recorded(viewer, 'effect.release', id, async () => releaserOf(by, viewer));
        return recorded(user, 'effect.release', id, () => release(runtime, checkName(id, 'id'), user));
      }),
  };
}
