// From events to the rows of the totals, for live sessions and for journals that were stored without them.
import { hash } from 'node:crypto';
import { codeOf, messageOf } from '../../base/errors.ts';
import { UserKey } from '../../kernel/journal/keyring.ts';
import type { UsageRow } from '../../kernel/journal/usage.ts';
import type { Host } from '../../kernel/plugin/plugin.ts';
import type { AnyEvent } from '../../kernel/runtime/events.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import {
  bookBacklog,
  DAY_MS,
  readBacklog,
  readTenantLabel,
  readUserLabels,
  type Stretch,
} from '../../kernel/stores/usage.ts';
import { dueAfter } from './events.ts';

const TENANT_PLACE = 'usage/tenant';
const USER_PLACE = 'usage/user';

export class Books {
  readonly #host: Host;
  /** A tenant's name outlives its users' keys, so it is sealed with one of the store's own. */
  readonly #tenantKey: UserKey;

  constructor(host: Host) {
    this.#host = host;
    this.#tenantKey = new UserKey('usage', hash('sha256', host.journal.keyring.pseudonym('usage-key'), 'buffer'));
  }

  rowsAfter(state: SessionState, event: AnyEvent): ((key: UserKey) => UsageRow)[] {
    return dueAfter(state, event).map(({ usage, ...line }) => {
      const { id, tenant = null } = state.run!.task.user;
      return (key) => ({
        ...line,
        ...usage,
        cost: usage.cost ?? 0,
        day: Math.floor(event.atMs / DAY_MS),
        tenantLabel: this.#tenantKey.seal(TENANT_PLACE, JSON.stringify(tenant)),
        userLabel: key.seal(USER_PLACE, JSON.stringify(id)),
      });
    });
  }

  async tenantName(tenant: string): Promise<string | undefined> {
    const label = await readTenantLabel(this.#host.database, tenant);
    return (label && this.#tenantKey.unsealJson<string | null>(TENANT_PLACE, label)) ?? undefined;
  }

  /** By owner. A user is left out once their erasure has begun. */
  async userIds(owners: readonly string[]): Promise<Map<string | undefined, string>> {
    const { database, journal } = this.#host;
    const ids = new Map<string | undefined, string>();
    for await (const { owner, label, keyId } of readUserLabels(database, owners)) {
      try {
        if (label && keyId) ids.set(owner, (await journal.keyring.keyById(keyId)).unsealJson(USER_PLACE, label));
      } catch (error) {
        if (codeOf(error) !== 'user_erased') throw error;
      }
    }
    return ids;
  }

  /** Books the journals of format 1, and those that came from Kafka. Call it before reading totals or removing a journal. */
  async catchUp(only: { session?: string; owner?: string } = {}, signal?: AbortSignal): Promise<void> {
    const { database } = this.#host;
    for (let after = ''; !signal?.aborted;) {
      const backlog = await readBacklog(database, after, only);
      if (backlog.length === 0) return;
      const read = [];
      for (const [session, stretches] of Map.groupBy(backlog, (each) => each.session))
        read.push(...(await this.#replay((after = session), stretches)));
      if (read.length > 0) await bookBacklog(database, read);
    }
  }

  async #replay(session: string, stretches: Stretch[]) {
    const { journal, folder, log } = this.#host.runtime.services;
    const row = await journal.store.readSession(session);
    const read = stretches.map((stretch) => ({ ...stretch, tenant: row?.tenant ?? '', rows: [] as UsageRow[] }));
    if (!row) return read;
    try {
      const [key, state] = [await journal.keyring.keyById(row.keyId), folder.initial()];
      await journal.read<AnyEvent>(row, 0, (events, seq) => {
        const stretch = read.find(({ afterSeq, lastSeq }) => afterSeq < seq && seq <= lastSeq);
        for (const event of events) {
          folder.fold(state, event);
          stretch?.rows.push(...this.rowsAfter(state, event).map((rowFor) => rowFor(key)));
        }
      });
    } catch (error) {
      if (codeOf(error) === 'user_erased') return read;
      if (codeOf(error) !== 'store_corrupt') throw error;
      // One damaged journal must not close the books, nor stand in the way of its own erasure.
      log({ level: 'error', code: 'session_unreadable', message: messageOf(error), error });
      return [];
    }
    return read;
  }
}
