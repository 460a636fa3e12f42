import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { OPERATOR, openTestHarness } from '../support/harness.ts';
import { freePort } from '../support/ports.ts';
import { tempFolder } from '../support/stores.ts';
import { json, runCall, schemaOf, startService } from './service.ts';

const declare = (http, properties = {}, more = {}) => [
  { name: 'api', description: 'Calls the API.', inputSchema: schemaOf(properties), http, ...more },
];

/** The request that one call sends. */
async function sent(http, args, properties = Object.fromEntries(Object.keys(args).map((name) => [name, {}]))) {
  const service = await startService();
  const { told } = await runCall(declare({ ...http, url: service.url + http.url }, properties), 'api', args);
  return { ...service.requests[0], told, count: service.requests.length };
}

async function outcome(method, answer, http = {}, more = {}) {
  const service = await startService(answer);
  return { ...(await runCall(declare({ method, url: service.url, ...http }, {}, more), 'api')), ...service };
}

const status = (code) => (_request, response) => json(response, code, { error: 'no' });

describe('arguments', () => {
  test('stay one value in the path and the query', async () => {
    const { url } = await sent(
      { url: '/v1/{city}?unit={unit}&v=2' },
      { city: 'a/b?c#d 北', unit: 'c&v=3', days: [1, 2] },
    );
    expect(url).toBe('/v1/a%2Fb%3Fc%23d%20%E5%8C%97?unit=c%26v%3D3&v=2&days=1&days=2');
  });

  test.for(['..', '.', '', '../admin', 'a\\..\\b'])('cannot make the path step %j', async (id) => {
    expect(await sent({ url: '/orders/{id}/items' }, { id })).toMatchObject({
      count: 0,
      told: expect.stringContaining('{id}'),
    });
  });

  test('cannot add a header', async () => {
    const http = { url: '/', headers: { 'x-note': '{note}' } };
    expect(await sent(http, { note: 'a\r\nx-admin: 1' })).toMatchObject({
      count: 0,
      told: expect.stringContaining('line break'),
    });
  });

  test('that the schema does not name are not sent', async () => {
    const { body } = await sent({ method: 'POST', url: '/' }, { amount: 5, admin: true }, { amount: 'number' });
    expect(body).toBe('{"amount":5}');
  });

  test('keep their type in a body, are left out when absent, and are not read as templates', async () => {
    const body = { n: '{n}', text: 'Hi {who} \\{who}', gone: '{gone}', list: ['{gone}', 1] };
    const properties = { n: {}, who: {}, gone: {} };
    const request = await sent(
      { method: 'POST', url: '/?g={gone}', body, headers: { 'x-g': '{gone}' } },
      { n: 1, who: '"{n}' },
      properties,
    );
    expect(JSON.parse(request.body)).toEqual({ n: 1, text: 'Hi "{n} {who}', list: [1] });
    expect([request.url, request.headers['x-g']]).toEqual(['/', undefined]);
  });

  test('are encoded for a form, multipart and XML', async () => {
    const post = { method: 'POST', url: '/' };
    expect((await sent({ ...post, encoding: 'form' }, { a: 'x&y=1', meta: { k: 1 } })).body).toBe(
      'a=x%26y%3D1&meta%5Bk%5D=1',
    );
    const xml = await sent({ ...post, headers: { 'content-type': 'text/xml' }, body: '<a>{a}</a>' }, { a: '</a>&' });
    expect(xml.body).toBe('<a>&#60;/a&#62;&#38;</a>');
    const { bytes, headers } = await sent({ ...post, encoding: 'multipart' }, { a: ['x', 'y'] });
    expect((await new Response(bytes, { headers }).formData()).getAll('a')).toEqual(['x', 'y']);
  });
});

test.for([
  [{ url: 'http://{id}.localhost/' }, 'no fixed host'],
  [{ url: 'http://127.0.0.1{id}' }, 'no fixed host'],
  [{ url: 'http://127.0.0.1/{idd}' }, 'Did you mean "id"'],
  [{ url: 'http://127.0.0.1/{{id}}' }, 'Write "{id}"'],
  [{ url: 'http://127.0.0.1', method: 'POST', body: { a: { id: null } } }, 'with the quotes'],
  [{ url: 'http://127.0.0.1', method: 'POST', encoding: 'json', body: '{"a": "{id}"}' }, 'as a map'],
  [{ url: 'http://127.0.0.1', body: {} }, 'cannot carry'],
  [{ url: 'http://127.0.0.1', headers: { Host: '{id}' } }, 'cannot set the header'],
  [{ url: 'http://127.0.0.1', auth: { bearer: 'a', credential: 'b' } }, 'Give one of'],
  [{ url: 'http://127.0.0.1', auth: { bearer: '' } }, 'not empty'],
])('the declaration %j is refused', async ([http, message]) => {
  await expect(openTestHarness({ tools: declare(http, { id: 'string' }) })).rejects.toThrow(message);
});

describe('outcomes', () => {
  test('a read is retried after a 503', async () => {
    const { told, requests } = await outcome('GET', (_request, response, n) =>
      json(response, n < 3 ? 503 : 200, { n }),
    );
    expect([told, requests.length]).toEqual(['{"n":3}', 3]);
  });

  test('a write that gets a 4xx or no connection did not happen', async () => {
    const refused = await outcome('POST', status(422));
    expect([refused.run.status, refused.requests.length]).toEqual(['completed', 1]);
    expect(refused.told).toContain('answered 422: {"error":"no"}');
    const { told } = await runCall(
      declare({ method: 'POST', url: `http://127.0.0.1:${await freePort()}/hook/T0PSECRET` }),
      'api',
    );
    expect(told).toContain('ECONNREFUSED');
    expect(told).not.toContain('T0PSECRET');
  });

  test.for([
    ['a 500', status(500)],
    ['a cut connection', (_request, response) => response.destroy()],
    ['a 302', (_request, response) => response.writeHead(302, { location: '/login' }).end()],
  ])('a write that gets %s is unknown, and is sent once', async ([, answer]) => {
    const { waits, requests } = await outcome('POST', answer);
    expect([waits, requests.length]).toEqual([['unknown-outcome'], 1]);
  });

  test('a listed 5xx did not happen, so the write is tried again', async () => {
    const answer = (_request, response, n) => json(response, n === 1 ? 503 : 201, { n });
    expect((await outcome('POST', answer, { nothingHappenedOn: 503 })).told).toBe('{"n":2}');
  });

  test('an idempotent call repeats its key, and is unknown without a verdict', async () => {
    const { waits, requests } = await outcome(
      'POST',
      status(502),
      { idempotencyHeader: 'x-request-id' },
      { effect: 'idempotent' },
    );
    const keys = requests.map(({ headers }) => headers['x-request-id']);
    expect([waits, keys]).toEqual([['unknown-outcome'], Array(3).fill(expect.stringContaining(keys[0]))]);
  });

  test('the cap counts unpacked bytes, and a write past it has still happened', async () => {
    const large = (_request, response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('a'.repeat(5000)));
    expect((await outcome('GET', large, { maxResponseBytes: 1000 })).told).toMatch(
      /^(?!.*succeeded).*over 1000 bytes/s,
    );
    const write = await outcome('POST', large, { maxResponseBytes: 1000 });
    expect([write.told, write.requests.length]).toEqual([expect.stringContaining('The request succeeded'), 1]);
  });

  test.for([
    ['application/json', '{"id":12345678901234567891,"n":1.5}', '{"id":"12345678901234567891","n":1.5}'],
    ['text/plain; charset=gbk', Buffer.from('b1b1bea9', 'hex'), '北京'],
    ['application/json', '{broken', '{broken'],
    ['application/json', '', '{"status":200}'],
  ])('a body of %s is read as it was meant', async ([type, body, expected]) => {
    const { told } = await outcome('GET', (_request, response) =>
      response.writeHead(200, { 'content-type': type }).end(body),
    );
    expect(told).toBe(expected);
  });

  test('a download becomes an artifact', async () => {
    const headers = { 'content-type': 'application/zip', 'content-disposition': 'attachment; filename="a.zip"' };
    const { run, told } = await outcome('GET', (_request, response) =>
      response.writeHead(200, headers).end(Buffer.of(255, 0)),
    );
    expect(run.artifacts).toMatchObject([{ name: 'a.zip', bytes: 2 }]);
    expect(told).toContain(run.artifacts[0].id);
  });
});

describe('redirects', () => {
  const to = (code, location) => (request, response) =>
    request.url.startsWith('/next') ? json(response, 200, 'arrived') : response.writeHead(code, { location }).end();
  const secrets = { auth: { bearer: 'token-0001' }, headers: { 'x-team': 'blue' } };

  test('within the origin are followed, a 307 with its body', async () => {
    const { told, requests } = await outcome('POST', to(307, '/next'), secrets);
    expect([told, requests[1].method, requests[1].body, requests[1].headers.authorization]).toEqual([
      'arrived',
      'POST',
      '{}',
      'Bearer token-0001',
    ]);
  });

  test('to another origin need it listed, and carry no credentials there', async () => {
    const other = await startService();
    expect((await outcome('GET', to(302, other.url), secrets)).told).toContain('redirect origins');
    expect(other.requests).toEqual([]);
    expect((await outcome('GET', to(302, other.url), { ...secrets, redirectOrigins: other.url })).told).toBe(
      '{"ok":true}',
    );
    expect(JSON.stringify(other.requests[0].headers)).not.toMatch(/token-0001|blue/);
  });

  test('end after five', async () => {
    expect((await outcome('GET', to(302, '/'))).requests).toHaveLength(6);
  });

  test('a 303 after a write is its success', async () => {
    expect((await outcome('POST', to(303, '/orders/7'))).told).toBe('{"status":303,"location":"/orders/7"}');
  });
});

describe('auth', () => {
  const SECRET = 'hunter/2-hunter2';
  const echo =
    (code) =>
    ({ url, headers }, response) =>
      json(response, code, { url, headers });

  test.for([
    [{ auth: { bearer: SECRET } }, `Bearer ${SECRET}`],
    [{ auth: { basic: { username: 'u', password: SECRET } } }, `Basic ${btoa(`u:${SECRET}`)}`],
    [{ auth: { apiKey: SECRET } }, `"x-api-key":"${SECRET}"`],
    [{ auth: { apiKey: { query: 'k', value: SECRET } } }, `/?k=${encodeURIComponent(SECRET)}`],
    [{ auth: { apiKey: { cookie: 'k', value: SECRET } } }, `k=${SECRET}`],
    [{ headers: { 'x-api-key': SECRET } }, SECRET],
  ])('%j is sent, and blanked when it is echoed', async ([http, expected]) => {
    for (const code of [200, 400]) {
      const { requests, harness, run, model } = await outcome('GET', echo(code), http);
      expect(JSON.stringify(requests[0])).toContain(expected);
      const seen = JSON.stringify([model.requests, await harness.runs.events(run.id)]);
      expect(seen).toContain('***');
      expect(seen).not.toMatch(/hunter|dTpodW50/);
    }
  });

  test('OAuth2 fetches one token for many calls, and a new one when it is refused', async () => {
    const issuer = await startService((_request, response, n) =>
      json(response, 200, { access_token: `t${n}`, expires_in: 3600 }),
    );
    let good = 't1';
    const service = await startService(({ headers }, response) =>
      json(response, headers.authorization === `Bearer ${good}` ? 200 : 401, good),
    );
    const oauth2 = { tokenUrl: issuer.url, clientId: 'me', clientSecret: 'p:w', scopes: ['a', 'b'] };
    const { harness } = await openTestHarness({
      tools: declare({ method: 'POST', url: service.url, auth: { oauth2 } }),
    });
    expect(await Promise.all([1, 2, 3].map(() => harness.tools.call('api', {})))).toEqual(['t1', 't1', 't1']);
    expect(issuer.requests).toMatchObject([
      { body: 'grant_type=client_credentials&scope=a+b', headers: { authorization: `Basic ${btoa('me:p%3Aw')}` } },
    ]);
    good = 't2';
    expect(await harness.tools.call('api', {})).toBe('t2');
  });

  test('OAuth2, declared in YAML, does not use a token past its life', async () => {
    const issuer = await startService((_request, response, n) =>
      json(response, 200, { access_token: `t${n}`, expires_in: 0.001 }),
    );
    const service = await startService();
    const file = join(tempFolder(), 'tools.yaml');
    const oauth2 = `{ token_url: "${issuer.url}", client_id: 7, client_secret: s, client_auth: body }`;
    writeFileSync(
      file,
      `{ name: api, description: API, input_schema: { type: object }, http: { url: "${service.url}", auth: { oauth2: ${oauth2} } } }`,
    );
    const { harness } = await runCall([file], 'api');
    await harness.tools.call('api', {});
    expect(service.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer t1', 'Bearer t2']);
    expect(issuer.requests[0].body).toBe('grant_type=client_credentials&client_id=7&client_secret=s');
  });

  test('a failing issuer means that the write did not happen', async () => {
    const issuer = await startService(status(500));
    const { told, requests } = await outcome('POST', undefined, {
      auth: { oauth2: { tokenUrl: issuer.url, clientId: 'a', clientSecret: 'b' } },
    });
    expect([told, requests]).toEqual([expect.stringContaining('No access token'), []]);
  });

  test("a user's missing or refused token is an authorization wait", async () => {
    const service = await startService(({ headers }, response) =>
      json(response, headers.authorization === 'Bearer fresh' ? 200 : 401, {}),
    );
    const tokens = {};
    const tools = declare({ method: 'POST', url: service.url, auth: { credential: 'crm' } });
    const config = { credentials: ({ user, name }) => tokens[`${name} ${user.id}`] };
    let { run, harness } = await runCall(tools, 'api', {}, config, { user: { id: 'ann' } });
    for (const token of ['expired', 'fresh']) {
      expect(run.waits).toMatchObject([{ kind: 'authorization', credential: 'crm' }]);
      tokens['crm ann'] = token;
      run = await harness.decide(run.waits[0].id, { action: 'retry', ...OPERATOR });
    }
    expect([run.status, service.requests.length]).toEqual(['completed', 2]);
  });
});

test('a key in the path is blanked in an error, and an id there stays in a result', async () => {
  const key = 'bot4417:AAHk81aPq0Lm27xYt55RwQ9vB3';
  const service = await startService(({ url }, response, count) => json(response, count === 1 ? 404 : 200, url));
  const tools = declare({ url: `${service.url}/${key}/sendMessage` });
  expect((await runCall(tools, 'api')).told).toContain('/***/sendMessage');
  const id = '3f2b8c1e-77aa-4d10-9c55-0e6f1b2a9d44';
  expect((await runCall(declare({ url: `${service.url}/boards/${id}` }), 'api')).told).toContain(id);
});

describe('an argument in a text body stays text', () => {
  const post = { method: 'POST', url: '/' };

  test.for(['{"to": "ann", "note": "{a}"}', ' [{a}]'])('so JSON written as the text %j is refused', async (body) => {
    await expect(sent({ ...post, body }, { a: 1 })).rejects.toThrow('as a map');
  });

  test.for([{}, { 'content-type': 'text/html' }])('in markup, with the headers %j', async (headers) => {
    const { body } = await sent({ ...post, headers, body: '<p>{a}</p>' }, { a: '<img>' });
    expect(body).toBe('<p>&#60;img&#62;</p>');
  });

  test('and plain text that starts with a placeholder or a bracket goes as it is', async () => {
    expect((await sent({ ...post, body: '[alert] {a}' }, { a: '<b>' })).body).toBe('[alert] <b>');
    expect((await sent({ ...post, body: '{a}: {a}' }, { a: '"' })).body).toBe('": "');
  });
});

test.for([
  ['/orders/7', []],
  ['/authors/7', []],
  ['/login?next=/orders', ['unknown-outcome']],
  ['/users/sign_in', ['unknown-outcome']],
  ['/oauth2/authorize', ['unknown-outcome']],
])('a write that is sent on to %s by a 303 is a success only if that is no sign-in', async ([location, expected]) => {
  const service = await startService((_request, response) => json(response, 303, {}, { location }));
  const { waits } = await runCall(declare({ method: 'POST', url: service.url }), 'api');
  expect([waits, service.requests.length]).toEqual([expected, 1]);
});
