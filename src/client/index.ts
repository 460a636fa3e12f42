// `longrein/client`: the HTTP API for Node and browsers. It imports only types from the rest of the package.
import type { Artifact, LiveEvent, Run, RunStatus, Wait } from '../kernel/runtime/run.ts';
import type { PromptInfo } from '../plugins/prompts/api.ts';
import type { ToolInfo } from '../plugins/toolbox/api.ts';
import type { Message } from '../base/messages/message.ts';
import type { SessionInfo } from '../kernel/runtime/records.ts';
import type { AuditRecord } from '../kernel/runtime/audit-entry.ts';
import type { TaskBody } from '../app/server/routes/runs.ts';
import type { DecisionBody } from '../app/server/routes/waits.ts';
import { ApiError, type ClientOptions, Connection } from './connection.ts';
import { readEvents } from './events.ts';

export { ApiError, type ClientOptions };
export type { Artifact, DecisionBody as Decision, LiveEvent, Message, Run, TaskBody as Task, Wait };

type Page = { limit?: number; before?: string };
/** Aborting `signal` stops the waiting, and not the run: `cancel` does that. */
type Abortable = { signal?: AbortSignal };

const at = (parts: TemplateStringsArray, ...ids: string[]): string => String.raw(parts, ...ids.map(encodeURIComponent));

/** With a key, a request whose answer was lost can be sent again without starting a second run. */
function keyed<Body extends { idempotencyKey?: string }>(body: Body): Body & { idempotencyKey: string } {
  // `randomUUID` is missing on pages that are served over plain HTTP.
  const fresh = () => crypto.getRandomValues(new Uint32Array(4)).join('-');
  return { ...body, idempotencyKey: body.idempotencyKey ?? fresh() };
}

export function createClient(options: ClientOptions) {
  const api = new Connection(options);
  const get = <T>(path: string, query?: object) => api.json<T>({ method: 'GET', path, query, isRepeatable: true });
  const post = <T>(path: string, body: object = {}) => api.json<T>({ method: 'POST', path, body });
  const start = (task: TaskBody) => ({ method: 'POST', path: '/v1/runs', body: keyed(task), isRepeatable: true });
  const eventsOf = (id: string) => ({ method: 'GET', path: at`/v1/runs/${id}/events`, isRepeatable: true });

  return {
    /** Resolves when the run ends or waits. */
    async execute<Output = unknown>(task: TaskBody, { signal }: Abortable = {}): Promise<Run<Output>> {
      // A stream has heartbeats, where a proxy would cut a long silent request.
      const events = readEvents(api, { ...start(task), signal }, eventsOf);
      for (;;) {
        const next = await events.next();
        if (next.done) return next.value as Run<Output>;
      }
    },
    /** Live events. After a broken connection it goes on where it was. */
    stream: (task: TaskBody, { signal }: Abortable = {}) => readEvents(api, { ...start(task), signal }, eventsOf),
    submit: (task: TaskBody) => api.json<Run>({ ...start(task), headers: { prefer: 'respond-async' } }),
    decide: (waitId: string, decision: DecisionBody) => post<Run>(at`/v1/waits/${waitId}`, decision),
    cancel: (runId: string) => post<Run>(at`/v1/runs/${runId}/cancel`),
    resume: (runId: string) => post<Run>(at`/v1/runs/${runId}/resume`),
    me: () => get<Run['user'] & { roles: string[]; permissions: string[]; session?: string }>('/v1/me'),
    runs: {
      get: (id: string) => get<Run>(at`/v1/runs/${id}`),
      list: (
        filter?: Page & { session?: string; status?: RunStatus; agent?: string; workflow?: string; user?: string },
      ) => get<Run[]>('/v1/runs', filter),
      /** From the run's start until it ends or waits. */
      events: (id: string, { signal }: Abortable = {}) => readEvents(api, { ...eventsOf(id), signal }, eventsOf),
    },
    waits: {
      list: (filter?: Page & { session?: string; runId?: string; kind?: Wait['kind'] }) =>
        get<Wait[]>('/v1/waits', filter),
    },
    sessions: {
      list: (page?: Page) => get<SessionInfo[]>('/v1/sessions', page),
      messages: (session: string) => get<Message[]>(at`/v1/sessions/${session}/messages`),
      import: (session: string, messages: readonly unknown[]) =>
        post<void>(at`/v1/sessions/${session}/messages`, { messages }),
      delete: (session: string) => api.json<void>({ method: 'DELETE', path: at`/v1/sessions/${session}` }),
    },
    tools: {
      list: () => get<ToolInfo[]>('/v1/tools'),
      search: (query: string, page?: { limit?: number }) =>
        get<{ name: string; score: number }[]>('/v1/tools/search', { query, ...page }),
      call: (name: string, args: object = {}, place: { session?: string; idempotencyKey?: string } = {}) =>
        api.json<unknown>({
          method: 'POST',
          path: at`/v1/tools/${name}`,
          query: { session: place.session },
          headers: { 'idempotency-key': keyed(place).idempotencyKey },
          body: args,
          isRepeatable: true,
        }),
    },
    prompts: {
      list: () => get<PromptInfo[]>('/v1/prompts'),
      get: (name: string, which?: { version?: number }) =>
        get<PromptInfo & { version: number; text: string }>(at`/v1/prompts/${name}`, which),
      publish: (name: string, text: string, release?: { canary?: boolean | number | `${number}%` }) =>
        post<PromptInfo>(at`/v1/prompts/${name}`, { text, ...release }),
      promote: (name: string) => post<PromptInfo>(at`/v1/prompts/${name}/promote`),
      rollback: (name: string, which?: { to?: number }) => post<PromptInfo>(at`/v1/prompts/${name}/rollback`, which),
    },
    artifacts: {
      list: (filter: { session: string }) => get<Artifact[]>('/v1/artifacts', filter),
      get: async (id: string) =>
        (await api.send({ method: 'GET', path: at`/v1/artifacts/${id}`, isRepeatable: true })).blob(),
    },
    audit: {
      records: (filter?: { user?: string; since?: string; until?: string; arguments?: boolean; limit?: number }) =>
        get<AuditRecord[]>('/v1/audit', filter),
      verify: () => get<{ ok: boolean; problems: unknown[] }>('/v1/audit/verify'),
    },
    /** Any other route. */
    request: <T = unknown>(method: string, path: string, parts?: { query?: object; body?: object }) =>
      api.json<T>({ method, path, ...parts, isRepeatable: method === 'GET' }),
  };
}

export type Client = ReturnType<typeof createClient>;
