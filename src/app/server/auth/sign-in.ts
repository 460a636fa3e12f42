// Who is calling, and whether they may use a route.
import { LongreinError } from '../../../base/errors.ts';
import { checkUser, isLocal, type User } from '../../../base/identity.ts';
import { isGranted } from '../../../base/permissions.ts';
import { HttpError } from '../../../kernel/plugin/http-error.ts';
import type { HttpRoute } from '../../../kernel/plugin/route.ts';
import type { Caller, HandlerOptions } from '../api.ts';
import type { SignedIn } from '../host.ts';
import type { Server } from '../server.ts';
import { outsideSession, withinSession } from './one-session.ts';
import { withShownResults } from './shown.ts';

const notSignedIn = (hint: string): HttpError => new HttpError(401, 'not_signed_in', 'Nobody is signed in.', hint);

/** A browser sends an app's cookies along with a form on anybody's page. It says where a request came from. */
function refuseOtherSites({ method, headers, url }: Request, allowed: readonly string[]): void {
  const [site, origin] = [headers.get('sec-fetch-site'), headers.get('origin')];
  if (method === 'GET' || method === 'HEAD' || site === 'same-origin' || site === 'none') return;
  if (origin === null ? site === null : allowed.includes(origin)) return;
  // Over plain HTTP, browsers send no `Sec-Fetch-Site`.
  if (site === null && URL.parse(origin ?? '')?.host === (headers.get('host') ?? new URL(url).host)) return;
  throw new LongreinError('forbidden', 'The request comes from another site.', 'List its origin under `server.cors`.');
}

export async function identify<Context>(
  server: Server,
  options: HandlerOptions<Context>,
  request: Request,
  context: Context,
): Promise<Caller> {
  if (options.authenticate) {
    refuseOtherSites(request, server.settings.cors ?? []);
    const caller = await options.authenticate(request, context);
    if (!caller) throw notSignedIn('Sign in to the app first.');
    if (isLocal(caller))
      throw new LongreinError(
        'forbidden',
        'The user "local" stands for the operator.',
        'Give them another id or a tenant.',
      );
    // An app's own user object may well have a `session` of another meaning.
    return { ...checkUser(caller), session: typeof caller.session === 'string' ? caller.session : undefined };
  }
  const [, token] = /^Bearer +(\S+)$/i.exec(request.headers.get('authorization') ?? '') ?? [];
  if (!token) throw notSignedIn('Send `Authorization: Bearer TOKEN`. `longrein token --user ID` makes a local one.');
  return server.tokens.verify(token).catch(async (error: unknown) => {
    if (error instanceof HttpError && error.status === 401) await server.recordRefusedToken(error.problem);
    throw error;
  });
}

export async function requirePermission(server: Server, user: User, permission: string, object: string): Promise<void> {
  if (isGranted(server.deployment.roles, user, permission)) return;
  const hint = `That takes the permission "${permission}".`;
  await server.refuse(
    user,
    'http.request',
    object,
    new LongreinError('forbidden', `"${user.id}" may not do this.`, hint),
  );
}

export async function authorize(
  server: Server,
  caller: Caller,
  route: HttpRoute & { open?: undefined },
): Promise<SignedIn> {
  const { session, ...user } = caller;
  const { permission, inSession, method, path } = route;
  await server.admission.checkRate(user);
  if (session !== undefined && !inSession)
    await server.refuse(user, 'http.request', `${method} ${path}`, outsideSession());
  if (permission) await requirePermission(server, user, permission, `${method} ${path}`);
  return server.signedIn.get(caller) ?? signIn(server, caller);
}

function signIn(server: Server, caller: Caller): SignedIn {
  const { session, ...user } = caller;
  const own = withShownResults(server.deployment, server.host.harness().as(user), user);
  const made = { user, session, harness: session === undefined ? own : withinSession(server, own, user, session) };
  server.signedIn.set(caller, made);
  return made;
}
