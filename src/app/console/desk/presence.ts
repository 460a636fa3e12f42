// Who of a tenant's staff is looking at which conversation. With Redis, all nodes share it.
import type { User } from '../../../base/identity.ts';
import { Notes } from '../../server/notes.ts';
import type { Server } from '../../server/server.ts';

const LIFE_MS = 6000;

export type Viewer = { user: string; sessionId: string; wait?: string };
type Tabs = Record<string, Viewer & { atMs: number }>;

const notes = new WeakMap<Server, Notes>();

/**
 * Notes what a browser tab shows, and returns what the viewer's colleagues see. Of two writes at once one may be lost,
 * and its tab's next look puts it back.
 */
export async function look(server: Server, viewer: User, tab: string, at?: Omit<Viewer, 'user'>): Promise<Viewer[]> {
  if (!notes.has(server)) notes.set(server, new Notes(server.host, 'desk', LIFE_MS));
  const [shared, desk] = [notes.get(server)!, { id: 'longrein:desk', tenant: viewer.tenant }];
  const nowMs = server.host.journal.clock.nowMs();
  const stored = JSON.parse((await shared.read(desk, 'tabs')) ?? '{}') as Tabs;
  const tabs = new Map(Object.entries(stored).filter(([, { atMs }]) => nowMs - atMs < LIFE_MS));
  const key = `${tab} ${viewer.id}`;
  const last = tabs.get(key);
  if (last?.sessionId !== at?.sessionId || last?.wait !== at?.wait || (last && nowMs - last.atMs > LIFE_MS / 3)) {
    if (at) tabs.set(key, { ...at, user: viewer.id, atMs: nowMs });
    else tabs.delete(key);
    await shared.write(desk, 'tabs', JSON.stringify(Object.fromEntries(tabs)));
  }
  return [...tabs.values()]
    .filter(({ user }) => user !== viewer.id)
    .map(({ user, sessionId, wait }) => ({ user, sessionId, wait }))
    .toSorted((a, b) => a.user.localeCompare(b.user));
}
