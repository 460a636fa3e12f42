// Tells an MCP client where to get its token (RFC 9728).
import type { MiddlewareHandler } from 'hono';
import { HttpError } from '../../kernel/plugin/http-error.ts';
import type { Server } from './server.ts';

export const METADATA_PATH = '/.well-known/oauth-protected-resource/mcp';

/** Behind a proxy a request does not show the public address, so an audience that names the endpoint comes first. */
const resourceOf = ({ auth }: Server, request: Request, basePath: string): string =>
  auth.audience?.find((each) => /^https?:\/\/.+\/mcp$/.test(each)) ?? `${new URL(request.url).origin}${basePath}/mcp`;

/** An issuer that is a mere name has no metadata to go on to. */
const isDiscoverable = ({ auth }: Server): boolean => /^https?:\/\//.test(auth.issuer ?? '');

export function resourceMetadata(server: Server, request: Request, basePath: string) {
  if (!isDiscoverable(server)) {
    const hint = 'Set `auth.issuer`, or give the client a token of `longrein token`.';
    throw new HttpError(404, 'route_not_found', 'This server has no OAuth issuer.', hint);
  }
  return {
    resource: resourceOf(server, request, basePath),
    authorization_servers: [String(server.auth.issuer)],
    bearer_methods_supported: ['header'],
  };
}

export const pointToMetadata =
  (server: Server, basePath: string): MiddlewareHandler =>
  async (hono, next) => {
    await next();
    const challenge = hono.res.headers.get('www-authenticate');
    if (!challenge || !isDiscoverable(server)) return;
    const metadata = URL.parse(`.${METADATA_PATH}`, resourceOf(server, hono.req.raw, basePath));
    const separator = challenge.includes('=') ? ',' : '';
    hono.header('www-authenticate', `${challenge}${separator} resource_metadata="${metadata?.href}"`);
  };
