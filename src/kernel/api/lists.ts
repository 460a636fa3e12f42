// `harness.runs`, `harness.waits` and `harness.sessions`.
import { check } from '../../base/config/check.ts';
import { objectSource } from '../../base/config/source.ts';
import { LongreinError } from '../../base/errors.ts';
import { checkUser, type User, userOf } from '../../base/identity.ts';
import type { Message } from '../../base/messages/message.ts';
import { suggest } from '../../base/spelling.ts';
import type { Page, Scope } from '../journal/store.ts';
import { type RunEvent, runNotFound, type SessionInfo, waitNotFound } from '../runtime/records.ts';
import { type Run, RUN_STATUSES, type RunStatus, type Wait } from '../runtime/run.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { deleteSession, importSession } from '../runtime/session-changes.ts';
import { type Following, type SessionEvent, sessionEvents } from '../runtime/talk/stream.ts';
import { type HandoverApi, handoverApi } from './handover.ts';
import { checkName } from './tasks.ts';
import { pointInTime } from './times.ts';

/** Lists are newest first. `before` is the `id` of the last item of the page before. */
export type ListFilter = { limit?: number; before?: string; user?: User; tenant?: string };

/** Each is a date, a time with its zone, or an age such as `'24h'`. `until` is left out. */
type Period = { since?: Date | string; until?: Date | string };

export interface RunsApi<Events = never> {
  /** Throws `run_not_found`. */
  get(id: string): Promise<Run>;
  list(
    filter?: ListFilter & {
      session?: string;
      status?: RunStatus | RunStatus[];
      agent?: string;
      workflow?: string;
    } & Period,
  ): Promise<Run[]>;
  /** The run's part of the journal, oldest first. */
  events(id: string): Promise<RunEvent<Events>[]>;
}

export interface WaitsApi {
  /** Also one that is closed, with who closed it and what became of its call. Throws `wait_not_found`. */
  get(id: string): Promise<Wait>;
  /** The open ones. `decidable` leaves out timers. In either order, `before` names the end of the page before. */
  list(
    filter?: ListFilter & {
      session?: string;
      runId?: string;
      kind?: Wait['kind'];
      decidable?: boolean;
      order?: 'newest' | 'oldest';
    },
  ): Promise<Wait[]>;
}

export interface SessionsApi extends HandoverApi {
  list(filter?: ListFilter): Promise<SessionInfo[]>;
  /** All that has been said and has happened in the conversation, and then what follows, until `signal` aborts. */
  events(session: string, options?: { user?: User } & Following): AsyncIterable<SessionEvent>;
  /** The conversation, oldest first. A turn with calls appears once all of them have their results. */
  messages(session: string, options?: { user?: User }): Promise<Message[]>;
  /** Appends OpenAI or AI SDK messages to the session, and runs nothing. */
  import(history: { session: string; user?: User; messages: readonly unknown[] }): Promise<void>;
  /** Cancels the session's runs and blanks its records. */
  delete(session: string, options?: { user?: User }): Promise<void>;
  delete(which: { session: string; user?: User }): Promise<void>;
}

export const DEFAULT_PAGE = 50;
const LARGEST_PAGE = 10_000;

const invalid = (problem: string, hint: string): LongreinError => new LongreinError('invalid_filter', problem, hint);

/** A misspelt key or an undefined `user` is refused, since ignoring it would list everyone's items. */
export function checkFilter(
  { addresses }: Runtime,
  filter: ListFilter & { session?: string },
  own: string[],
  within: Scope,
): Page & Scope & { nameId?: string } {
  const keys = ['limit', 'before', 'user', 'tenant', ...own];
  const stray = Object.keys(filter).find((key) => !keys.includes(key));
  if (stray) throw invalid(`The filter has the unknown key "${stray}".`, suggest(stray, keys));
  const { limit = DEFAULT_PAGE, before, tenant, session } = filter;
  if (!Number.isInteger(limit) || limit < 1 || limit > LARGEST_PAGE) {
    throw invalid(
      `\`limit\` is not a whole number from 1 to ${LARGEST_PAGE}.`,
      'Page through longer lists with `before`.',
    );
  }
  const scope = addresses.scope({ user: 'user' in filter ? checkUser(filter.user) : undefined, tenant });
  // A filter can narrow what its caller may see. Outside of that it matches nothing.
  const both = (asked?: string, allowed?: string) =>
    allowed === undefined || asked === undefined || asked === allowed ? (allowed ?? asked) : '';
  return {
    owner: both(scope.owner, within.owner),
    tenant: both(scope.tenant, within.tenant),
    limit,
    before,
    nameId: session === undefined ? undefined : addresses.name(session),
  };
}

function checkStatuses(status: RunStatus | RunStatus[] | undefined): RunStatus[] | undefined {
  const statuses = [status ?? []].flat();
  const stray = statuses.find((each) => !RUN_STATUSES.includes(each));
  if (stray) throw invalid(`"${stray}" is not a status.`, suggest(stray, RUN_STATUSES));
  return statuses.length > 0 ? statuses : undefined;
}

export function runsApi(runtime: Runtime, within: Scope = {}): RunsApi {
  const { records } = runtime;
  const timeOf = (period: Period, end: keyof Period): number | undefined =>
    period[end] === undefined
      ? undefined
      : check(pointInTime(runtime.services.clock), period[end], objectSource(end), 'invalid_filter');
  async function requireRun(id: string) {
    const row = await records.findRun(checkName(id, 'id'), within);
    if (!row) throw runNotFound(id);
    return row;
  }
  return {
    get: (id) => runtime.operate(async () => records.currentRun(await requireRun(id))),
    events: (id) => runtime.operate(async () => records.events(await requireRun(id))),
    list: (filter = {}) =>
      runtime.operate(() =>
        records.listedRuns({
          ...checkFilter(runtime, filter, ['session', 'status', 'agent', 'workflow', 'since', 'until'], within),
          sinceMs: timeOf(filter, 'since'),
          untilMs: timeOf(filter, 'until'),
          name: filter.agent ?? filter.workflow,
          statuses: checkStatuses(filter.status),
        }),
      ),
  };
}

export function waitsApi(runtime: Runtime, within: Scope = {}): WaitsApi {
  function isOldestFirst(order = 'newest'): boolean {
    if (order !== 'newest' && order !== 'oldest')
      throw invalid(`"${order}" is not an order.`, "Use 'newest' or 'oldest'.");
    return order === 'oldest';
  }
  return {
    get: (id) =>
      runtime.operate(async () => {
        const row = await runtime.records.findWait(checkName(id, 'id'), within);
        if (!row) throw waitNotFound(id);
        return runtime.records.waitWithHistory(row);
      }),
    list: (filter = {}) =>
      runtime.operate(() =>
        runtime.records.waits({
          ...checkFilter(runtime, filter, ['session', 'runId', 'kind', 'decidable', 'order'], within),
          oldestFirst: isOldestFirst(filter.order),
          runId: filter.runId,
          kind: filter.kind,
          decidable: filter.decidable,
        }),
      ),
  };
}

export function sessionsApi(runtime: Runtime, within: Scope = {}): SessionsApi {
  const { records, addresses } = runtime;
  return {
    list: (filter = {}) => runtime.operate(() => records.sessions(checkFilter(runtime, filter, [], within))),
    ...handoverApi(runtime),
    events: (session, options = {}) =>
      sessionEvents(runtime.services, addresses.session(userOf(options), checkName(session, 'session')), options),
    messages: (session, options = {}) =>
      runtime.operate(() => records.messages(addresses.session(userOf(options), checkName(session, 'session')))),
    import: (history) =>
      runtime.operate(() => {
        if (!Array.isArray(history.messages)) {
          throw new LongreinError('invalid_messages', '`messages` is not a list.', 'Pass OpenAI or AI SDK messages.');
        }
        return importSession(runtime, userOf(history), checkName(history.session, 'session'), history.messages);
      }),
    delete: (which: string | { session: string; user?: User }, options: { user?: User } = {}) =>
      runtime.operate(() => {
        const [session, owner] = typeof which === 'object' ? [which.session, which] : [which, options];
        return deleteSession(runtime, userOf(owner), checkName(session, 'session'));
      }),
  };
}
