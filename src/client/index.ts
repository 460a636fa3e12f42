// `longrein/client`: the HTTP API for Node and browsers. It imports only types from the rest of the package.
import type { TaskBody } from '../app/server/routes/runs.ts';
import type { DecisionBody } from '../app/server/routes/waits.ts';
import type { Message } from '../base/messages/message.ts';
import type { Artifact, LiveEvent, Run, Wait } from '../kernel/runtime/run.ts';
import type { Following, SessionEvent } from '../kernel/runtime/talk/stream.ts';
import { ApiError, type ClientOptions, Connection } from './connection.ts';
import { readEvents, readSession } from './events.ts';
import { type CallOptions, callOf, type Methods, methodsOn } from './methods.ts';

export { type Chat, type ChatState, followChat } from './chat.ts';
export type { ChatItem } from './chat-items.ts';
export { ApiError, type CallOptions, type ClientOptions };
export type { Artifact, DecisionBody as Decision, LiveEvent, Message, Run, SessionEvent, TaskBody as Task, Wait };

type Abortable = Pick<CallOptions, 'signal'>;

/** With a key, a request whose answer was lost can be sent again without starting a second run. */
function keyed<Body extends { idempotencyKey?: string }>(body: Body): Body & { idempotencyKey: string } {
  // `randomUUID` is missing on pages that are served over plain HTTP.
  const fresh = () => crypto.getRandomValues(new Uint32Array(4)).join('-');
  return { ...body, idempotencyKey: body.idempotencyKey ?? fresh() };
}

/** What the routes alone do not say: which calls are streams, and which are made safe to repeat. */
function runningOn(api: Connection) {
  const start = (task: TaskBody) => ({ ...callOf('execute', keyed(task)), isRepeatable: true });
  const submit = (task: TaskBody) => api.json<Run>({ ...start(task), headers: { prefer: 'respond-async' } });
  const eventsOf = (id: string) => callOf('runs.events', id);
  const stream = (task: TaskBody, { signal }: Abortable = {}) => readEvents(api, { ...start(task), signal }, eventsOf);

  return {
    /** Resolves when the run ends or waits. */
    async execute<Output = unknown>(task: TaskBody, options?: Abortable): Promise<Run<Output>> {
      // A stream has heartbeats, where a proxy would cut a long silent request.
      const events = stream(task, options);
      for (;;) {
        const next = await events.next();
        if (next.done) return next.value as Run<Output>;
      }
    },
    /** Live events. After a broken connection it goes on where it was. */
    stream,
    submit,
    /** Like `submit`, but this server starts the run at once, so that those who follow it get its text as it is written. */
    async send(given: TaskBody): Promise<Run> {
      const task = keyed(given);
      const { body } = await api.send({ ...start(task), headers: { accept: 'text/event-stream' } });
      await body?.cancel();
      // A stream may open before its task is stored. By its key, this is the same run.
      return submit(task);
    },
    runs: {
      /** From the run's start until it ends or waits. */
      events: (id: string, { signal }: Abortable = {}) => readEvents(api, { ...eventsOf(id), signal }, eventsOf),
    },
    sessions: {
      /** The whole conversation, and then what follows. After a broken connection it goes on where it was. */
      events: (session: string, { signal, ...query }: Following & { user?: string } = {}) =>
        readSession(api, callOf('sessions.events', session, query, { signal }), query.before ? false : query.follow),
      /** The messages are OpenAI's or the AI SDK's. */
      import: (session: string, messages: readonly unknown[]) =>
        api.json<void>(callOf('sessions.import', session, messages)),
    },
    tools: {
      call(name: string, args: object = {}, place: { session?: string; idempotencyKey?: string } = {}) {
        const headers = { 'idempotency-key': keyed(place).idempotencyKey };
        return api.json<unknown>({
          ...callOf('tools.call', name, args, { session: place.session }, { headers }),
          isRepeatable: true,
        });
      },
    },
    /** A route of your own plug-in. */
    request: <T = unknown>(method: string, path: string, parts?: { query?: object; body?: object } & Abortable) =>
      api.json<T>({ method, path, ...parts, isRepeatable: method === 'GET' }),
  };
}

type Running = ReturnType<typeof runningOn>;
type Grouped = 'runs' | 'sessions' | 'tools';

export type Client = Omit<Methods, keyof Running> &
  Running & { [Group in Grouped]: Omit<Methods[Group], keyof Running[Group]> };

export function createClient(options: ClientOptions): Client {
  const api = new Connection(options);
  const [methods, own] = [methodsOn(api), runningOn(api)];
  return {
    ...methods,
    ...own,
    runs: { ...methods.runs, ...own.runs },
    sessions: { ...methods.sessions, ...own.sessions },
    tools: { ...methods.tools, ...own.tools },
  };
}
