import { setImmediate } from 'node:timers/promises';
import { codeOf, messageOf } from '../../base/errors.ts';
import { corrupt } from '../../kernel/journal/keyring.ts';
import type { AuditProblem } from '../../kernel/journal/verify.ts';
import type { JournalEvent } from '../../kernel/runtime/events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import type { ArtifactEvent } from '../artifacts/events.ts';
import { artifactsAfter, artifactsIn, type ListedArtifact } from '../artifacts/rows.ts';
import { attachmentsOf } from '../context/events.ts';
import type { AuditHost } from './host.ts';

const ARTIFACTS_PER_READ = 200;

export function namedArtifacts(event: JournalEvent<ArtifactEvent>): string[] {
  if (event.type === 'artifact.stored') return [event.artifact.id];
  return event.type === 'task.accepted' ? attachmentsOf(event.task).map(({ id }) => id) : [];
}

/** A session lists its children's artifacts too, and those go when the child is deleted or expires. */
async function hasLostChild(host: AuditHost, { run, childSessions }: SessionState): Promise<boolean> {
  const { addresses, records } = host.runtime;
  for (const name of childSessions) {
    const id = addresses.session(run?.task.user ?? { id: '' }, name);
    const [first] = await host.journal.store.readRecords(id, 0, 1);
    const child = first?.payload && (await records.state(id));
    if (!child || (await hasLostChild(host, child))) return true;
  }
  return false;
}

/** The first of a session's artifacts that should be there, and is not. */
export async function findLostArtifact(host: AuditHost, owner: string, state: SessionState, ids: Iterable<string>) {
  // A fork names those of the run that it was made from.
  if (state.run && 'rehearsal' in state.run.task) return undefined;
  const { store } = host.artifactsOf(host);
  for (const id of ids) if (!(await store.has(owner, id))) return (await hasLostChild(host, state)) ? undefined : id;
  return undefined;
}

/** Opens each. Its id covers its content, its session and its kind, and its owner's key seals it. */
async function* changedAmong(host: AuditHost, rows: readonly ListedArtifact[]): AsyncGenerator<AuditProblem> {
  const { store } = host.artifactsOf(host);
  for (const { id, owner, session, kind } of rows) {
    try {
      // Asked first, since reading would make a key for an owner who has none.
      if (!(await host.journal.store.readKey({ owner }))) throw corrupt('Its owner');
      if (store.idOf(session, kind, await store.get(owner, id)) !== id) throw corrupt('Its session or kind');
    } catch (error) {
      // Or it is being deleted or erased.
      if (codeOf(error) === 'user_erased' || !(await store.has(owner, id))) continue;
      if (!['store_corrupt', 'artifact_lost', 'artifact_not_found'].includes(String(codeOf(error)))) throw error;
      yield { artifact: id, message: `Artifact ${id}: ${messageOf(error)}` };
    }
  }
}

export async function* changedArtifacts(host: AuditHost, isWanted: (session: string) => boolean) {
  for (let after: string | undefined = ''; after !== undefined; await setImmediate()) {
    const rows: ListedArtifact[] = await artifactsAfter(host.database, after, ARTIFACTS_PER_READ);
    yield* changedAmong(
      host,
      rows.filter(({ session }) => isWanted(session)),
    );
    after = rows.at(-1)?.id;
  }
}

export async function* changedArtifactsOf(host: AuditHost, page: readonly { id: string }[]) {
  yield* changedAmong(
    host,
    await artifactsIn(
      host.database,
      page.map(({ id }) => id),
    ),
  );
}
