// Who is calling, and whether they may use a route.
import { LongreinError } from '../../errors.ts';
import type { Caller, HandlerOptions } from '../../features/server.ts';
import { recordAudit } from '../../runtime/trail.ts';
import { checkUser } from '../../security/identity.ts';
import { isGranted } from '../../security/permissions.ts';
import { HttpError } from '../problems.ts';
import type { Route, SignedIn } from '../route.ts';
import type { Server } from '../server.ts';
import { outsideSession, withinSession } from './one-session.ts';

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

export async function authorize(
  server: Server,
  caller: Caller,
  route: Route & { open?: undefined },
): Promise<SignedIn> {
  const { session, ...user } = caller;
  const { deployment, runtime } = server.host;
  const { permission, inSession, method, path } = route;
  await server.admission.checkRate(user);
  const isOutside = session !== undefined && !inSession;
  if (isOutside || (permission && !isGranted(deployment.roles, user, permission))) {
    const entry = { who: user, action: 'http.request', object: `${method} ${path}`, verdict: 'refused' };
    await runtime.operate(() => recordAudit(runtime.services, { ...entry, reason: 'forbidden' }));
    const hint = `That takes the permission "${permission}".`;
    throw isOutside ? outsideSession() : new LongreinError('forbidden', `"${user.id}" may not do this.`, hint);
  }
  return server.signedIn.get(caller) ?? signIn(server, caller);
}

function signIn({ host, signedIn }: Server, caller: Caller): SignedIn {
  const { session, ...user } = caller;
  const own = host.harness.as(user);
  const made = { user, session, harness: session === undefined ? own : withinSession(own, user, session) };
  signedIn.set(caller, made);
  return made;
}
