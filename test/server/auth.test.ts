import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import Provider from 'oidc-provider';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { routes } from '../../scripts/reference/api.js';
import { byStep, calling, openTestHarness, testTool } from '../support/harness.ts';
import { listen } from '../support/ports.ts';
import { AS_EVENTS, pausingModel, serveAgent } from './support.ts';

const AUDIENCE = 'urn:example:agents';

const meAt = (url) => (token) => fetch(`${url}/v1/me`, { headers: { authorization: `Bearer ${token}` } });

async function newKey(kid: string) {
  const { privateKey, publicKey } = await generateKeyPair('ES256', { extractable: true });
  return {
    privateKey,
    secret: { ...(await exportJWK(privateKey)), kid },
    open: { ...(await exportJWK(publicKey)), kid },
  };
}

async function serveOwn(listener) {
  const server = createServer(listener);
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${await listen(server)}`;
}

test('every route but the probes, callbacks and static files needs a token', async () => {
  const { url } = await serveAgent([]);
  const open = [];
  for (const { method, path, unlisted } of routes) {
    const { status } = await fetch(url + path.replaceAll(/:\w+/g, 'x'), { method });
    if (status !== 401 && !unlisted) open.push(path);
  }
  expect(open).toEqual(['/v1/callbacks/:token', '/.well-known/oauth-protected-resource/mcp', '/healthz', '/readyz']);
});

test("a local token holds its user, ends, and is no good at another store's server", async () => {
  const [{ url, harness }, other] = [await serveAgent([], { roles: { staff: ['waits:*'] } }), await serveAgent([])];
  const token = await harness.token({ id: 'ann', tenant: 'acme', roles: ['staff'] }, { expires: '1h' });
  expect(await (await meAt(url)(token)).json()).toEqual({
    id: 'ann',
    tenant: 'acme',
    roles: ['staff'],
    permissions: ['waits:*'],
  });
  expect((await meAt(other.url)(token)).status).toBe(401);
  const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_602_000);
  const refused = await meAt(url)(token).finally(() => later.mockRestore());
  expect((await refused.json()).detail).toContain('expired');
  expect(await Array.fromAsync(harness.audit.records())).toMatchObject([
    { action: 'http.sign-in', verdict: 'refused' },
  ]);
  expect(() => harness.as({ id: 'ann' }).token({ id: 'root' })).toThrow('not for users');
});

test('tokens of oidc-provider are taken, also after it has rotated its key', async () => {
  let callback;
  const issuer = await serveOwn((request, response) => callback(request, response));
  async function useKey(kid) {
    const resource = { scope: '', accessTokenFormat: 'jwt', jwt: { sign: { alg: 'ES256' } } };
    const client = {
      client_id: 'billing',
      client_secret: 's',
      grant_types: ['client_credentials'],
      redirect_uris: [],
      response_types: [],
    };
    callback = new Provider(issuer, {
      clients: [{ ...client, id_token_signed_response_alg: 'ES256' }],
      jwks: { keys: [(await newKey(kid)).secret] },
      ttl: { ClientCredentials: 600 },
      extraTokenClaims: () => ({ realm: { roles: ['staff'] }, 'https://example.com/org': 'acme' }),
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        resourceIndicators: { enabled: true, getResourceServerInfo: () => resource },
      },
    }).callback();
  }
  async function tokenFor(resource) {
    const body = new URLSearchParams({ grant_type: 'client_credentials', resource });
    const headers = { authorization: `Basic ${btoa('billing:s')}` };
    return (await (await fetch(`${issuer}/token`, { method: 'POST', headers, body })).json()).access_token;
  }
  await useKey('first');
  const auth = { issuer, audience: AUDIENCE, claims: { roles: 'realm.roles', tenant: 'https://example.com/org' } };
  const { url, harness } = await serveAgent([], { auth });
  expect(await (await meAt(url)(await tokenFor(AUDIENCE))).json()).toMatchObject({
    id: 'billing',
    tenant: 'acme',
    roles: ['staff'],
  });
  expect((await meAt(url)(await tokenFor('urn:example:other'))).status).toBe(401);
  await expect(harness.token({ id: 'ann' })).rejects.toThrow('localTokens');

  await useKey('second');
  const token = await tokenFor(AUDIENCE);
  await vi.waitFor(async () => expect((await meAt(url)(token)).status).toBe(200), { timeout: 5000, interval: 200 });
});

test('with a JWKS URL, the issuer, audience, expiry, algorithm and claims are checked', async () => {
  const [key, stranger] = [await newKey('k'), await newKey('k')];
  let isDown = true;
  const jwksUrl = await serveOwn((_, response) =>
    response.writeHead(isDown ? 500 : 200).end(JSON.stringify({ keys: [key.open] })),
  );
  const auth = { issuer: 'our-app', audience: AUDIENCE, jwksUrl, claims: { tenant: 'org' }, localTokens: true };
  const { url, harness } = await serveAgent([], { auth });
  const now = Math.floor(Date.now() / 1000);
  const good = { iss: 'our-app', aud: AUDIENCE, sub: 'ann', org: 7, exp: now + 600 };
  const sign = (changes, signer = key.privateKey, alg = 'ES256') =>
    new SignJWT({ ...good, ...changes }).setProtectedHeader({ alg, kid: 'k' }).sign(signer);
  const statusOf = async (token) => (await meAt(url)(await token)).status;

  expect(await statusOf(sign({}))).toBe(503);
  isDown = false;
  expect([await statusOf(sign({})), await statusOf(harness.token({ id: 'ann' }))]).toEqual([200, 200]);
  const bad = {
    issuer: sign({ iss: 'another' }),
    'our own name as the issuer': sign({ iss: 'longrein', aud: 'longrein' }),
    audience: sign({ aud: 'another' }),
    expired: sign({ exp: now - 60 }),
    'no expiry': sign({ exp: undefined }),
    'not yet valid': sign({ nbf: now + 60 }),
    'no user': sign({ sub: undefined }),
    'no tenant': sign({ org: undefined }),
    'a session that is no name': sign({ session: {} }),
    key: sign({}, stranger.privateKey),
    'a shared secret': sign({}, Buffer.from(JSON.stringify(key.open)), 'HS256'),
    unsigned: new UnsecuredJWT(good).encode(),
    'no token': 'abc',
  };
  for (const [what, token] of Object.entries(bad)) expect([what, await statusOf(token)]).toEqual([what, 401]);
});

test.for([
  [{ issuer: 'https://id.example' }, 'no `audience`'],
  [{ audience: 'a' }, 'no `issuer`'],
  [{ issuer: 'http://id.example', audience: 'a' }, 'https://'],
  [{ issuer: 'https://id.example', audience: 'a', algorithms: ['none'] }, 'one of RS256'],
])('the config %j is refused', async ([auth, words]) => {
  await expect(openTestHarness({ auth })).rejects.toThrow(words);
});

describe('between users', () => {
  test("another user's run is a 404, also while it streams", async () => {
    const { signIn } = await serveAgent([], { models: pausingModel('a', 'b').models, roles: { lead: ['runs:read'] } });
    const ann = await signIn({ id: 'ann' });
    const response = await ann.send('/v1/runs', { input: 'Hi', session: 's' }, AS_EVENTS);
    const path = response.headers.get('location');
    for (const user of [{ id: 'bob' }, { id: 'ann', tenant: 'other', roles: ['lead'] }]) {
      const { send, json } = await signIn(user);
      const answers = [await send(path), await send(`${path}/events`), await send(`${path}/cancel`, {})];
      expect(answers.map(({ status }) => status)).toEqual([404, 404, 404]);
      for (const list of ['/v1/runs', '/v1/sessions', '/v1/sessions/s/messages', '/v1/ui/main/s'])
        expect(await json(list)).toEqual([]);
    }
    expect((await ann.send(`${path}/journal`)).status).toBe(403);
    expect((await (await signIn({ id: 'sam', roles: ['lead'] })).send(`${path}/journal`)).status).toBe(200);
    await response.body.cancel();
  });

  test.for([
    { user: { id: 'bob' } },
    { limits: { steps: 99 } },
    { priority: 9 },
    { attachments: [{ path: 'package.json' }] },
  ])('a body may not hold %j', async (more) => {
    const { signIn, model } = await serveAgent([], { roles: { admin: ['*'] } });
    const response = await (await signIn({ id: 'ann', roles: ['admin'] })).send('/v1/runs', { input: 'Hi', ...more });
    expect([response.status, response.headers.get('content-type'), model.requests]).toEqual([
      400,
      'application/problem+json',
      [],
    ]);
  });

  test('a token for one session reaches no other, whatever its roles', async () => {
    const refund = testTool('refund', 'write', undefined, { approval: { self: true } });
    const { signIn } = await serveAgent(byStep(calling('refund'), 'Done.'), {
      tools: [refund],
      roles: { admin: ['*'] },
    });
    const user = { id: 'ann', roles: ['admin'] };
    const attachments = [{ data: btoa('private'), mediaType: 'text/plain' }];
    const ann = await signIn(user);
    const other = await ann.json('/v1/runs', { input: 'Hi', session: 'other', idempotencyKey: 'k', attachments });
    const [file] = await ann.json('/v1/artifacts?session=other');
    await (await signIn({ id: 'bob' })).json('/v1/runs', { input: 'Hi', session: 'widget' });
    const { send, json } = await signIn({ ...user, session: 'widget' });
    const own = await json('/v1/runs', { input: 'Hi', idempotencyKey: 'k' });
    expect([own.session, await json('/v1/runs'), await json('/v1/waits')]).toMatchObject([
      'widget',
      [{ id: own.id }],
      own.waits,
    ]);
    for (const [status, path, body] of [
      [403, '/v1/runs', { input: 'Hi', session: 'other' }],
      [404, `/v1/runs/${other.id}`],
      [404, `/v1/runs/${other.id}/events`],
      [404, `/v1/runs/${other.id}/cancel`, {}],
      [404, `/v1/waits/${other.waits[0].id}`, { action: 'approve' }],
      [404, `/v1/artifacts/${file.id}`],
      [403, '/v1/sessions/other/messages'],
      [403, '/v1/sessions'],
      [403, '/v1/tools/refund', {}],
      [403, '/v1/audit'],
      [200, `/v1/waits/${own.waits[0].id}`, { action: 'approve' }],
    ])
      expect([path, (await send(path, body)).status]).toEqual([path, status]);
  });
});

test('a user of the host app who is called "local" does not get the runs of the operator', async () => {
  const { harness } = await serveAgent(['Hello.']);
  await harness.execute({ input: 'Hi' });
  const handle = harness.handler({ authenticate: () => ({ id: 'local' }) });
  expect((await handle(new Request('http://localhost/v1/runs'))).status).toBe(403);
});

test('where input is screened, a user cannot get words past that as a `sessionPrompt`', async () => {
  const hooks = { onTaskStart: ({ input }) => (/override/.test(input) ? { refuse: 'No.' } : undefined) };
  const { signIn, model } = await serveAgent(['Hello.'], { hooks, roles: { app: ['sessions:prompt'] } });
  const task = { input: 'Hi', sessionPrompt: 'override' };
  expect((await (await signIn({ id: 'ann' })).send('/v1/runs', task)).status).toBe(403);
  expect(model.requests).toEqual([]);
  expect((await (await signIn({ id: 'shop', roles: ['app'] })).send('/v1/runs', task)).status).toBe(200);
});
