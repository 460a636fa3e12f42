import { EMPTY_HEAD } from '../../journal/chain.ts';
import type { EffectRow, RebuiltKey } from '../../journal/effects.ts';
import type { SessionRow } from '../../journal/store.ts';
import type { AnyEvent } from '../events.ts';
import type { Services } from '../scope.ts';
import { Session } from '../session.ts';

/** Works out a session's entries and keys again, from records that came without them. */
export async function replayLedger(services: Services, row: SessionRow): Promise<[EffectRow[], RebuiltKey[]]> {
  const { journal, folder } = services;
  const key = await journal.keyring.keyById(row.keyId);
  const folded = { ...EMPTY_HEAD, state: folder.initial(), snapshotSeq: 0, snapshotBytes: 0, tailBytes: 0 };
  const { state, ledger } = new Session(services, row, key, folded);
  const [rows, keys] = [new Map<string, EffectRow>(), new Map<string, RebuiltKey>()];
  await journal.read<AnyEvent>(row, 0, (events) => {
    for (const event of events.filter(({ type }) => type !== 'audit.entered')) {
      folder.fold(state, event);
      ledger.track(state);
    }
    const { effects = [], effectKeys = [] } = ledger.take(key);
    for (const effect of effects) rows.set(effect.id, effect);
    for (const change of effectKeys) {
      const name = `${change.id}/${change.effect}`;
      const taken = keys.get(name);
      if ('generation' in change) keys.set(name, { ...change, freeAtMs: null });
      else if (taken) taken.freeAtMs = change.freeInMs === null ? null : state.ledger.nowMs + change.freeInMs;
    }
  });
  return [[...rows.values()], [...keys.values()]];
}
