// Where an MCP server's tokens come from (RFC 9728 and 8414), and for which resource they are asked (RFC 8707).
import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
} from '@modelcontextprotocol/client';

export type Discovered = { metadata: AuthorizationServerMetadata; resource: string; scope?: string };

const TIMEOUT_MS = 10_000;

export const fetchInTime = (url: string | URL, init?: RequestInit): Promise<Response> =>
  fetch(url, { ...init, redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) });

const withoutSlash = (url: string): string => url.replace(/\/$/, '');

/** The config names the issuer: a server that could choose one could have a client's secret sent anywhere. */
export async function discover(url: string, issuer: string): Promise<Discovered> {
  const refusal = await fetchInTime(url, { method: 'POST' });
  await refusal.body?.cancel();
  const { resourceMetadataUrl: named, scope } = extractWWWAuthenticateParams(refusal);
  const resourceMetadataUrl = named?.origin === new URL(url).origin ? named : undefined;
  const found = await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, fetchInTime);
  const { resource, authorization_servers: issuers = [] } = found;
  if (!checkResourceAllowed({ requestedResource: url, configuredResource: resource }))
    throw new Error(`it asks for tokens of another resource, ${resource}`);
  const chosen = issuers.find((each) => withoutSlash(each) === withoutSlash(issuer));
  if (!chosen) throw new Error(`it takes tokens of ${issuers.join(', ') || 'no issuer'}, not of ${issuer}`);
  const metadata = await discoverAuthorizationServerMetadata(chosen, { fetchFn: fetchInTime });
  if (!metadata) throw new Error(`${issuer} publishes no metadata`);
  return { metadata, resource, scope: scope ?? found.scopes_supported?.join(' ') };
}
