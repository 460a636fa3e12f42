// Reading runs, waits and sessions. It takes no lease and changes nothing.
import { LRUCache } from 'lru-cache';
import { codeOf, LongreinError } from '../../base/errors.ts';
import type { Message } from '../../base/messages/message.ts';
import { sameBytes } from '../journal/chain.ts';
import type { Journal } from '../journal/journal.ts';
import type { Page, RunFilter, Scope, SessionRow, StoredRun, StoredWait, WaitFilter } from '../journal/store.ts';
import { labelPlace, type SessionLabel } from './addresses.ts';
import type { InboxMessage, JournalEvent } from './events.ts';
import type { SessionFolder } from './fold/folder.ts';
import { messageOfLine } from './fold/talk.ts';
import { inboxPlace } from './inbox.ts';
import { runPlace, waitPlace } from './indexes.ts';
import { findOrphans, listWithOrphans } from './orphans.ts';
import { hasEnded, type Run, type RunStatus, type Wait } from './run.ts';
import type { SessionState } from './state.ts';
import { childOf, isoTime } from './views.ts';
import { contextOf, type Show, type WaitContext } from './wait-context.ts';
import { closureOf, WaitHistory } from './wait-history.ts';

export type SessionInfo = SessionLabel & { id: string; createdAt: string; updatedAt: string };

/** A journal event, with the number of the record that holds it. */
export type RunEvent<Others = never> = JournalEvent<Others> & { seq: number };

export const runNotFound = (id: string): LongreinError =>
  new LongreinError(
    'run_not_found',
    `There is no run ${id}.`,
    'List the runs with `harness.runs.list()` or `longrein runs`.',
  );

export const LIST_WAITS = 'List the open waits with `harness.waits.list()` or `longrein waits`.';

export const waitNotFound = (id: string): LongreinError =>
  new LongreinError('wait_not_found', `There is no wait ${id}.`, LIST_WAITS);

function runIdOf(event: JournalEvent): string | undefined {
  if (event.type === 'task.accepted') return event.task.runId;
  return 'runId' in event ? event.runId : undefined;
}

const belongsToSession = ({ type }: JournalEvent): boolean =>
  /^(messages\.imported|session\.(deleted|held|released)|staff\.said|reply\.\w+)$/.test(type);

/** A wait may be settled, and a call with an unknown outcome may return, long after their run has ended. */
const mayEchoLater = ({ type }: JournalEvent): boolean => type === 'wait.opened' || type === 'tool.doubted';

/** More are read with one query. */
const FEW_WAITS = 4;

type Load = { row: SessionRow; state: Promise<SessionState> };

export class Records {
  readonly #journal: Journal;
  readonly #folder: SessionFolder;
  /** A page of one session's runs needs its state for each of them, in order to mask them. */
  readonly #loads = new LRUCache<string, Load>({ max: 16, ttl: 2000, ttlAutopurge: true });

  readonly #show: Show;

  constructor(journal: Journal, folder: SessionFolder, show: Show) {
    this.#show = show;
    this.#folder = folder;
    this.#journal = journal;
    journal.keyring.onErasure(() => this.#loads.clear());
  }

  async findRun(id: string, scope: Scope = {}): Promise<StoredRun | undefined> {
    return (await this.#journal.store.listRuns({ ...scope, id, limit: 1 }))[0];
  }

  async findWait(id: string, scope: Scope = {}): Promise<StoredWait | undefined> {
    return (await this.#journal.store.listWaits({ ...scope, id, limit: 1 }))[0];
  }

  /** The run as of its last change of status, less the waits that have been decided since. */
  async openRun(row: StoredRun): Promise<Run> {
    const key = await this.#journal.keyring.keyById(row.keyId);
    const run = key.unsealJson<Run>(runPlace(row.id), row.view);
    return this.withCurrentWaits({ ...run, sources: run.sources ?? [], status: row.status as RunStatus });
  }

  /** Leaves out the waits that have closed, and brings up those of children. */
  async withCurrentWaits(run: Run): Promise<Run> {
    if (run.waits.length === 0) return run;
    const open = run.waits.length > FEW_WAITS ? await this.#openBeside(run.id) : undefined;
    const current = async (wait: Wait): Promise<Wait[]> => {
      const childId = childOf(wait);
      const child = childId === undefined ? undefined : await this.findRun(childId);
      if (child) return (await this.openRun(child)).waits;
      const row = open ? open.get(wait.id) : await this.findWait(wait.id);
      return row?.status === 'open' ? [await this.openWait(row)] : [];
    };
    const waits = (await Promise.all(run.waits.map(current))).flat();
    // One unknown outcome may hold several of its children.
    return { ...run, waits: [...new Map(waits.map((wait) => [wait.id, wait])).values()] };
  }

  /** By id, the open waits of the run's session. */
  async #openBeside(runId: string): Promise<Map<string, StoredWait> | undefined> {
    const { store } = this.#journal;
    const run = await this.findRun(runId);
    const session = run && (await store.readSession(run.session));
    if (!session) return undefined;
    const rows = await store.listWaits({ owner: session.owner, nameId: session.nameId, limit: 2 ** 31 - 1 });
    return new Map(rows.map((row) => [row.id, row]));
  }

  async openWait(row: StoredWait): Promise<Wait> {
    const wait = (await this.#journal.keyring.keyById(row.keyId)).unsealJson<Wait>(waitPlace(row.id), row.view);
    const hasContext = row.status === 'open' && ['approval', 'review', 'unknown-outcome'].includes(wait.kind);
    try {
      return hasContext ? { ...wait, ...(await this.contextOf(row.session, row.id)) } : wait;
    } catch (error) {
      // One damaged journal must not take a whole list with it. Deciding its wait still fails.
      if (codeOf(error) === 'store_corrupt') return wait;
      throw error;
    }
  }

  contextOf(sessionId: string, waitId: string, load = (id: string) => this.state(id)): Promise<WaitContext> {
    // A context asks for a state several times, and a page of waits has more sessions than `#loads` keeps.
    const states = new Map<string, ReturnType<typeof load>>();
    const loadOnce = (id: string) => states.get(id) ?? states.set(id, load(id)).get(id)!;
    return contextOf(sessionId, waitId, loadOnce, this.#show);
  }

  /** The decisions on a wait that are stored, and that its session has yet to read. */
  async unreadDecisions({ id, session, keyId }: StoredWait): Promise<Extract<InboxMessage, { type: 'decision' }>[]> {
    const { store, keyring } = this.#journal;
    const row = await store.readSession(session);
    if (!row || row.posted === row.taken) return [];
    const key = await keyring.keyById(keyId);
    return (await store.readInbox(session, row.taken)).flatMap(({ payload }) => {
      const message = key.unsealJson<InboxMessage>(inboxPlace(session), payload);
      return message.type === 'decision' && message.waitId === id ? [message] : [];
    });
  }

  /** An open wait, or a closed one with how it ended. */
  async waitWithHistory(row: StoredWait): Promise<Wait> {
    const wait = await this.openWait(row);
    if (row.status === 'open') return wait;
    // Read first, so that a decision which is taken up meanwhile is found in one place or the other.
    const unread = (await this.unreadDecisions(row)).at(-1);
    const [session, run] = await Promise.all([this.#journal.store.readSession(row.session), this.findRun(row.runId)]);
    const history = new WaitHistory(wait);
    const take = (events: JournalEvent[]): void => {
      for (const event of events) history.take(event);
    };
    if (session) await this.#journal.read(session, (run?.firstSeq ?? 1) - 1, take);
    const closed = history.closed ?? (unread?.atMs === undefined ? undefined : closureOf(unread.verdict, unread.atMs));
    return { ...wait, actions: [], ...(closed && { closed }), ...(history.outcome && { outcome: history.outcome }) };
  }

  /** A running run's row is not rewritten at every step, so its progress comes from the journal. */
  async currentRun(row: StoredRun): Promise<Run> {
    const state = row.status === 'running' ? await this.state(row.session) : undefined;
    if (state?.run?.task.runId !== row.id) return this.openRun(row);
    const run = await this.withCurrentWaits(this.#folder.runView(state, state.run));
    return run.status === 'running' && (await findOrphans(this.#journal.store, [row])).size > 0
      ? { ...run, status: 'queued' }
      : run;
  }

  /** As users see them: a run whose process is gone is queued. */
  async listedRuns(filter: RunFilter): Promise<Run[]> {
    return Promise.all((await listWithOrphans(this.#journal.store, filter)).map((row) => this.openRun(row)));
  }

  async runs(filter: RunFilter): Promise<Run[]> {
    return Promise.all((await this.#journal.store.listRuns(filter)).map((row) => this.openRun(row)));
  }

  async waits(filter: WaitFilter): Promise<Wait[]> {
    return Promise.all((await this.#journal.store.listWaits(filter)).map((row) => this.openWait(row)));
  }

  async sessions(filter: Page & Scope): Promise<SessionInfo[]> {
    const rows = await this.#journal.store.listSessions(filter);
    return Promise.all(
      rows.map(async ({ id, keyId, label, createdAtMs, updatedAtMs }) => ({
        id,
        ...(await this.#journal.keyring.keyById(keyId)).unsealJson<SessionLabel>(
          labelPlace(id),
          label ?? new Uint8Array(),
        ),
        createdAt: isoTime(createdAtMs),
        updatedAt: isoTime(updatedAtMs),
      })),
    );
  }

  /** As of the session's last commit. Readers share it, so it must not be changed. */
  async state(sessionId: string): Promise<SessionState | undefined> {
    const copy = this.#journal.fetchCopy(sessionId);
    const row = await this.#journal.store.readSession(sessionId);
    if (!row) return undefined;
    const last = this.#loads.get(sessionId);
    if (last?.row.keyId === row.keyId && sameBytes(last.row.head, row.head)) return last.state;
    const state = this.#journal.load(row, this.#folder, copy).then((folded) => folded.state);
    this.#loads.set(sessionId, { row, state });
    state.catch(() => this.#loads.delete(sessionId));
    return state;
  }

  /** The whole conversation, also where the model's own view of it has been shortened. */
  async messages(sessionId: string): Promise<Message[]> {
    const row = await this.#journal.store.readSession(sessionId);
    if (!row) return [];
    const state = this.#folder.initial();
    await this.#journal.read<JournalEvent>(row, 0, (events) => {
      for (const event of events) if (!this.#folder.isModelOnly(event)) this.#folder.fold(state, event);
    });
    return [...state.history, ...state.talk.unread.map(messageOfLine)];
  }

  async events(run: StoredRun): Promise<RunEvent[]> {
    const row = await this.#journal.store.readSession(run.session);
    if (!row || run.firstSeq === null) return [];
    const found: RunEvent[] = [];
    let latestRunId: string | undefined;
    const take = (events: JournalEvent[], seq: number): boolean => {
      for (const event of events) {
        if (event.type === 'run.started' || event.type === 'run.takenUp') latestRunId = event.runId;
        if (!belongsToSession(event) && (runIdOf(event) ?? latestRunId) === run.id) found.push({ ...event, seq });
      }
      return seq !== run.lastSeq || !hasEnded(run.status as RunStatus) || found.some(mayEchoLater);
    };
    await this.#journal.read(row, run.firstSeq - 1, take, run.lastSeq ?? undefined);
    return found;
  }
}
