// `harness.usage`.
import * as z from 'zod';
import { check } from '../../base/config/check.ts';
import * as field from '../../base/config/fields.ts';
import { objectSource } from '../../base/config/source.ts';
import type { User } from '../../base/identity.ts';
import { demand } from '../../kernel/api/demand.ts';
import { pointInTime } from '../../kernel/api/times.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import {
  DAY_MS,
  type Figures,
  type Grouping,
  readTotals,
  type Total,
  type TotalsFilter,
} from '../../kernel/stores/usage.ts';
import type { Books } from './books.ts';

export const USAGE_KEYS = ['tenant', 'user', 'agent', 'model', 'day', 'month'] as const;

export type UsageKey = (typeof USAGE_KEYS)[number];

export type UsageFilter = {
  by?: UsageKey | readonly UsageKey[];
  /** A date, a time with its zone, or an age such as `'30d'`. Every day of UTC that the period touches counts whole. */
  since?: Date | string;
  until?: Date | string;
  tenant?: string;
};

/** A key is absent where there is none, such as a workflow's agent or an erased user. */
export type UsageTotal = { [Key in UsageKey]?: string } & Omit<Figures, 'modelRuns'>;

const FIGURES = ['runs', 'modelRuns', 'inputTokens', 'outputTokens', 'cachedTokens', 'cost'] as const;

function add(total: Figures, more: Figures, sign = 1): void {
  for (const name of FIGURES) total[name] += sign * more[name];
}

/** Each user's totals, and what is left of the tenants' without them: that of users who were erased or have expired. */
async function totalsOfUsers({ database }: Host, groups: Grouping[], filter: TotalsFilter): Promise<Total[]> {
  if (filter.owner) return readTotals(database, groups, filter, true);
  // In this order, a run that ends between the two does not look like an erased user's.
  const whole = await readTotals(database, groups, filter);
  const ofUsers = await readTotals(database, groups, filter, true);
  const idOf = (total: Total): string => JSON.stringify(groups.map((name) => total[name]));
  const rest = new Map(whole.map((total) => [idOf(total), total]));
  for (const total of ofUsers) if (rest.has(idOf(total))) add(rest.get(idOf(total))!, total, -1);
  const isLeft = (total: Total): boolean => total.runs > 0 || total.modelRuns > 0 || total.inputTokens > 0;
  return [...ofUsers, ...rest.values().filter(isLeft)];
}

const distinct = (totals: Total[], key: 'tenant' | 'owner'): string[] => [
  ...new Set(totals.flatMap((total) => total[key] || [])),
];

export async function totalsBy(host: Host, books: Books, asked: readonly UsageKey[], filter: TotalsFilter) {
  // One id in two tenants is two users.
  const by = [...new Set<UsageKey>(asked.includes('user') ? [...asked, 'tenant'] : asked)];
  const groups = [...new Set(by.flatMap((key) => (key === 'user' ? [] : key === 'month' ? 'day' : key)))];
  await books.catchUp({ owner: filter.owner });
  const totals = await (by.includes('user')
    ? totalsOfUsers(host, groups, filter)
    : readTotals(host.database, groups, filter));
  const tenants = new Map<string | undefined, string | undefined>();
  for (const tenant of distinct(totals, 'tenant')) tenants.set(tenant, await books.tenantName(tenant));
  const users = await books.userIds(distinct(totals, 'owner'));

  const rows = new Map<string, { names: (string | undefined)[]; figures: Figures }>();
  for (const total of totals) {
    const day = total.day === undefined ? undefined : isoTime(total.day * DAY_MS).slice(0, 10);
    const named = {
      ...total,
      tenant: tenants.get(total.tenant),
      user: users.get(total.owner),
      day,
      month: day?.slice(0, 7),
    };
    const names = by.map((key) => named[key] || undefined);
    const row = rows.get(JSON.stringify(names));
    if (row) add(row.figures, total);
    else rows.set(JSON.stringify(names), { names, figures: total });
  }
  return [...rows]
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([, { names, figures }]): UsageTotal => ({
      ...Object.fromEntries(by.flatMap((key, at) => (names[at] === undefined ? [] : [[key, names[at]] as const]))),
      runs: by.includes('model') ? figures.modelRuns : figures.runs,
      inputTokens: figures.inputTokens,
      outputTokens: figures.outputTokens,
      cachedTokens: figures.cachedTokens,
      cost: Math.max(0, Number(figures.cost.toFixed(9))),
    }));
}

export async function usage(host: Host, books: Books, given: UsageFilter, viewer?: User): Promise<UsageTotal[]> {
  const { addresses, services } = host.runtime;
  const time = pointInTime(services.clock).optional();
  const schema = z.strictObject({
    by: field.listOf(z.enum(USAGE_KEYS)).optional(),
    since: time,
    until: time,
    tenant: field.name.optional(),
  });
  const { by = [], since, until, tenant } = check(schema, given, objectSource('filter'), 'invalid_filter');
  if (viewer)
    await demand(services, viewer, 'usage:read', {
      action: 'usage.read',
      object: 'usage',
      tenant: tenant ?? viewer.tenant,
    });
  return totalsBy(host, books, by, {
    tenant: viewer ? addresses.tenant(viewer.tenant) : addresses.scope({ tenant }).tenant,
    fromDay: since === undefined ? undefined : Math.floor(since / DAY_MS),
    beforeDay: until === undefined ? undefined : Math.ceil(until / DAY_MS),
  });
}
