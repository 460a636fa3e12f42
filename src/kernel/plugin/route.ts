// How a route is declared. Its schemas validate the request, type the handler, and make the OpenAPI document and the clients.
import type * as z from 'zod';
import type { User } from '../../base/identity.ts';
import type { KernelApi } from '../api/harness.ts';

type Shape = z.ZodRawShape;
type NoKeys = Record<never, never>;
type Schema = z.ZodType | undefined;
type Parsed<Keys extends Shape> = [keyof Keys] extends [never] ? NoKeys : z.output<z.ZodObject<Keys>>;

type Named<Name = string, Path = string, Positional = string> = {
  /** Its `operationId` and its method in the clients, such as `memory.search`. */
  name?: Name;
  /** With `:name` for each key of `params`. */
  path: Path;
  /** A key of the body or query that a client's method takes as an argument of its own, after the path's. */
  positional?: Positional;
};

type Declared<Params, Query, Body, Answer, Produces> = {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  summary: string;
  params?: Params;
  /** An unknown parameter is refused. Values arrive as text: see `page` and `flag` in schemas.ts. */
  query?: Query;
  /** Request headers that the route reads, with what they mean. */
  headers?: Record<string, string>;
  body?: Body;
  /** The JSON that is answered. */
  response?: Answer;
  /** Other media types that may be answered. */
  produces?: readonly Produces[];
  /** Statuses that have no body. */
  empty?: number[];
  /** Its protocol has errors of its own, as JSON. */
  hasOwnErrors?: true;
  /** Its body relays others' data, which the sender cannot mend, so a number that would be rounded becomes a string. */
  keepsDigits?: true;
  /** Left out of the OpenAPI document. */
  unlisted?: true;
};

type Given<Params extends Shape, Query extends Shape, Body extends Schema> = {
  params: Parsed<Params>;
  query: Parsed<Query>;
  body: Body extends z.ZodType ? z.output<Body> : undefined;
  request: Request;
  /** Where the API is mounted: `''`, or a path with no slash at its end. */
  basePath: string;
};

export type SignedIn<Api = KernelApi> = {
  /** `harness.as(user)`: all that a route may read and do. */
  harness: Api;
  user: User;
  /** The one session to which the caller is confined. */
  session?: string;
};

type Access = {
  /** Needed besides what `harness.as(user)` itself demands. */
  permission?: string;
  /** Open to a caller who is confined to one session. It may use only what one-session.ts confines. */
  inSession?: true;
  /** Refused with 503 while the server is full. */
  startsRuns?: true;
};

/** A route as the server has it. */
export type HttpRoute = Named &
  Declared<Shape, Shape, z.ZodType, z.ZodType, string> &
  (
    | (Access & { open?: undefined; handle(given: Given<Shape, Shape, z.ZodType> & SignedIn<unknown>): unknown })
    | { open: true; handle(given: Given<Shape, Shape, z.ZodType>): unknown }
  );

/** What is as good as a `T` once it is JSON: arrays may be read-only, and a loose object may be an interface. */
export type Fitting<T> = unknown extends T
  ? T
  : T extends readonly (infer Item)[]
    ? readonly Fitting<Item>[]
    : T extends Date | string | number | boolean | null | undefined
      ? T
      : // oxlint-disable-next-line typescript/no-explicit-any -- An interface fits an index signature of `any` alone.
        { [Key in keyof T]: [string, unknown] extends [Key, T[Key]] ? any : Fitting<T[Key]> };

/** What `json` makes. `sent` is there for the compiler alone. */
export type Json<Value> = Response & { readonly sent: Value };

/** A value to send as JSON, a `Response`, or nothing for a 204. */
type Returned<Answer extends Schema> =
  | (Response & { readonly sent?: undefined })
  | (Answer extends z.ZodType ? Fitting<z.output<Answer>> | Json<Fitting<z.output<Answer>>> : void);

type JsonIn<Result> = Result extends Json<infer Value> ? Value : Exclude<Result, Response>;

/** All that a client's method follows from. */
export type Contract = {
  name: string;
  path: string;
  positional: string;
  params: object;
  query: object;
  body: unknown;
  json: unknown;
  produces: string;
};

/** `contract` is there for the compiler alone. */
export type TypedRoute<Terms extends Contract> = HttpRoute & { readonly contract?: Terms };

/** Declares a route whose handler is also given `More`. A handler throws `LongreinError`s. */
export type RouteMaker<More, Options = unknown> = <
  Path extends string,
  const Result extends Returned<Answer>,
  Name extends string = never,
  Positional extends string = never,
  Params extends Shape = NoKeys,
  Query extends Shape = NoKeys,
  Body extends Schema = undefined,
  Answer extends Schema = undefined,
  Produces extends string = never,
>(
  declared: Named<Name, Path, Positional> &
    Declared<Params, Query, Body, Answer, Produces> &
    Options & { handle(given: Given<Params, Query, Body> & More): Result | Promise<Result> },
) => NoInfer<
  TypedRoute<{
    name: Name;
    path: Path;
    positional: Positional;
    params: Parsed<Params>;
    query: Parsed<Query>;
    body: Body extends z.ZodType ? Fitting<z.input<Body>> : undefined;
    json: Answer extends z.ZodType ? JsonIn<Result> : never;
    produces: Produces;
  }>
>;

/** `route`, for handlers that use the `Members` that plug-ins add to the harness. */
export const routeWith =
  <Members, More = unknown>(): RouteMaker<SignedIn<Members & KernelApi> & More, Access> =>
  (declared) =>
    declared as never;

export const route = routeWith();

/** A route that needs no sign-in. */
export const openRoute: RouteMaker<unknown> = (declared) => ({ ...declared, open: true }) as never;

/** `openRoute`, for a handler that checks its caller itself, such as a webhook's. It gets the whole harness. */
export const openRouteWith = <Members>() => openRoute as RouteMaker<{ harness: Members & KernelApi }>;

/** For an answer with a status or headers of its own. */
export const json = <Value>(value: Value, init: { status?: number; headers?: Record<string, string> } = {}) =>
  new Response(JSON.stringify(value), {
    ...init,
    headers: { 'content-type': 'application/json', ...init.headers },
  }) as Json<Value>;
