// Where a replay runs: the real services and layers around a session that is stored nowhere.
import { context } from '../features/context.ts';
import type { Feature, Host } from '../features/feature.ts';
import { FEATURES } from '../features/features.ts';
import { guards } from '../features/guards.ts';
import { masking } from '../features/masking.ts';
import { routeCalls } from '../features/toolbox/routing.ts';
import { EMPTY_HEAD } from '../journal/chain.ts';
import type { Journal } from '../journal/journal.ts';
import type { UserKey } from '../journal/keyring.ts';
import type { SessionRow } from '../journal/store.ts';
import { type Layer, stack } from '../runtime/layers.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { ResolveUser, Services } from '../runtime/services.ts';
import { Session } from '../runtime/session.ts';
import type { SessionState } from '../runtime/state.ts';
import { Watchers } from '../runtime/watchers.ts';
import { overlayOf } from './overlay.ts';

const nothing = (): void => {};
const done = async (): Promise<void> => {};

/** `player` takes the place of all that lies outside: models, tools, and what shortens the history. */
export function setStage(host: Host, sessionId: string, state: SessionState, player: Layer, resolveUser: ResolveUser) {
  const { store, keyring, clock } = host.journal;
  const writer = { add: nothing, overlap: nothing, committed: done };
  const journal = { store, keyring, clock, trails: { append: done }, writer: () => writer } as unknown as Journal;
  const database = overlayOf(host.database, clock);
  const { addresses, records, services: real } = host.runtime;
  const services: Services = {
    ...real,
    journal,
    log: nothing,
    watchers: new Watchers(nothing),
    resolveUser: real.resolveUser && resolveUser,
    send: done,
    sendEventually: nothing,
  };
  const runtime = { services, addresses, records } as Runtime;
  const stageHost: Host = { deployment: host.deployment, harness: host.harness, database, journal, runtime };

  // The features that decide. The others report, remember or pace, which a replay must not do.
  const start = (feature: Feature): Layer =>
    host.deployment.starters[FEATURES.indexOf(feature)]?.(stageHost).layer ?? {};
  const layers = stack([start(guards), { ask: routeCalls }, start(context), start(masking), player]);
  const { fit, beforeStart } = stack([player]);
  // Which tools and models are offered follows from the state alone.
  services.layers = { ...layers, tools: real.layers.tools, routes: real.layers.routes, fit, beforeStart };

  const folded = { ...EMPTY_HEAD, state, snapshotSeq: 0, snapshotBytes: 0, tailBytes: 0 };
  const session = new Session(journal, { id: sessionId } as SessionRow, undefined as unknown as UserKey, folded);
  return { services, session, close: () => database.close() };
}
