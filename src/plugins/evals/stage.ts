// Where a recorded run is gone through again: the real services, around a session that is stored nowhere.
import { EMPTY_HEAD } from '../../kernel/journal/chain.ts';
import type { Journal } from '../../kernel/journal/journal.ts';
import type { UserKey } from '../../kernel/journal/keyring.ts';
import type { SessionRow } from '../../kernel/journal/store.ts';
import type { Host, Started, Wired } from '../../kernel/plugin/plugin.ts';
import type { Runtime } from '../../kernel/runtime/runtime.ts';
import type { Middleware, Services } from '../../kernel/runtime/scope.ts';
import { Session } from '../../kernel/runtime/session.ts';
import type { SessionState } from '../../kernel/runtime/state.ts';
import { Watchers } from '../../kernel/runtime/watchers.ts';
import { overlayOf } from './overlay.ts';

const nothing = (): void => {};
const done = async (): Promise<void> => {};

/** The caller replaces `services.middleware`. `middlewareOf` starts plug-ins anew, so that what they write is not kept. */
export async function setStage(host: Host, sessionId: string, state: SessionState) {
  const { store, keyring, clock } = host.journal;
  const writer = { add: nothing, overlap: nothing, committed: done, outcome: done };
  const journal = { store, keyring, clock, trails: { append: done }, writer: () => writer } as unknown as Journal;
  const database = overlayOf(host.database, clock);
  const { addresses, records, services: real } = host.runtime;
  const services: Services = {
    ...real,
    journal,
    log: nothing,
    watchers: new Watchers(nothing),
    send: done,
    sendEventually: nothing,
  };
  const runtime = { services, addresses, records } as Runtime;
  const stageHost: Host = { ...host, database, journal, runtime };
  const started: Started[] = [];
  const middlewareOf = (plugins: readonly Wired[]): Middleware[] =>
    plugins.flatMap((plugin) => {
      const begun = plugin.start(stageHost);
      started.unshift(begun);
      return begun.middleware ?? [];
    });
  async function close(): Promise<void> {
    await Promise.allSettled(started.map(async (plugin) => plugin.close?.()));
    await database.close();
  }

  const folded = { ...EMPTY_HEAD, state, snapshotSeq: 0, snapshotBytes: 0, tailBytes: 0 };
  const keyId = (await store.readSession(sessionId))?.keyId;
  const session = new Session(
    services,
    { id: sessionId, keyId } as SessionRow,
    undefined as unknown as UserKey,
    folded,
  );
  return { services, session, middlewareOf, close };
}
