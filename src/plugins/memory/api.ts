// `harness.memory`.
import * as z from 'zod';
import { LongreinError } from '../../base/errors.ts';
import { type User, userOf } from '../../base/identity.ts';
import { isRecord } from '../../base/json.ts';
import { isGranted } from '../../base/permissions.ts';
import { toMs } from '../../base/units.ts';
import { READ_SESSIONS, requireStaff } from '../../kernel/api/handover.ts';
import { recordingRefusal } from '../../kernel/api/refusals.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { forgetOwn } from './forgetting.ts';
import { type Loaded, loadFolder } from './knowledge.ts';
import { rate } from './lessons.ts';
import type { Act } from './library.ts';
import * as requests from './requests.ts';
import { search } from './search.ts';
import { walk } from './store/graph.ts';
import { type MemoryExport, toJsonLd } from './store/json-ld.ts';
import { type Draft, isShared, type Memory, type Relation } from './store/memory.ts';
import { rebuild } from './store/rebuild.ts';
import { type Entry, entityKey, type Opened, type Shelf } from './store/shelf.ts';
import { type Allows, inSight } from './store/sight.ts';
import type { Turns } from './turns.ts';

type Given<Schema extends z.ZodType> = z.input<Schema> & { user?: User };
type Place = Given<typeof requests.place>;

export type NewMemory = Given<typeof requests.newMemory>;

/**
 * `user` is whose memories are meant, `local` if left out, and under `harness.as(user)` that user, though staff
 * with `sessions:read` may `list`, `search` and `graph` another's. For shared
 * knowledge it gives the tenant and the reader's roles.
 */
export interface MemoryApi {
  /**
   * A list is for one user, and is stored all or nothing. Without `tier`, `roles` make it knowledge, `session` a note
   * and `field` part of the profile. A signed-in user's `lifetime` can only shorten the usual one.
   */
  add: { (memory: NewMemory): Promise<Memory>; (memories: readonly NewMemory[]): Promise<Memory[]> };
  /**
   * Best first, from the user's own and the shared knowledge that they may read. `since` and `until` go by when a thing
   * happened, in UTC unless a zone is given.
   */
  search: (query: string, options?: Given<typeof requests.filter>) => Promise<(Memory & { score: number })[]>;
  /** Newest first. Shared memories are listed when `tier` names them. */
  list: (options?: Given<typeof requests.listing>) => Promise<Memory[]>;
  /** Oldest first. */
  history: (id: string, options?: Place) => Promise<Memory[]>;
  /**
   * It keeps its relations, unless others are given. With `version`, it throws `memory_changed` if there is a newer
   * one.
   */
  correct: (id: string, change: Given<typeof requests.correction>) => Promise<Memory>;
  /** Deletes every version. Says how many memories that were. */
  forget: (which: string | Given<typeof requests.forgetting>, options?: Place) => Promise<{ forgotten: number }>;
  export: (options?: { user?: User }) => Promise<MemoryExport>;
  /** In order of time. */
  graph: (way: Given<typeof requests.way>) => Promise<(Relation & { hops: number; memory: Memory })[]>;
  /**
   * Makes the shared knowledge of this `name`, by default the folder's, what the folder now holds. A file that can no
   * longer be read keeps its passages. What was loaded for `roles` cannot be loaded again without any.
   */
  load: (folder: string, options?: Given<typeof requests.loading>) => Promise<Loaded>;
  /** A good run of an agent with `lessons` leaves one, and a bad rating takes it away again. */
  rate: (runId: string, rating: 'good' | 'bad') => Promise<Memory | undefined>;
  /** Makes every index of every owner anew from the journals, which it verifies. For trusted code only. */
  rebuild: () => Promise<{ owners: number; versions: number }>;
}

const { invalid, read } = requests;
const SHARE = 'memory:share';
const MOST_AT_ONCE = 10_000;

const forbidden = (problem: string, hint: string): LongreinError => new LongreinError('forbidden', problem, hint);
const msOf = (time: string | undefined): number | undefined => (time === undefined ? undefined : Date.parse(time));

function draftOf(given: z.output<typeof requests.newMemory>, by: 'user' | 'operator'): Draft {
  const { lifetime, verified, ...rest } = given;
  const { field, roles, session, at, until } = given;
  const { tier = roles ? 'knowledge' : session ? 'session' : field || verified ? 'profile' : 'event' } = given;
  if (roles && tier !== 'knowledge')
    throw invalid('Only shared knowledge has `roles`.', 'Leave `tier` or `roles` out.');
  if (session && tier !== 'session') throw invalid('Only a note has a `session`.', 'Leave `tier` or `session` out.');
  if (field && given.id) throw invalid('A field is known by its name, and takes no `id`.', 'Leave `id` out.');
  if (until && !(at && at <= until)) throw invalid('`until` needs an `at` before it.', 'Give both.');
  if (verified && by === 'user') throw forbidden('Only trusted code may verify a fact.', 'Leave `verified` out.');
  return { ...rest, tier, verified: verified || undefined, lifetimeMs: toMs(lifetime), source: { by } };
}

export function memoryApi(turns: Turns, viewer: User | undefined): MemoryApi {
  const { library, learner } = turns;
  const { host, store } = library;
  const { deployment, runtime } = host;
  const [by, who] = viewer ? (['user', viewer] as const) : (['operator', 'operator'] as const);

  const isOwn = (user: User): boolean => !viewer || library.ownerOf(user) === library.ownerOf(viewer);

  function open<Schema extends z.ZodType>(schema: Schema, given: unknown = {}): [Act, z.output<Schema>] {
    if (!isRecord(given)) throw invalid('The options are not an object.', "Pass one such as { user: { id: 'u1' } }.");
    const { user: _named, ...rest } = given;
    if (viewer && 'user' in given && !isOwn(userOf(given)))
      throw forbidden(`The user "${viewer.id}" may not name another user.`, 'Leave `user` out.');
    return [{ who, user: viewer ?? userOf(given) }, read(schema, rest)];
  }

  /** Staff read with their own roles, which decide what shared knowledge they see. */
  function openToRead<Schema extends z.ZodType>(schema: Schema, given: unknown = {}): [Act, z.output<Schema>] {
    if (!viewer || !isRecord(given) || !('user' in given) || isOwn(userOf(given))) return open(schema, given);
    const { user: _named, ...rest } = given;
    requireStaff(runtime.services, viewer, userOf(given), READ_SESSIONS);
    return [{ who, user: { ...viewer, id: userOf(given).id } }, read(schema, rest)];
  }

  const mayShare = !viewer || isGranted(deployment.roles, viewer, SHARE);
  function requireSharer(): void {
    if (!mayShare) throw forbidden(`Managing shared memories needs the permission ${SHARE}.`, 'Grant it to a role.');
  }

  const shelfOf = ({ user }: Act, shared = false): Promise<Shelf> =>
    learner.messagesKept(user).then(() => library.shelfOf(user, shared));
  const shelvesOf = ({ user }: Act) => learner.messagesKept(user).then(() => library.shelvesOf(user));
  const isAlive = ({ card }: Entry): boolean => library.nowMs < card.expiresAtMs;

  /** `asManager` lifts the roles, for whoever manages the shared knowledge. */
  function sightOf({ user }: Act, given: z.output<typeof requests.filter>, asManager = false): Allows {
    const { since, until, asOf, tier, field, session } = given;
    const times = { nowMs: library.nowMs, sinceMs: msOf(since), untilMs: msOf(until), asOfMs: msOf(asOf) };
    const roles = asManager ? 'all' : (user.roles ?? []);
    const allows = inSight({ ...times, tier, field, roles, within: session ? { session } : undefined });
    // A lesson comes from another user's run. It is for the agent, and for those who review it.
    return mayShare ? allows : (entry) => entry.card.scope.tier !== 'lesson' && allows(entry);
  }

  async function hand(act: Act, entries: readonly Entry[], action = 'read'): Promise<Memory[]> {
    const opened = await store.open(entries);
    await library.auditRead(
      act,
      opened.map(({ memory }) => memory),
      action,
    );
    return opened.map(({ memory }) => (isOwn(act.user) ? library.show(memory) : library.showToStaff(memory)));
  }

  async function versionsOf(act: Act, id: string, shared = false): Promise<Opened[]> {
    if (shared) requireSharer();
    const { entries, latest } = await shelfOf(act, shared);
    const last = latest.get(read(requests.name, id, 'id'));
    const versions = await store.open(entries.filter((entry) => entry.card.id === id && isAlive(entry)));
    if (last && versions.at(-1) === last) return versions;
    throw new LongreinError('memory_not_found', `There is no memory ${id}.`, 'See `memory.list` or `longrein memory`.');
  }

  async function latestAsSeen(act: Act, id: string, shared: boolean | undefined, version: number | undefined) {
    const { memory } = (await versionsOf(act, id, shared)).at(-1)!;
    if (version === undefined || version === memory.version) return memory;
    throw new LongreinError(
      'memory_changed',
      'This memory has changed since you looked, so nothing was done.',
      'Read it again.',
    );
  }

  async function save(act: Act, drafts: Draft[]): Promise<Memory[]> {
    const shared = drafts.some(({ tier }) => isShared(tier));
    if (shared) requireSharer();
    const originOf = ({ origin, session }: Draft) =>
      origin ?? (session && runtime.addresses.session(act.user, session));
    const saved = await library.save(
      act,
      drafts.map((draft) => ({ ...draft, origin: originOf(draft) })),
    );
    await library.meaning?.embed(await shelfOf(act, shared));
    return saved.map((memory) => library.show(memory));
  }

  async function addAll(given: readonly NewMemory[]): Promise<Memory[]> {
    if (given.length > MOST_AT_ONCE) throw invalid(`That is over ${MOST_AT_ONCE} memories.`, 'Add them in batches.');
    const opened = given
      .map((each) => open(requests.newMemory, each))
      .map(([act, each]) => ({ act, ...draftOf(each, by) }));
    const homes = new Set(
      opened.map(({ act, tier, session }) => `${library.ownerOf(act.user, isShared(tier))}/${session}`),
    );
    if (homes.size > 1)
      throw invalid('The list mixes users, sessions, or shared and personal memories.', 'Add each apart.');
    return opened[0]
      ? save(
          opened[0].act,
          opened.map(({ act, ...draft }) => draft),
        )
      : [];
  }

  const api: MemoryApi = {
    add: (async (given: NewMemory | NewMemory[]) =>
      Array.isArray(given) ? addAll(given) : (await addAll([given]))[0]) as MemoryApi['add'],

    async search(query, options) {
      const [act, given] = openToRead(requests.filter, options);
      const text = read(z.string().max(16_000), query, 'query');
      const wanted = { query: text, limit: given.limit ?? 10, allows: sightOf(act, given) };
      const found = await search(library, await shelvesOf(act), { ...wanted, patience: runtime.services.closing });
      const memories = await hand(
        act,
        found.map(({ entry }) => entry),
      );
      return memories.map((memory, place) => ({ ...memory, score: found[place]!.score }));
    },

    async list(options) {
      const [act, { after, ...given }] = openToRead(requests.listing, options);
      const { entries } = await shelfOf(act, isShared(given.tier ?? 'event'));
      const found = entries.filter(sightOf(act, given, mayShare)).reverse();
      const from = found.findIndex(({ card }) => card.id === after) + 1;
      if (after !== undefined && from === 0) throw invalid('`after` names no memory of this list.', 'Start it again.');
      return hand(act, found.slice(from, from + (given.limit ?? 100)));
    },

    async history(id, options) {
      const [act, { shared }] = open(requests.place, options);
      return hand(act, await versionsOf(act, id, shared));
    },

    async correct(id, change) {
      const [act, { text, shared, version, ...given }] = open(requests.correction, change);
      const latest = await latestAsSeen(act, id, shared, version);
      const { tier, field, session, agent, roles, at, until, origin } = latest;
      const { relations = latest.relations } = given;
      const kept = tier === 'event' ? { at, until } : tier === 'lesson' ? { origin } : {};
      return (
        await save(act, [{ id, text, tier, field, session, agent, roles, relations, ...kept, source: { by } }])
      )[0]!;
    },

    async forget(which, options) {
      const named = typeof which === 'string' ? { id: which } : which;
      const [act, { id, field, all, shared, version }] = open(requests.forgetting, { ...options, ...named });
      if ([id, field, all].filter(Boolean).length !== 1)
        throw invalid('It is not clear what to forget.', 'Give one of `id`, `field` and `all: true`.');
      if (id && version) await latestAsSeen(act, id, shared, version);
      if (shared) requireSharer();
      else if (all) await learner.dropAllOf(act.user);
      const meant = [...(await shelfOf(act, shared)).latest.values()].filter(
        ({ card }) => all ?? (field ? entityKey(card.scope.field ?? '') === entityKey(field) : card.id === id),
      );
      if (shared)
        await library.remove(
          act,
          meant.map(({ card }) => card.id),
          true,
        );
      else await forgetOwn(library, learner, act, await store.open(meant));
      return { forgotten: meant.length };
    },

    async export(options) {
      const [act] = open(z.strictObject({}), options);
      return toJsonLd(await hand(act, (await shelfOf(act)).entries.filter(isAlive), 'export'));
    },

    async graph(options) {
      const [act, { from, hops = 2, limit = 1000, types, ...range }] = openToRead(requests.way, options);
      const way = { from: [from], hops, limit, types, sinceMs: msOf(range.since), untilMs: msOf(range.until) };
      const found = await walk(await shelvesOf(act), way, sightOf(act, range), library.around);
      await store.open(found.map(({ entry }) => entry));
      const edges = found.filter(({ entry }) => entry.memory).sort((a, b) => a.entry.card.atMs - b.entry.card.atMs);
      const memories = await hand(
        act,
        edges.map(({ entry }) => entry),
      );
      return edges.map((edge, at) => ({
        ...memories[at]!.relations![edge.place]!,
        hops: edge.hops,
        memory: memories[at]!,
      }));
    },

    async load(folder, options) {
      if (viewer) throw forbidden('Only trusted code may read a folder.', 'Use `longrein memory load`.');
      const [act, given] = open(requests.loading, options);
      return loadFolder(library, act, { ...given, folder: read(z.string().min(1), folder, 'folder') });
    },

    async rate(runId, rating) {
      requireSharer();
      const isGood = read(z.enum(['good', 'bad']), rating, 'rating') === 'good';
      return rate(turns, viewer, read(requests.name, runId, 'runId'), isGood);
    },

    async rebuild() {
      if (viewer) throw forbidden('Only trusted code may rebuild memory.', 'Use `longrein memory rebuild`.');
      await recordAudit(host, { who, action: 'memory.rebuild', object: 'store', verdict: 'allowed' });
      const rebuilt = { owners: 0, versions: 0 };
      for await (const [owner, versions] of rebuild(host)) {
        const shelf = await store.shelf(owner);
        await library.meaning?.embed(shelf);
        await (shelf.linked.length > 0 ? library.mirror?.rebuild(owner) : library.mirror?.removed(owner));
        rebuilt.owners++;
        rebuilt.versions += versions;
      }
      return rebuilt;
    },
  };

  const recorded = Object.entries(api).map(([name, method]: [string, (...args: unknown[]) => Promise<unknown>]) => [
    name,
    (...args: unknown[]) => recordingRefusal(runtime.services, who, `memory.${name}`, 'memory', () => method(...args)),
  ]);
  return Object.fromEntries(recorded) as MemoryApi;
}
