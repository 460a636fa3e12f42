// How a route is declared. Its schemas both validate the request and make the OpenAPI document.
import type * as z from 'zod';
import type { Harness } from '../../app/api.ts';
import type { User } from '../../base/identity.ts';
import type { Server } from '../../app/server/server.ts';

type Shape = z.ZodRawShape;

type Declared<Params extends Shape, Query extends Shape, Body extends z.ZodType> = {
  /** Its `operationId` and its method in the clients, such as `memory.search`. */
  name?: string;
  /** A key of the body or query that a client's method takes as an argument of its own, after the path's. */
  positional?: string;
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With `:name` for each key of `params`. */
  path: string;
  summary: string;
  params?: Params;
  /** An unknown parameter is refused. Values arrive as text: see `page` and `flag` in schemas.ts. */
  query?: Query;
  /** Request headers that the route reads, with what they mean. */
  headers?: Record<string, string>;
  body?: Body;
  /** The JSON that is answered. */
  response?: z.ZodType;
  /** Other media types that may be answered. */
  produces?: string[];
  /** Statuses that have no body. */
  empty?: number[];
  /** Its protocol has errors of its own, as JSON. */
  hasOwnErrors?: true;
  /** Its body relays others' data, which the sender cannot mend, so a number that would be rounded becomes a string. */
  keepsDigits?: true;
  /** Left out of the OpenAPI document. */
  unlisted?: true;
};

type Given<Params extends Shape, Query extends Shape, Body extends z.ZodType> = {
  params: z.output<z.ZodObject<Params>>;
  query: z.output<z.ZodObject<Query>>;
  body: z.output<Body>;
  request: Request;
  server: Server;
  /** Where the API is mounted: `''`, or a path with no slash at its end. */
  basePath: string;
};

export type SignedIn = {
  /** `harness.as(user)`: all that a route may read and do. */
  harness: Harness;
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

/** `handle` returns a `Response`, a value to send as JSON, or nothing for a 204. It throws `LongreinError`s. */
export type HttpRoute = Declared<Shape, Shape, z.ZodType> &
  (
    | (Access & { open?: undefined; handle(given: Given<Shape, Shape, z.ZodType> & SignedIn): unknown })
    | { open: true; handle(given: Given<Shape, Shape, z.ZodType>): unknown }
  );

export const route = <Params extends Shape, Query extends Shape, Body extends z.ZodType>(
  declared: Declared<Params, Query, Body> & Access & { handle(given: Given<Params, Query, Body> & SignedIn): unknown },
): HttpRoute => declared as unknown as HttpRoute;

/** A route that needs no sign-in. */
export const openRoute = <Params extends Shape, Query extends Shape, Body extends z.ZodType>(
  declared: Declared<Params, Query, Body> & { handle(given: Given<Params, Query, Body>): unknown },
): HttpRoute => ({ ...declared, open: true }) as unknown as HttpRoute;

export const json = (value: unknown, init: { status?: number; headers?: Record<string, string> } = {}): Response =>
  new Response(JSON.stringify(value), { ...init, headers: { 'content-type': 'application/json', ...init.headers } });
