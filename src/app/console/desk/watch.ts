// A long poll that answers when something on a desk has changed. It reads the store, so it works on every node.
import { sleep, steadyMs } from '../../../base/clock.ts';
import type { User } from '../../../base/identity.ts';
import { digestValue } from '../../../base/json.ts';
import { isGranted } from '../../../base/permissions.ts';
import { HOLD_SESSIONS, READ_SESSIONS } from '../../../kernel/api/handover.ts';
import { DECIDE } from '../../../kernel/runtime/verdicts.ts';
import type { Server } from '../../server/server.ts';
import { type CaseName, locate } from './case.ts';
import { type HeldFilter, holdRows } from './holds.ts';
import { look, type Viewer } from './presence.ts';
import { openWaits, PAGE, type QueueFilter } from './queue.ts';

const POLL_MS = 250;
const LONGEST_MS = 20_000;
/** Further down a queue, changes show at the page's slower refresh. */
const MOST_WATCHED = 300;

/** `seen` is the `stamp` of the last answer. */
export type Watch = {
  tab: string;
  queue?: QueueFilter & { shown: number };
  held?: HeldFilter;
  case?: CaseName;
  seen?: string;
};

/** `queue` and `case` change when those should be read again. */
export type Pulse = { stamp: string; queue: string; case: string; viewers: Viewer[] };

export async function nextPulse(server: Server, viewer: User, watch: Watch, signal: AbortSignal): Promise<Pulse> {
  const { runtime } = server.host;
  const { journal, clock, closing, roles } = runtime.services;
  const name = watch.case;
  const place = name && (await runtime.operate(() => locate(runtime, viewer, name)));
  const isStaff = [DECIDE, READ_SESSIONS, HOLD_SESSIONS].some((permission) => isGranted(roles, viewer, permission));
  const sessionIds = [...new Set([place?.sessionId ?? [], place?.row?.session ?? []].flat())];
  const limit = Math.min((watch.queue?.shown ?? 0) + PAGE, MOST_WATCHED);

  async function read(): Promise<Pulse> {
    const [waits, holds, sessions, viewers] = await Promise.all([
      watch.queue ? openWaits(runtime, viewer, watch.queue, { limit }) : [],
      watch.held ? holdRows(runtime, viewer, watch.held) : [],
      Promise.all(sessionIds.map((id) => journal.store.readSession(id))),
      isStaff ? look(server, viewer, watch.tab, place && { sessionId: place.sessionId, wait: place.row?.id }) : [],
    ]);
    const pulse = {
      queue: digestValue([waits.map(({ id, view }) => `${id} ${view.length}`), holds]),
      case: sessions.map((row) => `${row?.seq}.${row?.posted}`).join(' '),
      viewers,
    };
    return { ...pulse, stamp: digestValue(pulse) };
  }

  const stop = AbortSignal.any([signal, closing]);
  const endMs = steadyMs(clock) + LONGEST_MS;
  let pulse = await runtime.operate(read);
  while (pulse.stamp === watch.seen && steadyMs(clock) < endMs && !server.isDraining) {
    await sleep(clock, POLL_MS, stop);
    if (stop.aborted) break;
    pulse = await runtime.operate(read);
  }
  return pulse;
}
