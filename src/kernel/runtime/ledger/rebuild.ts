import { EMPTY_HEAD } from '../../journal/chain.ts';
import type { EffectRow, RebuiltKey, StoredEffect } from '../../journal/effects.ts';
import type { SessionRow } from '../../journal/store.ts';
import type { AnyEvent } from '../events.ts';
import type { Services } from '../scope.ts';
import { Session } from '../session.ts';
import type { EffectView } from './entries.ts';

type Visitor = { event(session: Session): void; record?(session: Session): void };

/** Folds a journal from its start, in a session that writes nothing. */
async function refold(services: Services, row: SessionRow, visit: Visitor): Promise<void> {
  const { journal, folder } = services;
  const folded = { ...EMPTY_HEAD, state: folder.initial(), snapshotSeq: 0, snapshotBytes: 0, tailBytes: 0 };
  const session = new Session(services, row, await journal.keyring.keyById(row.keyId), folded);
  await journal.read<AnyEvent>(row, 0, (events) => {
    for (const event of events.filter(({ type }) => type !== 'audit.entered')) {
      folder.fold(session.state, event);
      visit.event(session);
    }
    visit.record?.(session);
  });
}

/** Works out a session's entries and keys again, from records that came without them. */
export async function replayLedger(services: Services, row: SessionRow): Promise<[EffectRow[], RebuiltKey[]]> {
  const key = await services.journal.keyring.keyById(row.keyId);
  const [rows, keys] = [new Map<string, EffectRow>(), new Map<string, RebuiltKey>()];
  await refold(services, row, {
    event: ({ ledger, state }) => ledger.track(state),
    record({ ledger, state }) {
      const { effects = [], effectKeys = [] } = ledger.take(key);
      for (const effect of effects) rows.set(effect.id, { ...rows.get(effect.id)!, ...effect });
      for (const change of effectKeys) {
        const name = `${change.id}/${change.effect}`;
        const taken = keys.get(name);
        if ('generation' in change) keys.set(name, { ...change, freeAtMs: null });
        else if (taken) taken.freeAtMs = change.freeInMs === null ? null : state.ledger.nowMs + change.freeInMs;
      }
    },
  });
  return [[...rows.values()], [...keys.values()]];
}

/** A write that had no key keeps its result in its journal alone. Only a child that repeats it asks. */
export async function journaledResult(
  services: Services,
  { id, session }: StoredEffect,
): Promise<EffectView['result']> {
  const row = session && (await services.journal.store.readSession(session));
  let result: EffectView['result'];
  if (row)
    await refold(services, row, {
      event({ ledger, state }) {
        for (const change of state.ledger.changes) if (change.entry.id === id) result ??= ledger.resultOf(change);
      },
    });
  return result;
}
