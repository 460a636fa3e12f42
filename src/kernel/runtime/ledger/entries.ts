// The ledger's rows, as the commit that holds their events writes them.
import { isRecord } from '../../../base/json.ts';
import type { EffectRow, KeyChange, StoredEffect } from '../../journal/effects.ts';
import type { Keyring, UserKey } from '../../journal/keyring.ts';
import type { Append } from '../../journal/store.ts';
import { isDryRun } from '../dry-runs.ts';
import type { CallState, LedgerEntry } from '../events.ts';
import { familyOf } from '../fold/ledger.ts';
import { type EffectChange, type SessionState, valueOf } from '../state.ts';
import { forTheBooks } from './books.ts';

export type EffectView = Pick<LedgerEntry, 'runId' | 'user' | 'argsDigest'> & {
  /** As people are shown them. */
  args: unknown;
  approvedBy: NonNullable<CallState['approvedBy']>;
  /** With real values, since another session has other placeholders. Absent if it was not recorded. */
  result?: { value?: unknown };
};

/** The session's middleware. */
export type Lenses = { show<T>(value: T): T; restore<T>(value: T): T };

const effectPlace = (id: string): string => `effect/${id}`;

export const samenessOf = (keyring: Keyring, family: string, fingerprint: string): string =>
  keyring.pseudonym('write', family, fingerprint);

export async function openEffect(keyring: Keyring, row: StoredEffect): Promise<EffectView | undefined> {
  const sealed = row.words ?? row.view;
  if (!row.keyId || !sealed) return undefined;
  try {
    return (await keyring.keyById(row.keyId)).unsealJson<EffectView>(effectPlace(row.id), sealed);
  } catch (error) {
    // The key goes first in an erasure, and the row is swept later.
    if (isRecord(error) && error.code === 'user_erased') return undefined;
    throw error;
  }
}

function keyChanges({ call, entry, outcome, isNew, take }: EffectChange, { ledger }: SessionState): KeyChange[] {
  const effect = entry.id;
  if (take)
    return take.flatMap(({ id, ofTurn, take: generation }) =>
      generation === undefined ? [] : { id, effect, generation, ofTurn },
    );
  if (!isNew || outcome === 'running' || outcome === 'unknown') return [];
  // A try that was written off may land until its deadline.
  const failedInMs = call.writtenOff === call.attempts ? Math.max(0, call.deadlineMs - ledger.nowMs) : 0;
  return entry.keys.map(({ id, withinMs = null }) => ({
    id,
    effect,
    freeInMs: outcome === 'succeeded' ? withinMs : failedInMs,
  }));
}

export class LedgerChanges {
  readonly #rows = new Map<string, Omit<EffectRow, 'view' | 'words'> & { whole: EffectView; kept: EffectView }>();
  readonly #sessionId: string;
  readonly #keyring: Keyring;
  readonly #lenses: Lenses;
  #keys: KeyChange[] = [];

  constructor(sessionId: string, keyring: Keyring, lenses: Lenses) {
    this.#sessionId = sessionId;
    this.#keyring = keyring;
    this.#lenses = lenses;
  }

  /** Notes what the last event has changed. */
  track(state: SessionState): void {
    const { run, ledger } = state;
    if (!run || ledger.changes.length === 0) return;
    const { root: family = this.#sessionId, turn } = familyOf(run);
    for (const change of ledger.changes) {
      const { call, entry, outcome, result, waitId = null } = change;
      // A dry run's call has no key unless it was really sent.
      if (isDryRun(run.task) && !call.sent) continue;
      const { id, runId, user, argsDigest } = entry;
      // No model can ask for a workflow's own function, so only a key needs its result.
      const isFunction = run.task.kind === 'workflow' && call.arguments === '';
      const view: EffectView = {
        runId,
        user,
        argsDigest,
        args: this.#lenses.show(call.input),
        approvedBy: call.approvedBy ?? [],
      };
      if (result?.outcome === 'ok' && (!isFunction || entry.keys.length > 0))
        view.result = { value: this.#lenses.restore(valueOf(result)) };
      const fingerprint = call.effect === 'write' && !isFunction ? call.firstFingerprint : undefined;
      this.#rows.set(id, {
        id,
        tool: call.askedTool ?? call.tool,
        outcome,
        createdAtMs: entry.atMs,
        changedAtMs: ledger.nowMs,
        deadlineMs: call.deadlineMs,
        family,
        turn,
        sameness: fingerprint && outcome === 'succeeded' ? samenessOf(this.#keyring, family, fingerprint) : null,
        waitId,
        whole: view,
        kept: this.#keptOf(view, change),
      });
      this.#keys.push(...keyChanges(change, state));
    }
  }

  /** Once the chat is gone, only a later call with the same key reads the result. */
  #keptOf({ result, ...view }: EffectView, { call, entry }: EffectChange): EffectView {
    const keyFields = entry.keys.flatMap(({ fields = [] }) => fields);
    const keep = (whole: unknown): unknown => forTheBooks(whole, (value) => this.#lenses.show(value), keyFields);
    const args = keep(call.input);
    return { ...view, args, ...(result && entry.keys.length > 0 && { result: { value: keep(result.value) } }) };
  }

  take(key: UserKey): Pick<Append, 'effects' | 'effectKeys'> {
    if (this.#rows.size === 0) return {};
    const effects = Array.from(this.#rows.values(), ({ whole, kept, ...row }): EffectRow => {
      const [view, words] = [JSON.stringify(kept), JSON.stringify(whole)];
      const place = effectPlace(row.id);
      return { ...row, view: key.seal(place, view), words: words === view ? null : key.seal(place, words) };
    });
    const effectKeys = this.#keys;
    this.#rows.clear();
    this.#keys = [];
    return effectKeys.length > 0 ? { effects, effectKeys } : { effects };
  }
}
