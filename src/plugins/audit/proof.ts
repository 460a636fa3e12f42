import { setImmediate } from 'node:timers/promises';
import { codeOf } from '../../base/errors.ts';
import { type Checkpoint, type Mark, shortHead } from '../../kernel/journal/checkpoint.ts';
import { corrupt } from '../../kernel/journal/keyring.ts';
import { type JournalRecord, NO_KEY, type SessionRow } from '../../kernel/journal/store.ts';
import { TRAIL } from '../../kernel/journal/trails.ts';
import {
  type AuditProblem,
  badRecord,
  type Evidence,
  scanJournals,
  SESSIONS_PER_READ,
  type Verification,
  verifyChains,
} from '../../kernel/journal/verify.ts';
import { isoTime } from '../../kernel/runtime/views.ts';
import { idsWrittenSince } from '../../kernel/stores/changes.ts';
import { MOST_HEADS } from '../../kernel/stores/checkpoints.ts';
import { readAhead } from '../../kernel/stores/listed.ts';
import type { MarkIndex } from '../../kernel/stores/mark-index.ts';
import { readSessions } from '../../kernel/stores/sessions.ts';
import { strayIndexRows, strayRecords } from '../../kernel/stores/strays.ts';
import { changedArtifacts, changedArtifactsOf } from './artifact-check.ts';
import type { CheckpointSigner } from './checkpoint-signer.ts';
import type { AuditHost } from './host.ts';
import { IndexCheck } from './index-check.ts';
import { SavedPosition } from './position.ts';
import { labelOf } from './records.ts';

/** The chain does not cover whose a session is. Its sealed label does. */
async function checkOwner(host: AuditHost, row: SessionRow): Promise<void> {
  const { addresses, services } = host.runtime;
  try {
    if (row.keyId !== NO_KEY) await services.journal.keyring.keyById(row.keyId);
    const { user } = (await labelOf(host, row)) ?? {};
    if (user && (addresses.owner(user) !== row.owner || addresses.tenant(user.tenant) !== row.tenant))
      throw corrupt('Its owner');
  } catch (error) {
    const isBeingErased =
      codeOf(error) === 'user_erased' && (await services.journal.store.readSession(row.id))?.keyId === NO_KEY;
    if (!isBeingErased) throw codeOf(error) === 'user_erased' ? corrupt('Its key') : error;
  }
}

async function inspect(host: AuditHost, row: SessionRow, ahead: Awaited<ReturnType<typeof readAhead>>['rows']) {
  // What is wrong with the key is for `checkOwner` to say, once the chain has been walked.
  const key = await host.journal.keyring.keyById(row.keyId).catch((error: unknown) => {
    if (codeOf(error) !== 'user_erased' && codeOf(error) !== 'store_corrupt') throw error;
  });
  const indexes = key && row.nameId !== TRAIL ? new IndexCheck(host, row, key, ahead.get(row)) : undefined;
  return {
    add: (record: JournalRecord) => indexes?.add(record),
    finish: () => checkOwner(host, row).then(() => indexes?.finish()),
  };
}

async function withMarkIndex<T>(work: (marks: MarkIndex) => Promise<T>): Promise<T> {
  const marks = new (await import('../../kernel/stores/mark-index.ts')).MarkIndex();
  return work(marks).finally(() => marks.close());
}

/** One of several equal shares of the journals. Their ids are evenly spread hexadecimal digits. */
export type Part = { number: number; of: number };
export type VerifyOptions = { checkpoints?: readonly unknown[]; full?: boolean; part?: Part };

const WHOLE: Part = { number: 1, of: 1 };

function rangeOf({ number, of }: Part) {
  const bound = (n: number): string =>
    Math.floor((n * 0x1_00_00) / of)
      .toString(16)
      .padStart(4, '0');
  const [from, to] = [number === 1 ? '' : bound(number - 1), number === of ? '~' : bound(number)];
  return { from, to, has: (id: string): boolean => id >= from && id < to };
}

/** The journals that are wanted or were written since then, as `scanJournals` gives them. */
async function* changedJournals({ database }: AuditHost, index: MarkIndex, sinceMs: number, part = WHOLE) {
  const { has } = rangeOf(part);
  for await (const rows of idsWrittenSince(database, sinceMs)) for (const { id } of rows) if (has(id)) index.want(id);
  for (let ids = index.wanted('', SESSIONS_PER_READ); ids.length > 0; await setImmediate()) {
    const rows = await readSessions(database, ids);
    if (rows.length > 0) yield rows;
    ids = index.wanted(ids.at(-1) ?? '', SESSIONS_PER_READ);
  }
  yield [];
}

/** What no walk of a session's chain comes upon. */
async function* strays({ database }: AuditHost): AsyncGenerator<AuditProblem> {
  for await (const { session, seq } of strayRecords(database))
    yield badRecord(session, seq, "is not under its session's head");
  for await (const { id, session } of strayIndexRows(database))
    yield { session, message: `The row of ${id} does not belong to its session.` };
}

export async function verify(host: AuditHost, signer: CheckpointSigner, options: VerifyOptions): Promise<Verification> {
  const { checkpoints } = signer;
  const { part = WHOLE } = options;
  const range = rangeOf(part);
  // A store that takes no writes can still be checked.
  await signer.flushOrLog();
  const saved = new SavedPosition(host, `verify/${part.number}/${part.of}`);
  const [last, next] = [options.full ? undefined : await saved.read(), await saved.next(checkpoints)];
  const expiry = await checkpoints.expiry();
  const problems: AuditProblem[] = [];
  const chains = await withMarkIndex(async (marks) => {
    function take(mark: Mark): void {
      if (!range.has(mark[0])) return;
      marks.add(mark);
      if (last) marks.want(mark[0]);
    }
    async function evidenceFor(page: readonly SessionRow[], after: string): Promise<Evidence> {
      if (last) for await (const problem of changedArtifactsOf(host, page)) problems.push(problem);
      const { rows, records } = await readAhead(host.database, page);
      return { marks: marks.between(after, page.at(-1)?.id), records, inspect: (row) => inspect(host, row, rows) };
    }
    // Read before the journals, which can then only be further on.
    for (const problem of await checkpoints.read(take, options.checkpoints, last?.checkpoint)) problems.push(problem);
    const { journal } = host;
    const pages = last ? changedJournals(host, marks, last.sinceMs, part) : scanJournals(journal, range.from, range.to);
    return verifyChains(journal, evidenceFor, pages);
  });
  const named = new Set(chains.problems.map(({ session }) => session));
  if (!last && part.number === 1)
    for await (const problem of strays(host)) if (!named.has(problem.session)) problems.push(problem);
  if (!last) for await (const problem of changedArtifacts(host, range.has)) problems.push(problem);
  const all = [...chains.problems, ...problems];
  const ok = all.length === 0;
  if (!ok && (await checkpoints.expiry()).expiredBeforeMs !== expiry.expiredBeforeMs)
    return verify(host, signer, options);
  // A problem is found again by each check until it is mended.
  if (ok || !last) await saved.save(ok ? next : undefined);
  return { ...chains, ok, problems: all, ...(last && { since: isoTime(last.sinceMs) }) };
}

/** Covers every journal, also those whose process died before its own checkpoint. It goes on from the last call. */
export async function checkpoint(host: AuditHost, signer: CheckpointSigner): Promise<Checkpoint> {
  await signer.flush();
  const { checkpoints } = signer;
  const saved = new SavedPosition(host, 'checkpoint');
  const [last, next] = [await saved.read(), await saved.next(checkpoints)];
  const signed = await withMarkIndex(async (index) => {
    await checkpoints.read(index.add, [], last?.checkpoint);
    const heads: Mark[] = [];
    let after = '';
    for await (const rows of last ? changedJournals(host, index, last.sinceMs) : scanJournals(host.journal)) {
      const marks = index.between(after, (after = rows.at(-1)?.id ?? after));
      for (const { id, seq, head, updatedAtMs } of rows) {
        if (seq > 0 && !marks.get(id)?.some((mark) => mark[1] >= seq))
          heads.push([id, seq, shortHead(head), Math.floor(updatedAtMs)]);
      }
      if (heads.length > MOST_HEADS) await checkpoints.add(heads.splice(0, MOST_HEADS));
    }
    return checkpoints.add(heads);
  });
  await saved.save(next);
  return signed;
}
