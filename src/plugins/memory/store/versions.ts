// What a draft makes of a shelf: a new memory, a new version of one, or nothing.
import { digestValue } from '../../../base/json.ts';
import type { Draft, StoredMemory } from './memory.ts';
import { entityKey } from './shelf.ts';

const LAST_DATE_MS = 8.64e15;

const gistOf = (text: string): string => entityKey(text).replace(/[.!。！]$/, '');

/** What two drafts must share to be the same memory. An event that is told again on another day is another. */
export function identityOf({ tier, field, text, session, agent, roles, relations }: Draft, at: string): string {
  if (field) return digestValue([tier, session, entityKey(field)]);
  return digestValue([tier, session, agent, roles, relations, gistOf(text), tier === 'event' && at.slice(0, 10)]);
}

const contentOf = ({ tier, field, text, roles, relations, until, session, source }: Draft): string =>
  digestValue([tier, field, text, roles, relations, until, session, source.page]);

/** Whether `earlier` may stand for the draft. Saying a thing again renews it once half its lifetime has passed. */
function covers(earlier: StoredMemory, draft: Draft, nowMs: number): boolean {
  const leftMs = earlier.expiresAt ? Date.parse(earlier.expiresAt) - nowMs : Infinity;
  const isMerged = draft.id === undefined && draft.field === undefined;
  const isSame = isMerged
    ? earlier.until === draft.until && gistOf(earlier.text) === gistOf(draft.text)
    : contentOf(earlier) === contentOf(draft) && (draft.at ?? earlier.at) === earlier.at;
  return isSame && (earlier.verified || !draft.verified) === true && leftMs >= (draft.lifetimeMs ?? Infinity) / 2;
}

/** Returns `earlier` if it stays. No model can replace a verified fact, and no turn what was said after it. */
export function nextVersion(id: string, draft: Draft, earlier: StoredMemory | undefined, nowMs: number): StoredMemory {
  const { lifetimeMs = Infinity, ...content } = draft;
  const recordedAt = new Date(nowMs).toISOString();
  if (earlier && !(Date.parse(earlier.expiresAt ?? '') <= nowMs)) {
    const { by } = draft.source;
    const isOutranked = earlier.verified && (by === 'agent' || by === 'extraction');
    const isOutdated = by === 'extraction' && earlier.at > (draft.at ?? recordedAt);
    if (isOutranked || isOutdated || covers(earlier, draft, nowMs)) return earlier;
  }
  return {
    ...content,
    id,
    version: (earlier?.version ?? 0) + 1,
    at: draft.at ?? recordedAt,
    recordedAt,
    expiresAt: nowMs + lifetimeMs < LAST_DATE_MS ? new Date(nowMs + lifetimeMs).toISOString() : undefined,
  };
}
