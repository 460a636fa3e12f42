// `harness.memory`.
import { basename, resolve } from 'node:path';
import * as z from 'zod';
import { recordingRefusal } from '../../api/refusals.ts';
import { LongreinError } from '../../errors.ts';
import { isRecord, toText } from '../../json.ts';
import { readFolder } from '../../memory/folder.ts';
import { walk } from '../../memory/graph.ts';
import { type MemoryExport, toJsonLd } from '../../memory/json-ld.ts';
import { type Draft, isShared, type Memory, type Relation } from '../../memory/memory.ts';
import { type Entry, entityKey, isInSight, type Shelf } from '../../memory/shelf.ts';
import { runNotFound } from '../../runtime/records.ts';
import { type User, userOf } from '../../security/identity.ts';
import { isGranted } from '../../security/permissions.ts';
import { toMs } from '../../units.ts';
import { lessonOf } from './distil.ts';
import type { Act } from './library.ts';
import * as requests from './requests.ts';
import type { Turns } from './turns.ts';

type Given<Schema extends z.ZodType> = z.input<Schema> & { user?: User };
type Place = Given<typeof requests.place>;

export type NewMemory = Given<typeof requests.newMemory>;

/**
 * `user` is whose memories are meant, `local` if left out, and under `harness.as(user)` always that user. For shared
 * knowledge it gives the tenant and the reader's roles.
 */
export interface MemoryApi {
  /** A list is for one user, and is stored all or nothing. */
  add: { (memory: NewMemory): Promise<Memory>; (memories: readonly NewMemory[]): Promise<Memory[]> };
  /** Best first, from the user's own and the shared knowledge that they may read. */
  search: (query: string, options?: Given<typeof requests.filter>) => Promise<(Memory & { score: number })[]>;
  /** Newest first. Shared memories are listed when `tier` names them. */
  list: (options?: Given<typeof requests.listing>) => Promise<Memory[]>;
  /** Oldest first. */
  history: (id: string, options?: Place) => Promise<Memory[]>;
  correct: (id: string, change: Given<typeof requests.correction>) => Promise<Memory>;
  /** Deletes every version. Says how many memories that were. */
  forget: (which: string | Given<typeof requests.forgetting>, options?: Place) => Promise<{ forgotten: number }>;
  export: (options?: { user?: User }) => Promise<MemoryExport>;
  /** In order of time. */
  graph: (way: Given<typeof requests.way>) => Promise<(Relation & { hops: number; memory: Memory })[]>;
  /** Makes the shared knowledge of this `name`, by default the folder's, what the folder now holds. */
  load: (folder: string, options?: Given<typeof requests.loading>) => Promise<{ passages: number; removed: number }>;
  /** A good run of an agent with `lessons` leaves one, and a bad rating takes it away again. */
  rate: (runId: string, rating: 'good' | 'bad') => Promise<Memory | undefined>;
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

export function memoryApi({ library, learner }: Turns, viewer: User | undefined): MemoryApi {
  const { deployment, runtime, journal } = library.host;
  const [by, who] = viewer ? (['user', viewer] as const) : (['operator', 'operator'] as const);

  function open<Schema extends z.ZodType>(schema: Schema, given: unknown = {}): [Act, z.output<Schema>] {
    if (!isRecord(given)) throw invalid('The options are not an object.', "Pass one such as { user: { id: 'u1' } }.");
    const { user: _named, ...rest } = given;
    if (viewer && 'user' in given && library.ownerOf(userOf(given)) !== library.ownerOf(viewer))
      throw forbidden(`The user "${viewer.id}" may not name another user.`, 'Leave `user` out.');
    return [{ who, user: viewer ?? userOf(given) }, read(schema, rest)];
  }

  const mayShare = !viewer || isGranted(deployment.roles, viewer, SHARE);
  function requireSharer(): void {
    if (!mayShare) throw forbidden(`Managing shared memories needs the permission ${SHARE}.`, 'Grant it to a role.');
  }

  const shelfOf = ({ user }: Act, shared = false): Promise<Shelf> =>
    learner.messagesKept(user).then(() => library.shelfOf(user, shared));
  const shelvesOf = (act: Act) => Promise.all([shelfOf(act), shelfOf(act, true)]);
  const isAlive = ({ expiresAtMs }: Entry): boolean => library.nowMs < expiresAtMs;

  /** `asKeeper` lifts the roles, for whoever manages the shared knowledge. */
  function sightOf({ user }: Act, given: z.output<typeof requests.filter>, asKeeper = false) {
    const { since, until, asOf, tier, field, session } = given;
    const times = { nowMs: library.nowMs, sinceMs: msOf(since), untilMs: msOf(until), asOfMs: msOf(asOf) };
    const sight = { ...times, tier, field, roles: user.roles ?? [], within: session ? { session } : undefined };
    return (entry: Entry) => isInSight(asKeeper ? { ...sight, roles: entry.memory.roles ?? [] } : sight, entry);
  }

  async function hand(act: Act, entries: readonly Entry[], action = 'read'): Promise<Memory[]> {
    await library.audit(act, action, [...new Set(entries.map(({ memory }) => memory.id))]);
    return entries.map(({ memory }) => library.show(memory));
  }

  async function versionsOf(act: Act, id: string, shared = false): Promise<Entry[]> {
    if (shared) requireSharer();
    const versions = (await shelfOf(act, shared)).versions.get(read(requests.name, id, 'id'));
    if (versions && isAlive(versions.at(-1)!)) return versions.filter(isAlive);
    throw new LongreinError('memory_not_found', `There is no memory ${id}.`, 'See `memory.list` or `longrein memory`.');
  }

  async function save(act: Act, drafts: Draft[]): Promise<Memory[]> {
    const shared = drafts.some(({ tier }) => isShared(tier));
    if (shared) requireSharer();
    const session = drafts[0]?.session;
    const saved = await library.save(act, drafts, { origin: session && runtime.addresses.session(act.user, session) });
    if (deployment.embedder) await library.embed(await shelfOf(act, shared));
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
      const [act, given] = open(requests.filter, options);
      const text = read(z.string().max(16_000), query, 'query');
      const found = (await library.search(await shelvesOf(act), text, sightOf(act, given))).slice(0, given.limit ?? 10);
      const memories = await hand(
        act,
        found.map(({ entry }) => entry),
      );
      return memories.map((memory, place) => ({ ...memory, score: found[place]!.score }));
    },

    async list(options) {
      const [act, { after, ...given }] = open(requests.listing, options);
      const { entries } = await shelfOf(act, isShared(given.tier ?? 'event'));
      const found = entries.filter(sightOf(act, given, mayShare)).reverse();
      const from = found.findIndex(({ memory }) => memory.id === after) + 1;
      if (after !== undefined && from === 0) throw invalid('`after` names no memory of this list.', 'Start it again.');
      return hand(act, found.slice(from, from + (given.limit ?? 100)));
    },

    async history(id, options) {
      const [act, { shared }] = open(requests.place, options);
      return hand(act, await versionsOf(act, id, shared));
    },

    async correct(id, change) {
      const [act, { text, shared }] = open(requests.correction, change);
      const { tier, field, session, agent, roles, at, until } = (await versionsOf(act, id, shared)).at(-1)!.memory;
      const dates = tier === 'event' ? { at, until } : {};
      return (await save(act, [{ id, text, tier, field, session, agent, roles, ...dates, source: { by } }]))[0]!;
    },

    async forget(which, options) {
      const named = typeof which === 'string' ? { id: which } : which;
      const [act, { id, field, all, shared }] = open(requests.forgetting, { ...options, ...named });
      if ([id, field, all].filter(Boolean).length !== 1)
        throw invalid('It is not clear what to forget.', 'Give one of `id`, `field` and `all: true`.');
      if (shared) requireSharer();
      else if (all) await learner.dropAllOf(act.user);
      const { versions } = await shelfOf(act, shared);
      const meant = [...versions.values()]
        .map((each) => each.at(-1)!.memory)
        .filter((memory) => all ?? (field ? entityKey(memory.field ?? '') === entityKey(field) : memory.id === id));
      // A job that is tried again would bring it back.
      if (!all) await learner.drop(meant.flatMap(({ source }) => source.runId ?? []));
      await library.remove(
        act,
        meant.map((memory) => memory.id),
        shared,
      );
      return { forgotten: meant.length };
    },

    async export(options) {
      const [act] = open(z.strictObject({}), options);
      return toJsonLd(await hand(act, (await shelfOf(act)).entries.filter(isAlive), 'export'));
    },

    async graph(options) {
      const [act, { from, hops = 2, limit = 1000, types, ...range }] = open(requests.way, options);
      const edges = walk(await shelvesOf(act), { from: [from], hops, limit, types }, sightOf(act, range));
      edges.sort((a, b) => a.entry.atMs - b.entry.atMs);
      const memories = await hand(
        act,
        edges.map(({ entry }) => entry),
      );
      return edges.map((edge, place) => {
        const memory = memories[place]!;
        return { ...memory.relations![edge.entry.memory.relations!.indexOf(edge.relation)]!, hops: edge.hops, memory };
      });
    },

    async load(folder, options) {
      if (viewer) throw forbidden('Only trusted code may read a folder.', 'Use `longrein memory load`.');
      const path = resolve(read(z.string().min(1), folder, 'folder'));
      const [act, { roles, name = basename(path) }] = open(requests.loading, options);
      const drafts = (await readFolder(path)).map(({ file, number, text }): Draft => {
        const source = { by: 'file', file: `${name}/${file}` } as const;
        return { id: `${source.file}#${number}`, tier: 'knowledge', text, roles, source };
      });
      await save(act, drafts);
      const kept = new Set(drafts.map(({ id }) => id));
      const { versions } = await shelfOf(act, true);
      const stale = [...versions].filter(
        ([id, [first]]) => !kept.has(id) && first?.memory.source.file?.startsWith(`${name}/`),
      );
      await library.remove(
        act,
        stale.map(([id]) => id),
        true,
      );
      return { passages: drafts.length, removed: stale.length };
    },

    async rate(runId, rating) {
      requireSharer();
      read(z.enum(['good', 'bad']), rating, 'rating');
      const { records, addresses } = runtime;
      const stored = await records.findRun(
        read(requests.name, runId, 'runId'),
        viewer && { tenant: addresses.tenant(viewer.tenant) },
      );
      if (!stored) throw runNotFound(runId);
      const { user, agent = '', status, input, text: answer } = await records.openRun(stored);
      const id = `mem_${journal.keyring.pseudonym('lesson', runId).slice(0, 12)}`;
      if (!learner.byAgent.get(agent)?.lessons)
        throw invalid('The run is not of an agent that learns lessons.', 'Give the agent `memory: { lessons: true }`.');
      if (rating === 'bad') return library.remove({ who, user }, [id], true).then(() => undefined);
      const guards = (await records.state(stored.session))?.guards;
      if (status !== 'completed' || !guards || guards.untrustedBy) return undefined;
      const tools = (await records.events(stored)).flatMap((event) =>
        event.type === 'tool.started' ? event.tool : [],
      );
      const text = await lessonOf(
        library,
        { user, agent, runId, guards },
        { task: toText(input), tools: tools.join(', '), answer },
      );
      return text
        ? (await save({ who, user }, [{ id, tier: 'lesson', agent, text, source: { by: 'extraction' } }]))[0]
        : undefined;
    },
  };

  const recorded = Object.entries(api).map(([name, method]: [string, (...args: unknown[]) => Promise<unknown>]) => [
    name,
    (...args: unknown[]) => recordingRefusal(runtime.services, who, `memory.${name}`, 'memory', () => method(...args)),
  ]);
  return Object.fromEntries(recorded) as MemoryApi;
}
