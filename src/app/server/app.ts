// The way of a request: find the route, sign in, check the limits, validate, handle.
import { type Context as HonoContext, Hono } from 'hono';
import { cors } from 'hono/cors';
import * as z from 'zod';
import { HttpError } from '../../kernel/plugin/http-error.ts';
import { json, type HttpRoute } from '../../kernel/plugin/route.ts';
import type { Harness } from '../api.ts';
import type { Handler, HandlerOptions } from './api.ts';
import { authorize, identify } from './auth/sign-in.ts';
import { checked, readJson } from './input.ts';
import { pointToMetadata } from './mcp-discovery.ts';
import { nodeListener } from './node.ts';
import { problemResponse } from './problems.ts';
import type { Server } from './server.ts';

const DEFAULT_BODY_BYTES = 4 * 2 ** 20;
const EXPOSED_HEADERS = ['location', 'retry-after', 'www-authenticate', 'x-run-id', 'x-session'];

type Env<Context> = { Bindings: { context: Context } };

function toResponse(result: unknown): Response {
  if (result instanceof Response) return result;
  return result === undefined
    ? new Response(null, { status: 204 })
    : json(result, { headers: { 'cache-control': 'no-store' } });
}

/** The runs that a request starts join its trace. */
function withinTrace(harness: Harness, traceparent: string | undefined): Harness {
  if (!traceparent) return harness;
  return {
    ...harness,
    execute: (task) => harness.execute({ ...task, traceparent }),
    stream: (task) => harness.stream({ ...task, traceparent }),
    submit: (task) => harness.submit({ ...task, traceparent }),
  };
}

function endpoint<Context>(server: Server, options: HandlerOptions<Context>, basePath: string, route: HttpRoute) {
  const { admission, settings } = server;
  const [params, query] = [z.object(route.params), route.query && z.strictObject(route.query)];

  const inputOf = async ({ req }: HonoContext) => ({
    params: checked(params, req.param(), 'path'),
    query: query ? checked(query, req.query(), 'query') : {},
    body:
      route.body &&
      checked(route.body, await readJson(req.raw, settings.bodyBytes ?? DEFAULT_BODY_BYTES, route.keepsDigits), 'body'),
    request: req.raw,
    server,
    basePath,
  });

  async function handle(hono: HonoContext<Env<Context>>): Promise<unknown> {
    if (route.open) return route.handle(Object.assign(await inputOf(hono), { harness: server.host.harness() }));
    const caller = await identify(server, options, hono.req.raw, hono.env.context);
    const given = { ...(await authorize(server, caller, route)), ...(await inputOf(hono)) };
    if (!route.startsRuns) return route.handle(given);
    given.harness = withinTrace(given.harness, hono.req.header('traceparent'));
    if (server.isDraining) throw new HttpError(503, 'draining', 'This server is stopping.', 'Try again in a moment.');
    await admission.checkQueue(given.user, false);
    admission.checkRoom(given.user);
    return admission.during(given.user, () => route.handle(given));
  }
  return (hono: HonoContext<Env<Context>>) =>
    handle(hono).then(toResponse, (error) => problemResponse(error, server.log));
}

export function createHandler<Context>(server: Server, options: HandlerOptions<Context> = {}): Handler<Context> {
  const basePath = `/${options.basePath ?? ''}`.replace(/^\/+/, '/').replace(/\/$/, '');
  const app = new Hono<Env<Context>>();
  const refuse = (error: HttpError): Response => problemResponse(error, server.log);
  const origins = server.settings.cors;
  if (origins) app.use(cors({ origin: origins, credentials: true, exposeHeaders: EXPOSED_HEADERS, maxAge: 600 }));
  app.use(`${basePath}/mcp`, pointToMetadata(server, basePath));

  for (const route of server.routes)
    app.on(route.method, basePath + route.path, endpoint(server, options, basePath, route));
  for (const [path, routes] of Map.groupBy(server.routes, (route) => route.path)) {
    if (path.includes('*')) continue;
    const allow = routes.map((route) => route.method).join(', ');
    app.all(basePath + path, () =>
      refuse(new HttpError(405, 'wrong_method', `${path} does not take this method.`, `Use ${allow}.`, { allow })),
    );
  }
  app.notFound(() => {
    const hint = `The routes are in ${basePath}/openapi.json. A handler that is mounted under a path needs \`basePath\`.`;
    return refuse(new HttpError(404, 'route_not_found', 'There is no such route.', hint));
  });
  const handle = async (request: Request, context?: Context): Promise<Response> =>
    app.fetch(request, { context: context as Context });
  return Object.assign(handle, { node: nodeListener(handle) });
}
