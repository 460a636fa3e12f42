// The official MCP SDK, as client and as server, against a real authorization server.
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import {
  createMcpHandler,
  McpServer,
  OAuthError,
  oauthMetadataResponse,
  requireBearerAuth,
} from '@modelcontextprotocol/server';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import Provider from 'oidc-provider';
import { expect, onTestFinished, test } from 'vitest';
import { mcpSignIn } from '../../src/index.ts';
import { openAgent, openTestHarness, resultsSeen } from '../support/harness.ts';
import { listen } from '../support/ports.ts';
import { runCall } from './service.ts';

const ANN = { id: 'ann' };

/** The address is known before what is served there. */
async function serveAt(listenerFor) {
  const server = createServer();
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${await listen(server)}`;
  server.on('request', await listenerFor(url));
  return url;
}

/** Whoever comes to it signs in as Ann, and consents. */
const startIssuer = () =>
  serveAt((issuer) => {
    const provider = new Provider(issuer, {
      clients: [
        { client_id: 'agents', client_secret: 'its-secret', grant_types: ['client_credentials'], response_types: [] },
      ],
      findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
      issueRefreshToken: () => true,
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        registration: { enabled: true },
        resourceIndicators: { getResourceServerInfo: () => ({ scope: 'tickets', accessTokenFormat: 'jwt' }) },
      },
    });
    async function consent(request, response) {
      const { params } = await provider.interactionDetails(request, response);
      const grant = new provider.Grant({ accountId: 'ann', clientId: params.client_id });
      grant.addResourceScope(params.resource, 'tickets');
      const result = { login: { accountId: 'ann' }, consent: { grantId: await grant.save() } };
      await provider.interactionFinished(request, response, result);
    }
    const callback = provider.callback();
    return (request, response) => (request.url.startsWith('/interaction') ? consent : callback)(request, response);
  });

/** Follows redirects as a browser does, until one leaves the issuer. */
async function browse(start: string) {
  const cookies = new Map();
  let url = new URL(start);
  while (url.origin === new URL(start).origin) {
    const response = await fetch(url, { redirect: 'manual', headers: { cookie: [...cookies.values()].join('; ') } });
    for (const [pair] of response.headers.getSetCookie().map((each) => each.split(';')))
      cookies.set(pair.split('=')[0], pair);
    expect(response.status, await response.text()).toBe(303);
    url = new URL(response.headers.get('location'), url);
  }
  return url;
}

async function startProtectedServer(issuer: string) {
  const oauthMetadata = await (await fetch(`${issuer}/.well-known/openid-configuration`)).json();
  const keys = createRemoteJWKSet(new URL(oauthMetadata.jwks_uri));
  const origin = await serveAt((url) => {
    const audience = `${url}/mcp`;
    async function verifyAccessToken(token) {
      const { payload } = await jwtVerify(token, keys, { issuer, audience }).catch(() => {
        throw new OAuthError('invalid_token', 'No.');
      });
      return { token, clientId: payload.sub, scopes: payload.scope.split(' '), expiresAt: payload.exp };
    }
    const resourceMetadataUrl = `${url}/.well-known/oauth-protected-resource/mcp`;
    const gate = requireBearerAuth({
      verifier: { verifyAccessToken },
      requiredScopes: ['tickets'],
      resourceMetadataUrl,
    });
    const handler = createMcpHandler(({ authInfo }) => {
      const server = new McpServer({ name: 'tickets', version: '1' });
      server.registerTool('who', {}, () => ({ content: [{ type: 'text', text: authInfo.clientId }] }));
      return server;
    });
    return getRequestListener(
      async (request) => {
        const metadata = oauthMetadataResponse(request, { oauthMetadata, resourceServerUrl: new URL(audience) });
        const authInfo = metadata ?? (await gate(request));
        return authInfo instanceof Response ? authInfo : handler.fetch(request, { authInfo });
      },
      { overrideGlobalObjects: false },
    );
  });
  return `${origin}/mcp`;
}

test('a service account finds its token endpoint, scope and resource, and only at the issuer that the config names', async () => {
  const issuer = await startIssuer();
  const mcp = { url: await startProtectedServer(issuer) };
  const oauth2 = { issuer, clientId: 'agents', clientSecret: 'its-secret' };
  expect((await runCall([{ mcp, auth: { oauth2 } }], 'who')).told).toBe('agents');
  const auth = { oauth2: { ...oauth2, issuer: `${issuer}/other` } };
  await expect(openTestHarness({ tools: [{ mcp, auth }] })).rejects.toThrow(`takes tokens of ${issuer}`);
});

test('a user connects their own account, and their token is refreshed', async () => {
  const issuer = await startIssuer();
  const url = await startProtectedServer(issuer);
  const vault = new Map();
  const tickets = mcpSignIn({ url, issuer, redirectUrl: 'https://app.example/connected', vault });
  const listAuth = { oauth2: { issuer, clientId: 'agents', clientSecret: 'its-secret' } };
  const tools = [{ mcp: { url }, auth: { credential: 'tickets' }, listAuth }];
  const credentials = ({ user }) => tickets.token(user);
  const { harness, model, run, waits } = await runCall(tools, 'who', {}, { credentials }, { user: ANN });
  expect(waits).toEqual(['authorization']);

  const returnedTo = await browse(await tickets.start(ANN));
  await expect(tickets.finish({ id: 'bob' }, returnedTo)).rejects.toThrow('not the one');
  await tickets.finish(ANN, returnedTo);
  await harness.as(ANN).decide(run.waits[0].id, { action: 'retry' });
  expect(resultsSeen(model)).toEqual(['ann']);

  const first = await tickets.token(ANN);
  for (const [key, value] of vault) vault.set(key, value.replace(/"renewAtMs":\d+/, '"renewAtMs":0'));
  const renewed = new Set(await Promise.all([tickets.token(ANN), tickets.token(ANN)]));
  expect([...renewed]).toEqual([expect.stringMatching(/^ey/)]);
  expect(renewed).not.toContain(first);
  await tickets.forget(ANN);
  expect(await tickets.token(ANN)).toBeUndefined();
});

test.for(['', '/agents'])("the SDK's client finds our issuer and signs in, under the path '%s'", async (basePath) => {
  const issuer = await startIssuer();
  const origin = await serveAt(async (url) => {
    const { harness } = await openAgent(['Hello.'], { auth: { issuer, audience: `${url}${basePath}/mcp` } });
    return harness.handler({ basePath }).node;
  });
  const authProvider = new ClientCredentialsProvider({
    clientId: 'agents',
    clientSecret: 'its-secret',
    expectedIssuer: issuer,
  });
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: 'auto' } });
  await client.connect(new StreamableHTTPClientTransport(new URL(`${origin}${basePath}/mcp`), { authProvider }));
  onTestFinished(() => client.close());
  expect((await client.callTool({ name: 'ask_main', arguments: { input: 'Hi' } })).content).toMatchObject([
    { text: 'Hello.' },
  ]);
});
