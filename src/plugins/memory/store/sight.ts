import { isShared } from './memory.ts';
import type { Entry } from './shelf.ts';

export type Allows = (entry: Entry) => boolean;

/** What a reader may be given. */
export type Sight = {
  nowMs: number;
  /** The moment whose versions count. By default the latest do. */
  asOfMs?: number;
  /** `'all'` is for whoever manages the shared knowledge. */
  roles: readonly string[] | 'all';
  sinceMs?: number;
  untilMs?: number;
  tier?: string;
  field?: string;
  /** Whether memories that are bound to this session or agent, or to none, are all that count. */
  within?: { session?: string; agent?: string; memoryScope?: string };
};

/** The `session` to which the memories of a run with a `memoryScope` are bound. */
export const bindingOf = ({ memoryScope }: { memoryScope?: string }): string | undefined =>
  memoryScope && `scope/${memoryScope}`;

function isWithin({ tier, session, saidIn }: Entry['card']['scope'], within: NonNullable<Sight['within']>): boolean {
  if (session !== undefined) return session === within.session || session === bindingOf(within);
  return !within.memoryScope || isShared(tier) || saidIn === undefined || saidIn === within.session;
}

export function inSight(sight: Sight): Allows {
  const { nowMs, asOfMs, roles, sinceMs = -Infinity, untilMs = Infinity, tier, field, within } = sight;
  const mayRead = ({ card: { scope } }: Entry): boolean =>
    !scope.roles || roles === 'all' || scope.roles.some((role) => roles.includes(role));
  // What has been restricted since must not be readable by asking for an earlier moment.
  const mayStillRead = (entry: Entry): boolean => mayRead(entry.shelf.latest.get(entry.card.id)!);
  return (entry) => {
    const { card, supersededBy } = entry;
    const { scope } = card;
    const isCurrent =
      asOfMs === undefined
        ? !supersededBy
        : card.recordedAtMs <= asOfMs && asOfMs < (supersededBy?.card.recordedAtMs ?? Infinity) && mayStillRead(entry);
    return (
      isCurrent &&
      nowMs < card.expiresAtMs &&
      mayRead(entry) &&
      (tier === undefined || tier === scope.tier) &&
      (field === undefined || field === scope.field) &&
      (!within || isWithin(scope, within)) &&
      (scope.agent === undefined || !within || scope.agent === within.agent) &&
      card.atMs <= untilMs &&
      card.untilMs >= sinceMs
    );
  };
}
