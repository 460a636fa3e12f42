// Writes that have been done before: in this turn, in an earlier one, or under the same `once` key.
import { digestValue } from '../../../base/json.ts';
import type { StoredEffect } from '../../journal/effects.ts';
import { shapeResult } from '../call/result.ts';
import type { CallResult, CallState, Earlier } from '../events.ts';
import { familyOf } from '../fold/ledger.ts';
import type { Admitted } from '../middleware.ts';
import type { RunScope } from '../scope.ts';
import { isoTime } from '../views.ts';
import { openEffect, samenessOf } from './entries.ts';
import { hasFamily, mayNotRepeat } from './keys.ts';
import { journaledResult } from './rebuild.ts';

/** Why a call does not run. */
export type Spared = { result: CallResult; earlier?: Earlier };

const NO_RESULT: CallResult = { outcome: 'duplicate', content: 'Done. Its result was not recorded.', encoding: 'none' };

const repeatOf = (result: CallResult): CallResult =>
  result.outcome === 'unrecordable' ? NO_RESULT : { ...result, outcome: 'duplicate' };

/** The result passes the middleware again, since it was shaped for another session. */
async function resultOf(scope: RunScope, call: CallState, { tool }: Admitted, kept?: { value?: unknown }) {
  const result = kept && (await shapeResult(scope, call, { ...tool, checkOutput: undefined }, kept.value));
  return result?.outcome === 'ok' ? repeatOf(result) : NO_RESULT;
}

/** An idempotent call or a delegation is a repeat only straight after itself, since A, B and A again is fine. */
function findEcho({ run }: RunScope, { tool, fingerprint }: Admitted): Spared | undefined {
  if (tool.repeatable || run.lastWrite?.fingerprint !== fingerprint) return undefined;
  return { result: repeatOf(run.lastWrite.result) };
}

/** The same write by a model of this session or its children. */
export async function findRepeat(scope: RunScope, call: CallState, admitted: Admitted): Promise<Spared | undefined> {
  // While a fallback waited, it gave up its key, and a sibling may have made the call that it stands in for.
  const asked = call.entry?.keys.some(({ ofTurn }) => ofTurn) ? call.firstFingerprint : undefined;
  const spared = asked && asked !== admitted.fingerprint && (await findSame(scope, call, admitted, asked));
  if (spared) return spared;
  return mayNotRepeat(scope, admitted.tool)
    ? findSame(scope, call, admitted, admitted.fingerprint)
    : findEcho(scope, admitted);
}

async function findSame(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
  fingerprint: string,
): Promise<Spared | undefined> {
  const { ledger } = scope.session.state;
  const { store, keyring } = scope.services.journal;
  const { root, turn } = familyOf(scope.run);
  const same = hasFamily(scope) && { sameness: samenessOf(keyring, root ?? scope.session.id, fingerprint), root };
  const [last] = same ? await store.listEffects({ same, limit: 1 }) : [];
  const ownAtMs = ledger.doneAtMs.get(fingerprint);
  const own = ledger.results.get(fingerprint);
  if (own && ownAtMs !== undefined)
    return { result: repeatOf(own), earlier: { fingerprint, atMs: ownAtMs, rule: 'turn' } };
  const other = last?.session === scope.session.id ? undefined : last;
  if (other?.turn === turn) {
    const kept = (await openEffect(keyring, other))?.result ?? (await journaledResult(scope.services, other));
    const result = await resultOf(scope, call, admitted, kept);
    return { result, earlier: { fingerprint, atMs: other.changedAtMs, rule: 'turn' } };
  }

  const atMs = Math.max(ownAtMs ?? -Infinity, other?.changedAtMs ?? -Infinity);
  if (atMs === -Infinity) return undefined;
  const notice = ledger.notices.get(fingerprint);
  if (notice?.atMs === atMs && (call.number ?? 0) > notice.afterCall) return undefined;
  const content = `Not run: this exact call already succeeded earlier in this conversation, at ${isoTime(atMs)}.`;
  return {
    result: { outcome: 'duplicate', content, encoding: 'text' },
    earlier: { fingerprint, atMs, rule: 'session' },
  };
}

/** What a call is told when a success holds its key. Another user learns only that it was done. */
export async function alreadyDone(
  scope: RunScope,
  call: CallState,
  admitted: Admitted,
  holder: StoredEffect,
  ofTurn?: true,
): Promise<Spared> {
  const { tool, args, fingerprint } = admitted;
  const { addresses, journal } = scope.services;
  const isOwn = holder.owner === addresses.owner(scope.run.task.user);
  const view = isOwn ? await openEffect(journal.keyring, holder) : undefined;
  if (view && (ofTurn || view.argsDigest === digestValue(args))) {
    const earlier: Earlier = { fingerprint, atMs: holder.changedAtMs, rule: ofTurn ? 'turn' : 'once' };
    return { result: await resultOf(scope, call, admitted, view.result), earlier };
  }
  const how = view ? ` at ${isoTime(holder.changedAtMs)}, with other arguments` : '';
  const content = `Not run: ${tool.name} may run only once for this key, and it has already been done${how}.`;
  return { result: { outcome: 'refused', content, onceKey: 'used' } };
}
