import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { byStep, calling, openAgent, openTestHarness, testTool } from '../support/harness.ts';
import { tempFolder } from '../support/stores.ts';
import { json, runCall, schemaOf, startService } from './service.ts';

const documentOf = (paths, more = {}) => ({ openapi: '3.0.3', info: { title: 'Test', version: '1' }, paths, ...more });
const bodyOf = (schema, type = 'application/json') => ({ required: true, content: { [type]: { schema } } });

function save(document, name = 'api.yaml', folder = tempFolder()) {
  writeFileSync(join(folder, name), typeof document === 'string' ? document : stringify(document));
  return join(folder, name);
}

async function open(document, entry = {}) {
  const service = await startService();
  const opened = await openTestHarness({ tools: [{ openapi: save(document), baseUrl: service.url, ...entry }] });
  const tools = await opened.harness.tools.list({});
  const send = (args, user = { id: 'u1' }) =>
    opened.harness.tools.call(tools[0].name, args, { user }).then(() => service.requests.at(-1));
  return { ...opened, tools, send };
}

const VALUES = ['blue', ['blue', 'black'], { R: 100, G: 200 }];

// The expected texts follow the table of style examples in the OpenAPI 3.1.1 specification.
test.for([
  ['path', 'matrix', false, [';color=blue', ';color=blue,black', ';color=R,100,G,200']],
  ['path', 'matrix', true, [';color=blue', ';color=blue;color=black', ';R=100;G=200']],
  ['path', 'label', false, ['.blue', '.blue,black', '.R,100,G,200']],
  ['path', 'label', true, ['.blue', '.blue.black', '.R=100.G=200']],
  ['path', 'simple', false, ['blue', 'blue,black', 'R,100,G,200']],
  ['path', 'simple', true, ['blue', 'blue,black', 'R=100,G=200']],
  ['header', 'simple', false, ['blue', 'blue,black', 'R,100,G,200']],
  ['header', 'simple', true, ['blue', 'blue,black', 'R=100,G=200']],
  ['query', 'form', false, ['?color=blue', '?color=blue,black', '?color=R,100,G,200']],
  ['query', 'form', true, ['?color=blue', '?color=blue&color=black', '?R=100&G=200']],
  ['query', 'spaceDelimited', false, [undefined, '?color=blue%20black', '?color=R%20100%20G%20200']],
  ['query', 'pipeDelimited', false, [undefined, '?color=blue%7Cblack', '?color=R%7C100%7CG%7C200']],
  ['query', 'deepObject', true, [undefined, undefined, '?color%5BR%5D=100&color%5BG%5D=200']],
  ['cookie', 'form', false, ['color=blue', 'color=blue,black', 'color=R,100,G,200']],
])('in the %s, the style %s with explode %s', async ([place, style, explode, expected]) => {
  const parameters = [{ name: 'color', in: place, style, explode, schema: {} }];
  const { send } = await open(documentOf({ [place === 'path' ? '/{color}' : '/']: { get: { parameters } } }));
  for (const [index, color] of VALUES.entries()) {
    const { url, headers } = await send({ color });
    if (expected[index]) expect(headers.color ?? headers.cookie ?? url.slice(1)).toBe(expected[index]);
  }
});

describe('arguments', () => {
  test('cannot climb the path, nor pass for a bound parameter', async () => {
    const parameters = [
      { name: 'customer', in: 'query', schema: { type: 'string' } },
      { name: 'filter', in: 'query', schema: { type: 'object' } },
    ];
    const { send } = await open(documentOf({ '/orders/{id}': { get: { parameters } } }), {
      bind: { customer: 'user.id' },
    });
    expect((await send({ id: 'a/b', filter: { paid: true } })).url).toBe('/orders/a%2Fb?customer=u1&paid=true');
    await expect(send({ id: '..' })).rejects.toThrow('path step');
    await expect(send({ id: '1', filter: { customer: 'u2' } })).rejects.toThrow('another parameter');
  });

  test("a body's fields sit beside the parameters, without those that are read-only", async () => {
    const Base = schemaOf({ id: 'integer', created: { type: 'string', readOnly: true } }, ['id', 'created']);
    const note = { type: 'string', nullable: true, pattern: '^\\_' };
    const total = { type: 'number', minimum: 0, exclusiveMinimum: true };
    const schema = { allOf: [{ $ref: '#/components/schemas/Base' }, schemaOf({ note, total })] };
    const parameters = [{ name: 'page[size]', in: 'query', schema: { type: 'integer' } }];
    const paths = { '/orders/{id}': { put: { parameters, requestBody: bodyOf(schema) } } };
    const { send, tools } = await open(documentOf(paths, { components: { schemas: { Base } } }));
    expect(tools).toMatchObject([
      { name: 'put_orders_id', effect: 'idempotent', inputSchema: { required: ['id', 'id_body'] } },
    ]);
    expect(await send({ id: 'a', id_body: 2, note: null, page_size: 5 })).toMatchObject({
      url: '/orders/a?page%5Bsize%5D=5',
      body: '{"id":2,"note":null}',
    });
    await expect(send({ id: 'a', id_body: 2, total: 0 })).rejects.toThrow('total');
  });

  test('what the config fills is hidden from the model', async () => {
    const parameters = ['X-Tenant', 'Idempotency-Key', 'X-Token'].map((name) => ({
      name,
      in: 'header',
      required: true,
      schema: {},
    }));
    const components = { securitySchemes: { key: { type: 'apiKey', in: 'header', name: 'X-Token' } } };
    const entry = { headers: { 'x-tenant': 'acme' }, auth: { apiKey: 'k' } };
    const { send, tools } = await open(documentOf({ '/': { post: { parameters } } }, { components }), entry);
    expect(tools[0].inputSchema.properties).toEqual({});
    expect((await send({})).headers).toMatchObject({
      'x-tenant': 'acme',
      'x-token': 'k',
      'idempotency-key': expect.any(String),
    });
  });

  test('a file is an artifact, a data: URL or text', async () => {
    const service = await startService();
    const schema = schemaOf({ files: { type: 'array', items: { type: 'string', format: 'binary' } } });
    const openapi = save(
      documentOf({ '/': { post: { operationId: 'upload', requestBody: bodyOf(schema, 'multipart/form-data') } } }),
    );
    let id;
    const make = testTool(
      'make',
      'read',
      async (_args, call) => ({ id } = await call.artifacts.put({ name: 'a.csv', data: 'a,b' })),
    );
    const script = (request) =>
      byStep(
        calling('make'),
        calling(['upload', { files: [id, 'data:image/png;base64,aGk=', '/a/path'] }]),
        'Done.',
      )(request);
    const { harness } = await openAgent(script, { tools: [make, { openapi, baseUrl: service.url }] });
    await harness.execute({ input: 'Go.' });
    const [{ bytes, headers }] = service.requests;
    const files = (await new Response(bytes, { headers }).formData()).getAll('files');
    expect(await Promise.all(files.map(async (file) => [file.name, file.type, await file.text()]))).toEqual([
      ['a.csv', 'text/csv', 'a,b'],
      ['files', 'image/png', 'hi'],
      ['files', 'application/octet-stream', '/a/path'],
    ]);
  });
});

describe('references', () => {
  test('a cycle is checked at every depth, across files', async () => {
    const folder = join(tempFolder());
    save({ Node: schemaOf({ size: 'integer', next: { $ref: '#/Node' } }) }, 'my types.yaml', folder);
    const openapi = save(
      documentOf({ '/': { post: { requestBody: bodyOf({ $ref: './my types.yaml#/Node' }) } } }),
      'api.yaml',
      folder,
    );
    const { send } = await open({}, { openapi });
    expect((await send({ next: { next: { size: 1 } } })).body).toBe('{"next":{"next":{"size":1}}}');
    await expect(send({ next: { next: { size: 'big' } } })).rejects.toThrow('next.next.size');
  });

  test('that double at each level make a schema of linear size', async () => {
    const to = (level) => ({ $ref: `#/components/schemas/L${level}` });
    const levels = Array.from({ length: 40 }, (_, n) => [
      `L${n}`,
      n < 39 ? schemaOf({ a: to(n + 1), b: to(n + 1) }) : {},
    ]);
    const components = { schemas: Object.fromEntries(levels) };
    const { tools } = await open(documentOf({ '/': { post: { requestBody: bodyOf(to(0)) } } }, { components }));
    expect(JSON.stringify(tools[0].inputSchema).length).toBeLessThan(5000);
  });

  test('one that leads nowhere leaves out only its operation', async () => {
    const { tools, logged } = await open(
      documentOf({ '/': { get: {}, post: { requestBody: bodyOf({ $ref: '#/gone' }) } } }),
    );
    expect([tools.length, logged]).toMatchObject([1, [{ message: expect.stringMatching(/post .*#\/gone/) }]]);
  });

  test('a remote document may refer only to its own origin', async () => {
    const other = await startService();
    for (const $ref of [`${other.url}/types.json`, `file://${save({ type: 'object' })}`]) {
      const host = await startService((_request, response) =>
        json(response, 200, documentOf({ '/': { post: { requestBody: bodyOf({ $ref }) } } })),
      );
      await expect(openTestHarness({ tools: [{ openapi: host.url }] })).rejects.toThrow('another place');
    }
    expect(other.requests).toEqual([]);
  });
});

describe('servers', () => {
  test("a remote document's relative server and variables are resolved", async () => {
    const servers = [{ url: '/{version}/', variables: { version: { default: 'v2' } } }];
    const host = await startService((_request, response) =>
      json(response, 200, documentOf({ '/pets': { get: {} } }, { servers })),
    );
    await runCall([{ openapi: `${host.url}/docs/api.json`, auth: { bearer: 't' } }], 'get_pets');
    expect(host.requests.map(({ url, headers }) => `${url} ${headers.authorization}`)).toEqual([
      '/docs/api.json Bearer t',
      '/v2/pets Bearer t',
    ]);
  });

  test('a remote document cannot direct credentials elsewhere, and a file with no server needs one', async () => {
    const servers = [{ url: (await startService()).url }];
    const host = await startService((_request, response) =>
      json(response, 200, documentOf({ '/': { get: {} } }, { servers })),
    );
    await expect(openTestHarness({ tools: [{ openapi: host.url, auth: { bearer: 't' } }] })).rejects.toThrow('baseUrl');
    await expect(openTestHarness({ tools: [{ openapi: save(documentOf({ '/': { get: {} } })) }] })).rejects.toThrow(
      'names no server',
    );
  });
});

test('2.0 gives its host, forms and collection formats', async () => {
  const service = await startService();
  const list = { type: 'array', items: { type: 'string' } };
  const parameters = [
    { name: 'csv', in: 'query', ...list },
    { name: 'tsv', in: 'query', collectionFormat: 'tsv', ...list },
    { name: 'multi', in: 'formData', collectionFormat: 'multi', ...list },
  ];
  const document = {
    swagger: 2,
    host: new URL(service.url).host,
    basePath: '/v1',
    schemes: ['http'],
    paths: { '/a': { post: { parameters } } },
  };
  await runCall([{ openapi: save(document) }], 'post_a', { csv: ['a', 'b,c'], tsv: ['a', 'b'], multi: ['a', 'b'] });
  expect(service.requests).toMatchObject([{ url: '/v1/a?csv=a,b%2Cc&tsv=a%09b', body: 'multi=a&multi=b' }]);
});

test('filters choose by tag and by operation, and a misspelt one is an error', async () => {
  const operation = (operationId, tag) => ({ operationId, tags: [tag] });
  const document = documentOf({
    '/': {
      get: operation('listPets', 'pets'),
      delete: operation('deletePets', 'pets'),
      put: operation('putUser', 'users'),
    },
  });
  const chosen = async (filter) => (await open(document, { filter })).tools.map(({ name }) => name).toSorted();
  expect(await chosen({ tags: 'pets', exclude: 'delete*' })).toEqual(['listPets']);
  expect(await chosen({ tags: 'users', operations: ['listPets'] })).toEqual(['listPets', 'putUser']);
  await expect(chosen({ exclude: 'deletePet' })).rejects.toThrow('Did you mean "deletePets"');
});

test('a GET that the config calls a write is not retried after a 500', async () => {
  const service = await startService((_request, response) => json(response, 500, {}));
  const entry = {
    openapi: save(documentOf({ '/pay': { get: {} } })),
    baseUrl: service.url,
    overrides: { get_pay: { effect: 'write' } },
  };
  expect([(await runCall([entry], 'get_pay')).waits, service.requests.length]).toEqual([['unknown-outcome'], 1]);
});

test.for([
  ['<html></html>', 'no `openapi: 3.x`'],
  ['openapi: 3.1.0\npaths: [\n', 'api.yaml:3'],
  ['openapi: 3.1.0\n', 'no operation'],
])('the document %j is refused with the cause', async ([text, message]) => {
  await expect(open(text)).rejects.toThrow(message);
});

test.for([
  [{}, [['color', '{"R":100,"G":200}']]],
  [{ explode: false }, [['color', 'R,100,G,200']]],
  [
    { style: 'form' },
    [
      ['R', '100'],
      ['G', '200'],
    ],
  ],
  [{ style: 'spaceDelimited' }, [['color', 'R 100 G 200']]],
  [{ style: 'pipeDelimited' }, [['color', 'R|100|G|200']]],
  [
    { style: 'deepObject' },
    [
      ['color[R]', '100'],
      ['color[G]', '200'],
    ],
  ],
])('a field with the encoding %j is the same in a form and in multipart', async ([color, expected]) => {
  for (const type of ['application/x-www-form-urlencoded', 'multipart/form-data']) {
    const requestBody = { content: { [type]: { schema: schemaOf({ color: 'object' }), encoding: { color } } } };
    const { bytes, headers } = await (
      await open(documentOf({ '/': { post: { requestBody } } }))
    ).send({ color: VALUES[2] });
    expect([...(await new Response(bytes, { headers }).formData())]).toEqual(expected);
  }
});

test('a discriminator takes the mapped value, the one that a branch states, or its name', async () => {
  const schemas = { Card: schemaOf({ kind: { enum: ['card'] } }), Cash: schemaOf({}), Wire: schemaOf({}) };
  const oneOf = Object.keys(schemas).map((name) => ({ $ref: `#/components/schemas/${name}` }));
  const requestBody = bodyOf({ oneOf, discriminator: { propertyName: 'kind', mapping: { sepa: 'Wire' } } });
  const { send } = await open(documentOf({ '/': { post: { requestBody } } }, { components: { schemas } }));
  for (const kind of ['card', 'Cash', 'sepa']) expect((await send({ body: { kind } })).body).toBe(`{"kind":"${kind}"}`);
  await expect(send({ body: { kind: 'Wire' } })).rejects.toThrow('kind');
});

test('names in other scripts are kept', async () => {
  const $ref = `#/components/schemas/${encodeURIComponent('地址')}`;
  const post = { operationId: '寄件', requestBody: bodyOf(schemaOf({ 起点: { $ref }, 终点: { $ref } })) };
  const { send, tools } = await open(
    documentOf({ '/': { post } }, { components: { schemas: { 地址: { type: 'string' } } } }),
  );
  expect([tools[0].name, (await send({ 起点: '北京' })).body]).toEqual(['寄件', '{"起点":"北京"}']);
  await expect(send({ 终点: 1 })).rejects.toThrow('终点');
});

test('a bound that a generator has put in quotes still holds', async () => {
  const parameters = [{ name: 'size', in: 'query', schema: { type: 'integer', maximum: '50' } }];
  const { send } = await open(documentOf({ '/pets': { get: { parameters } } }));
  await expect(send({ size: 51 })).rejects.toThrow('must be <= 50');
});
