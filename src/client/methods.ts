// A method for each route: its type follows from the route's declaration, and its request from operations.ts.
import type { consoleRoutes } from '../app/console/routes.ts';
import type { serverRoutes } from '../app/server/routes/routes.ts';
import type { PLUGINS } from '../app/wiring.ts';
import type { Contract } from '../kernel/plugin/route.ts';
import type { Call, Connection } from './connection.ts';
import { OPERATIONS } from './operations.ts';

/** Aborting `signal` stops the waiting, and not a run: `cancel` does that. */
export type CallOptions = { signal?: AbortSignal; headers?: Record<string, string> };

type PluginRoutes = Awaited<ReturnType<NonNullable<(typeof PLUGINS)[keyof typeof PLUGINS]['routes']>>>;
type Contracts = NonNullable<(typeof serverRoutes | typeof consoleRoutes | PluginRoutes)[number]['contract']>;

type PathArgs<Path, Params> = Path extends `${string}:${infer Rest}`
  ? Rest extends `${infer Key}/${infer Tail}`
    ? [id: Params[Key & keyof Params], ...PathArgs<Tail, Params>]
    : [id: Params[Rest & keyof Params]]
  : [];

type Then<Fields, Rest extends unknown[]> = object extends Fields
  ? [fields?: Fields, ...Partial<Rest>]
  : [fields: Fields, ...Rest];

type FieldArgs<Fields, Positional, Rest extends unknown[]> = [Positional & keyof Fields] extends [never]
  ? Then<Fields, Rest>
  : [value: Fields[Positional & keyof Fields], ...Then<Omit<Fields, Positional & keyof Fields>, Rest>];

type QueryArgs<Of extends Contract> = [keyof Of['query']] extends [never]
  ? [options?: CallOptions]
  : FieldArgs<Of['query'], Of['positional'], [options?: CallOptions]>;

type Args<Of extends Contract> = [
  ...PathArgs<Of['path'], Of['params']>,
  ...([Of['body']] extends [undefined] ? QueryArgs<Of> : FieldArgs<Of['body'], Of['positional'], QueryArgs<Of>>),
];

type Result<Of extends Contract> = [Of['json'] | Of['produces']] extends [never]
  ? void
  : Of['json'] | (Of['produces'] extends infer Type ? (Type extends 'text/event-stream' ? Response : Blob) : never);

type Group<Name> = Name extends `${infer First}.${string}` ? First : never;
type Own<Name, Prefix extends string> = Name extends `${Prefix}${infer Rest}`
  ? Exclude<Rest, `${string}.${string}`>
  : never;

type MethodsAt<Prefix extends string> = {
  [Of in Contracts as Own<Of['name'], Prefix>]: (...args: Args<Of>) => Promise<Result<Of>>;
};

export type Methods = MethodsAt<''> & { [Name in Group<Contracts['name']>]: MethodsAt<`${Name}.`> };

type Operation = {
  method: string;
  path: string;
  /** The objects that its method takes after the path's values. */
  takes?: readonly ('body' | 'query')[];
  /** A key of the first of them that is an argument of its own. */
  positional?: string;
  accept?: string;
};

/** The request for a call of the method `name`. */
export function callOf(name: keyof typeof OPERATIONS, ...args: unknown[]): Call {
  const { method, path, takes = [], positional, accept }: Operation = OPERATIONS[name];
  const call: Call = { method, path: path.replaceAll(/:\w+/g, () => encodeURIComponent(args.shift() as string)) };
  const first = positional && { [positional]: args.shift() };
  for (const [index, part] of takes.entries()) call[part] = { ...(args.shift() as object), ...(index === 0 && first) };
  const { signal, headers } = (args.shift() ?? {}) as CallOptions;
  return { ...call, signal, headers: { ...(accept && { accept }), ...headers }, isRepeatable: method === 'GET' };
}

export function methodsOn(api: Connection): Methods {
  const methods: Record<string, unknown> = {};
  for (const [name, { accept }] of Object.entries<Operation>(OPERATIONS)) {
    const [key = name, groupName] = name.split('.').toReversed();
    const group = groupName ? ((methods[groupName] ??= {}) as typeof methods) : methods;
    group[key] = async (...args: unknown[]) => {
      const response = await api.send(callOf(name as keyof typeof OPERATIONS, ...args));
      // A file is a blob, whatever its type.
      if (accept && !accept.includes('text/event-stream')) return response.blob();
      if (response.headers.get('content-type')?.startsWith('text/event-stream')) return response;
      const text = await response.text();
      return text === '' ? undefined : JSON.parse(text);
    };
  }
  return methods as Methods;
}
