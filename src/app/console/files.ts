// The console's static files, and its ways to sign in.
import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import * as z from 'zod';
import { HttpError } from '../../kernel/plugin/http-error.ts';
import { name } from '../../kernel/plugin/schemas.ts';
import { recordAudit } from '../../kernel/runtime/trail.ts';
import { openRoute } from '../server/route.ts';
import type { Server } from '../server/server.ts';
import { redeemLink } from './links.ts';

const BUILT = new URL('../../../dist/console/', import.meta.url);
const MEDIA_TYPES: Record<string, string> = { '.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css' };

function oidcOf({ host }: Server) {
  const { oidc, issuer } = host.console;
  return oidc && issuer ? { ...oidc, issuer } : undefined;
}

/** Even markup that got into the page could run nothing and load nothing from elsewhere. */
function policyOf(server: Server): string {
  const issuer = URL.parse(oidcOf(server)?.issuer ?? '');
  // A provider's token endpoint is often on another host than its issuer.
  const connect = issuer ? `'self' https: ${issuer.origin}` : "'self'";
  return `default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src ${connect}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`;
}

async function built(path: string, headers: Record<string, string>): Promise<Response> {
  const content = await readFile(new URL(path, BUILT)).catch(() => {
    throw new HttpError(404, 'file_not_found', 'The console has no such file.', 'In a clone, run `npm run build`.');
  });
  const type = `${MEDIA_TYPES[extname(path)]}; charset=utf-8`;
  return new Response(content, { headers: { 'content-type': type, 'x-content-type-options': 'nosniff', ...headers } });
}

export const consolePageRoutes = [
  openRoute({
    method: 'GET',
    path: '/',
    summary: 'The console.',
    unlisted: true,
    handle: ({ server }) =>
      built('index.html', {
        'content-security-policy': policyOf(server),
        'referrer-policy': 'no-referrer',
        'cache-control': 'no-cache',
      }),
  }),
  openRoute({
    method: 'GET',
    path: '/assets/:file',
    summary: "The console's scripts and styles.",
    unlisted: true,
    params: { file: z.string().regex(/^[\w-]+\.(js|css)$/) },
    handle: ({ params }) => built(`assets/${params.file}`, { 'cache-control': 'public, max-age=31536000, immutable' }),
  }),
  openRoute({
    method: 'GET',
    path: '/sign-in',
    summary: 'The OpenID Connect client with which the console signs in, if there is one.',
    unlisted: true,
    response: z.object({ oidc: z.looseObject({ issuer: z.string() }).optional() }),
    handle: ({ server }) => ({ oidc: oidcOf(server) }),
  }),
  openRoute({
    method: 'POST',
    path: '/sign-in',
    summary: "Trade a one-time link's code for a token.",
    unlisted: true,
    body: z.strictObject({ code: name }),
    response: z.object({ token: z.string() }),
    async handle({ server, body }) {
      const who = redeemLink(server.host, body.code);
      const { runtime } = server.host;
      const entry = { who, action: 'http.sign-in', object: 'a one-time link', verdict: 'allowed' };
      await runtime.operate(() => recordAudit(runtime.services, entry));
      return { token: await server.tokens.issue(who) };
    },
  }),
];
