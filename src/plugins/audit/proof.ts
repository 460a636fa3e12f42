import { codeOf } from '../../base/errors.ts';
import { type Checkpoint, type Mark, shortHead } from '../../kernel/journal/checkpoint.ts';
import { corrupt } from '../../kernel/journal/keyring.ts';
import { type JournalRecord, NO_KEY, type SessionRow } from '../../kernel/journal/store.ts';
import { TRAIL } from '../../kernel/journal/trails.ts';
import {
  type AuditProblem,
  badRecord,
  scanJournals,
  type Verification,
  verifyChains,
} from '../../kernel/journal/verify.ts';
import { MOST_HEADS } from '../../kernel/stores/checkpoints.ts';
import { readAhead } from '../../kernel/stores/listed.ts';
import type { MarkIndex } from '../../kernel/stores/mark-index.ts';
import { strayIndexRows, strayRecords } from '../../kernel/stores/strays.ts';
import { changedArtifacts } from './artifact-check.ts';
import type { CheckpointSigner } from './checkpoint-signer.ts';
import type { AuditHost } from './host.ts';
import { IndexCheck } from './index-check.ts';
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

export async function verify(
  host: AuditHost,
  signer: CheckpointSigner,
  kept: readonly unknown[],
): Promise<Verification> {
  const { checkpoints } = signer;
  // A store that takes no writes can still be checked.
  await signer.flushOrLog();
  const expiry = await checkpoints.expiry();
  const problems: AuditProblem[] = [];
  const chains = await withMarkIndex(async (marks) => {
    // Read before the journals, which can then only be further on.
    for (const problem of await checkpoints.read(marks.add, kept)) problems.push(problem);
    return verifyChains(host.journal, async (page, after) => {
      const { rows, records } = await readAhead(host.database, page);
      return { marks: marks.between(after, page.at(-1)?.id), records, inspect: (row) => inspect(host, row, rows) };
    });
  });
  const named = new Set(chains.problems.map(({ session }) => session));
  for await (const { session, seq } of strayRecords(host.database))
    if (!named.has(session)) problems.push(badRecord(session, seq, "is not under its session's head"));
  for await (const { id, session } of strayIndexRows(host.database))
    if (!named.has(session)) problems.push({ session, message: `The row of ${id} does not belong to its session.` });
  for await (const problem of changedArtifacts(host)) problems.push(problem);
  const all = [...chains.problems, ...problems];
  const wasPruned = all.length > 0 && (await checkpoints.expiry()).expiredBeforeMs !== expiry.expiredBeforeMs;
  return wasPruned ? verify(host, signer, kept) : { ...chains, ok: all.length === 0, problems: all };
}

/** Covers every journal, also those whose process died before its own checkpoint. */
export async function checkpoint({ runtime }: AuditHost, signer: CheckpointSigner): Promise<Checkpoint> {
  await signer.flush();
  const { checkpoints } = signer;
  return withMarkIndex(async (index) => {
    await checkpoints.read(index.add);
    const heads: Mark[] = [];
    let after = '';
    for await (const rows of scanJournals(runtime.services.journal)) {
      const marks = index.between(after, (after = rows.at(-1)?.id ?? after));
      for (const { id, seq, head, updatedAtMs } of rows) {
        if (seq > 0 && !marks.get(id)?.some((mark) => mark[1] >= seq))
          heads.push([id, seq, shortHead(head), Math.floor(updatedAtMs)]);
      }
      if (heads.length > MOST_HEADS) await checkpoints.add(heads.splice(0, MOST_HEADS));
    }
    return checkpoints.add(heads);
  });
}
