// The ledger's rows, as the commit that holds their events writes them.
import { isRecord } from '../../../base/json.ts';
import type { EffectEnd, EffectRow, KeyChange, StoredEffect } from '../../journal/effects.ts';
import type { Keyring, UserKey } from '../../journal/keyring.ts';
import type { Append } from '../../journal/store.ts';
import { isDryRun } from '../dry-runs.ts';
import type { CallState, LedgerEntry } from '../events.ts';
import { familyOf } from '../fold/ledger.ts';
import { type EffectChange, type RunState, type SessionState, valueOf } from '../state.ts';
import { forTheBooks } from './books.ts';

export type EffectView = Pick<LedgerEntry, 'runId' | 'user' | 'argsDigest'> & {
  /** As people are shown them. */
  args: unknown;
  approvedBy: NonNullable<CallState['approvedBy']>;
  /** Only if the call has a key, since a later call with that key gets it, even once the chat is gone. */
  result?: { value?: unknown };
};

/** The session's middleware. */
export type Lenses = { show<T>(value: T): T; restore<T>(value: T): T };

const effectPlace = (id: string): string => `effect/${id}`;

export const samenessOf = (keyring: Keyring, family: string, fingerprint: string): string =>
  keyring.pseudonym('write', family, fingerprint).slice(0, 24);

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

type Unsealed = Omit<EffectRow, 'view' | 'words'> & { whole: EffectView; kept: EffectView };

export class LedgerChanges {
  readonly #rows = new Map<string, Unsealed | EffectEnd>();
  /** The running calls whose rows have been taken: by id, their turn. */
  readonly #started = new Map<string, string>();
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
    const { turn } = familyOf(run);
    for (const change of ledger.changes) {
      const { call, entry, outcome } = change;
      // A dry run's call has no key unless it was really sent.
      if (isDryRun(run.task) && !call.sent) continue;
      const { id } = entry;
      const hasEnded = outcome === 'succeeded' || outcome === 'failed';
      const isOnlyEnd = hasEnded && entry.keys.length === 0 && this.#started.get(id) === turn;
      this.#started.delete(id);
      const changedAtMs = ledger.nowMs;
      this.#rows.set(id, isOnlyEnd ? { id, outcome, changedAtMs } : this.#rowOf(run, change, changedAtMs));
      this.#keys.push(...keyChanges(change, state));
    }
  }

  /** With real values, since another session has other placeholders. */
  resultOf({ result }: EffectChange): EffectView['result'] {
    return result?.outcome === 'ok' ? { value: this.#lenses.restore(valueOf(result)) } : undefined;
  }

  #rowOf(run: RunState, change: EffectChange, changedAtMs: number): Unsealed {
    const { call, entry, outcome, waitId = null } = change;
    const { id, runId, user, argsDigest, keys } = entry;
    const { root: family = this.#sessionId, turn } = familyOf(run);
    const args = this.#lenses.show(call.input);
    const result = keys.length > 0 ? this.resultOf(change) : undefined;
    const whole: EffectView = { runId, user, argsDigest, args, approvedBy: call.approvedBy ?? [], result };
    const keyFields = keys.flatMap(({ fields = [] }) => fields);
    const keep = (value: unknown): unknown => forTheBooks(value, (part) => this.#lenses.show(part), keyFields);
    // No model can ask for a workflow's own function.
    const isFunction = run.task.kind === 'workflow' && call.arguments === '';
    const fingerprint = call.effect === 'write' && !isFunction ? call.firstFingerprint : undefined;
    return {
      id,
      tool: call.askedTool ?? call.tool,
      outcome,
      createdAtMs: entry.atMs,
      changedAtMs,
      deadlineMs: call.deadlineMs,
      family,
      turn,
      sameness: fingerprint ? samenessOf(this.#keyring, family, fingerprint) : null,
      waitId,
      whole,
      kept: { ...whole, args: keep(call.input), result: result && { value: keep(result.value) } },
    };
  }

  take(key: UserKey): Pick<Append, 'effects' | 'effectKeys'> {
    if (this.#rows.size === 0) return {};
    const effects = Array.from(this.#rows.values(), (change): EffectRow | EffectEnd => {
      if (!('whole' in change)) return change;
      const { whole, kept, ...row } = change;
      if (row.outcome === 'running' && !row.waitId) this.#started.set(row.id, row.turn);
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
