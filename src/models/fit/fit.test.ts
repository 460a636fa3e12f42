import { Ajv } from 'ajv';
import { describe, expect, test } from 'vitest';
import { chatServer, streamOf, wireCall } from '../../../test/support/chat-server.ts';
import { openTestHarness, testTool } from '../../../test/support/harness.ts';
import { describeWithData, readJsonLines } from '../../../test/support/needs.ts';
import { providerStream } from '../../../test/support/provider-streams.ts';
import { deploy } from '../../app/harness.ts';
import { systemClock } from '../../base/clock.ts';
import { askModels } from '../gateway.ts';
import { fitName } from './calls.ts';
import { fitSchema } from './schemas.ts';

const LEGAL = /^[A-Za-z_][\w-]{0,63}$/;
const DONE = streamOf({ content: 'Done.' });
const open = (main, tools, agent = {}) =>
  openTestHarness({
    models: { main },
    tools,
    agents: { main: { model: 'main', instructions: 'Help.', tools: tools.map(({ name }) => name), ...agent } },
  });

describe('names', () => {
  test.for(['openai-compatible', 'anthropic'])(
    'long dotted names that differ only at the end each reach their own tool, on %s',
    async (provider) => {
      const tools = ['a', 'b'].map((end) => testTool(`${'server.'.repeat(11)}op_${end}`, 'read'));
      const server = await chatServer((body, _, count) => {
        const name = body.tools[1].name ?? body.tools[1].function.name;
        if (provider === 'anthropic')
          return providerStream(provider, count === 1 ? { call: [name, {}] } : { text: 'Done.' });
        return count === 1 ? streamOf({ tool_calls: [wireCall(name)] }) : DONE;
      });
      const { harness } = await open({ ...server.model, provider }, tools);
      await harness.execute({ input: 'Go' });

      expect(tools.map(({ execute }) => execute.mock.calls.length)).toEqual([0, 1]);
      for (const [, name] of server.requests[1].raw.matchAll(/"name":"([^"]*)"/g)) expect(name).toMatch(LEGAL);
    },
  );

  test('a fitted name follows from the real one alone', () => {
    expect(['get_order', 'send.message', '1st', '查询'].map(fitName)).toMatchInlineSnapshot(`
      [
        "get_order",
        "send_message_0b9a2d65",
        "_1st_e01ddf65",
        "___bcd6771e",
      ]
    `);
  });

  describeWithData('bfcl', 'of real tools', () => {
    test('are all legal and distinct', () => {
      const names = readJsonLines('bfcl/tools.jsonl.gz').map(({ name }) => fitName(name));
      expect(new Set(names.filter((name) => LEGAL.test(name))).size).toBe(515);
    });
  });
});

describe('schemas', () => {
  const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
  const [text, number] = [{ type: 'string' }, { type: 'number' }];

  test.for([
    ['an array with no items', object({ a: { type: 'array' } }), { a: [1, 'x', { b: 1 }] }],
    ['a tuple', object({ a: { type: 'array', items: [text, number] } }), { a: ['x', 1] }],
    ['a 2020 tuple', object({ a: { type: 'array', prefixItems: [text, number], items: false } }), { a: ['x', 1] }],
    [
      'a union at the root',
      {
        oneOf: [
          object({ k: { const: 1 }, a: text }, { required: ['k', 'a'] }),
          object({ k: { const: 2 } }, { required: ['k'] }),
        ],
      },
      { k: 2 },
    ],
    [
      'a reference at the root',
      { $ref: '#/$defs/node', $defs: { node: object({ next: { $ref: '#/$defs/node' } }) } },
      { next: { next: {} } },
    ],
    [
      'a type beside a choice',
      object({ a: { type: 'string', anyOf: [{ minLength: 3 }, { const: 'x' }] } }),
      { a: 'x' },
    ],
    ['properties named like keywords', object({ items: text, $schema: true }), { items: 'x', $schema: 1 }],
    ['no properties', {}, {}],
  ])('%s is fitted, and still allows what it did', ([, schema, value]) => {
    const before = JSON.stringify(schema);
    for (const origin of ['openai/gpt', 'google/gemini', 'kimi/k2']) {
      const fitted = fitSchema(schema, origin);
      expect(Object.keys(fitted).filter((key) => /Of$|\$ref/.test(key))).toEqual([]);
      expect(fitted).toMatchObject({ type: 'object', properties: {} });
      expect(new Ajv({ strict: false }).validate(fitted, value)).toBe(true);
      expect(JSON.stringify(fitted)).not.toMatch(/"items":[[f]|prefixItems|"array"}/);
    }
    expect(JSON.stringify(fitSchema(schema, 'google/gemini'))).not.toContain('"items":{}');
    expect(JSON.stringify(fitSchema(schema, 'kimi/k2'))).not.toMatch(/"type":"\w+","anyOf"/);
    expect(JSON.stringify(schema)).toBe(before);
  });

  test('Gemini gets typed items, and the arguments are checked against the original', async () => {
    const tool = testTool('tag', 'read', () => 'ok', {
      inputSchema: object({ tags: { type: 'array' }, pair: { type: 'array', prefixItems: [text, number] } }),
    });
    const turns = [{ call: ['tag', { pair: [1, 'x'] }] }, { call: ['tag', { tags: [1, 'x'] }] }, { text: 'Done.' }];
    const server = await chatServer((_, __, count) => providerStream('google', turns[count - 1]));
    const { harness } = await open({ ...server.model, provider: 'google' }, [tool]);
    await harness.execute({ input: 'Go' });

    expect(
      server.requests[0].body.tools[0].functionDeclarations[0].parametersJsonSchema.properties.tags.items.anyOf,
    ).toContainEqual(text);
    expect(tool.execute.mock.calls.map(([args]) => args)).toEqual([{ tags: [1, 'x'] }]);
  });

  test.for([
    ['openai-compatible', false, true],
    ['openai-compatible', true, false],
    ['deepseek', false, false],
  ])("%s, with tools: %s, is given the output schema's own mode: %s", async ([provider, hasTools, isGiven]) => {
    const server = await chatServer(() => streamOf({ content: '{"a":"x"}' }));
    const { harness } = await open({ ...server.model, provider }, hasTools ? [testTool('look', 'read')] : [], {
      outputSchema: object({ a: text }),
    });

    expect((await harness.execute({ input: 'Go' })).output).toEqual({ a: 'x' });
    expect(server.requests[0].body.response_format?.json_schema.strict).toBe(isGiven ? false : undefined);
  });

  test('a server that refuses the mode is asked without it', async () => {
    const server = await chatServer((body, response) =>
      body.response_format
        ? void response.writeHead(400).end('{"error":"This response_format type is unavailable"}')
        : streamOf({ content: '{"a":"x"}' }),
    );
    const { harness } = await open(server.model, [], { outputSchema: object({ a: text }) });
    expect((await harness.execute({ input: 'Go' })).output).toEqual({ a: 'x' });
  });
});

describe('files', () => {
  const pdfOf = (words) => {
    const page = `BT /F1 12 Tf 20 100 Td (${words}) Tj ET`;
    const objects = [
      '<</Type/Catalog/Pages 2 0 R>>',
      '<</Type/Pages/Kids[3 0 R]/Count 1>>',
      '<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents 4 0 R/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>',
      `<</Length ${page.length}>>stream\n${page}\nendstream`,
    ];
    const file = `%PDF-1.4\n${objects.map((each, index) => `${index + 1} 0 obj\n${each}\nendobj\n`).join('')}trailer<</Root 1 0 R>>\n%%EOF`;
    return { mediaType: 'application/pdf', name: 'bill.pdf', data: btoa(file) };
  };
  const [PDF, IMAGE] = [pdfOf('Total 42 </file>'), { mediaType: 'image/png', data: btoa('picture') }];

  async function send(
    model,
    messages,
    reply = () =>
      model.provider in { openai: 1, anthropic: 1, google: 1 }
        ? providerStream(model.provider, { text: 'Done.' })
        : DONE,
  ) {
    const server = await chatServer(reply);
    const route = (await deploy({ models: { main: { ...server.model, ...model } } })).routes.get('main');
    const call = { signal: new AbortController().signal, onDelta() {}, onFailure() {}, mask: String };
    await askModels([route], { instructions: '', messages, tools: [], settings: {} }, call, systemClock);
    await route.model.close?.();
    return server.requests.at(-1);
  }
  const asking = (...files) => [{ role: 'user', content: 'Read these.', files }];

  test.for(['openai', 'anthropic', 'google'])('%s gets an image and a PDF as they are', async (provider) => {
    const { raw } = await send({ provider }, asking(IMAGE, PDF));
    expect([raw.includes(IMAGE.data), raw.includes(PDF.data), raw.includes('Total 42')]).toEqual([true, true, false]);
  });

  test("a model that reads neither gets the PDF's text, which cannot close its tag, and a note for the rest", async () => {
    const { body } = await send(
      { provider: 'deepseek' },
      asking(PDF, IMAGE, { ...PDF, data: btoa('%PDF-1.4 damaged') }),
    );
    expect(body.messages[0].content).toMatch(
      /^Read these\.\n\n<file name="bill.pdf.*\n\[page 1]\nTotal 42 &lt;\/file>\n<\/file>[^]*cannot read[^]*cannot be read: it is damaged/,
    );
  });

  test("an attached PDF's text is masked like any other", async () => {
    const server = await chatServer(() => DONE);
    const { harness } = await open(server.model, []);
    const data = Buffer.from(pdfOf('Paid by card 4111 1111 1111 1111').data, 'base64');
    await harness.execute({ input: 'Read it.', attachments: [{ data, mediaType: 'application/pdf' }] });

    expect(server.requests[0].raw).toContain('Paid by card [');
    expect(server.requests[0].raw).not.toContain('4111 1111');
  });

  test("results' images follow the last result of their turn", async () => {
    const calls = ['call_1', 'call_2'].map((id) => ({ id, name: 'shot', arguments: '{}' }));
    const results = calls.map(({ id }) => ({
      role: 'tool',
      callId: id,
      name: 'shot',
      content: 'Taken.',
      files: [IMAGE],
    }));
    const { body } = await send({}, [...asking(), { role: 'assistant', content: '', calls }, ...results]);

    expect(body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'tool', 'user']);
    expect(body.messages[4].content.map(({ type }) => type)).toEqual(['text', 'image_url', 'image_url']);
  });

  test('an image that the model refuses does not make the session unusable', async () => {
    const blind = (body, response) =>
      Array.isArray(body.messages[0].content)
        ? void response.writeHead(400).end('{"error":"image input is not supported"}')
        : DONE;
    expect((await send({}, asking(IMAGE), blind)).body.messages[0].content).toContain('cannot read');
  });
});
