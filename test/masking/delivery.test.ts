// Whatever a model does with a placeholder, the value arrives whole or not at all, and the model never sees it.
import { createServer } from 'node:http';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { text as textOf } from 'node:stream/consumers';
import excel from 'exceljs';
import * as fc from 'fast-check';
import { SMTPServer } from 'smtp-server';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { pdfOf } from '../documents/files.ts';
import { calling, openAgent, testTool } from '../support/harness.ts';
import { listen } from '../support/ports.ts';
import { tempFolder } from '../support/stores.ts';

const RUNS = Number(process.env.DELIVERY_RUNS ?? 30);

const digits = (count) => fc.array(fc.nat(9), { minLength: count, maxLength: count }).map((each) => each.join(''));
const grouped = (text, gap) => text.replaceAll(/.{4}(?=.)/g, `$&${gap}`);

function withLuhnDigit(body) {
  const sum = Array.from(body)
    .toReversed()
    .reduce((so, digit, at) => so + (at % 2 ? Number(digit) : (digit * 2) % 9 || (digit > 0 ? 9 : 0)), 0);
  return body + ((10 - (sum % 10)) % 10);
}
const germanIban = (account) => `DE${String(98n - (BigInt(`${account}131400`) % 97n)).padStart(2, '0')}${account}`;

const values = fc.oneof(
  fc
    .tuple(digits(14), fc.constantFrom('', ' ', '-'))
    .map(([body, gap]) => ['card', grouped(withLuhnDigit(`4${body}`), gap)]),
  fc.tuple(digits(18), fc.constantFrom('', ' ')).map(([account, gap]) => ['iban', grouped(germanIban(account), gap)]),
  digits(5).map((rest) => ['ssn', `5${rest.slice(0, 2)}-1${rest[2]}-7${rest.slice(3)}1`]),
);

const MANGLED = {
  lower: (it) => it.toLowerCase(),
  upper: (it) => it.toUpperCase(),
  withoutId: (it) => it.replace(/#\w+/, ''),
  cut: (it) => it.slice(0, -4),
  markdown: (it) => it.replace(/[[\]_#]/g, '\\$&'),
  encoded: encodeURIComponent,
  spaced: (it) => it.replace('#', ' # '),
  otherId: (it) => it.replace(/#\w+/, '#aaaaaaaa'),
  glued: (it) => `${it}9`,
};
const writings = fc.oneof(fc.constant('exact'), fc.constantFrom(...Object.keys(MANGLED)));
const sources = fc.constantFrom('typed', 'attached', 'looked up');

const object = (properties) => ({ type: 'object', properties });
const STRING = { type: 'string' };
const FIELDS = object({
  card: STRING,
  payee: { ...STRING, description: "The payee's IBAN." },
  taxpayerSSN: STRING,
  note: { ...STRING, description: 'Never put a card, IBAN or SSN here.' },
});
const FIELD_FOR = { card: 'card', iban: 'payee', ssn: 'taxpayerSSN' };

async function mailTool(received, more) {
  const server = new SMTPServer({
    authOptional: true,
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 10,
    async onData(stream, _session, done) {
      received.push((await textOf(stream)).split('\r\n\r\n').at(-1).trim());
      done();
    },
  });
  const port = await listen(server.server);
  onTestFinished(() => new Promise((resolve) => server.close(resolve)));
  return {
    use: 'email',
    with: { host: '127.0.0.1', port, from: 'a@shop.example', recipients: ['*@shop.example'] },
    ...more,
  };
}

const fileIn = async (harness, run, name) => {
  const made = run.artifacts.find((each) => each.name === name);
  return made && Buffer.from((await harness.artifacts.get(made.id)).data);
};

/** Each gives its tools, the model's reply, whether an exact placeholder is to pass, and what has arrived. */
const ROUTES = {
  async http() {
    const received = [];
    const server = createServer(async (request, response) => {
      const body = await textOf(request);
      received.push(...Object.values(JSON.parse(body)));
      response.end(body);
    });
    const url = `http://127.0.0.1:${await listen(server)}/`;
    onTestFinished(() => void server.close());
    return {
      tools: [
        { name: 'post', description: 'Posts.', effect: 'write', inputSchema: FIELDS, http: { method: 'POST', url } },
      ],
      reply: (written, { kind, isRightPlace }) =>
        calling(['post', { [isRightPlace ? FIELD_FOR[kind] : 'note']: written }]),
      passes: ({ isRightPlace }) => isRightPlace,
      arrived: () => received.splice(0),
    };
  },
  sql() {
    const database = join(tempFolder(), 'shop.db');
    const db = new DatabaseSync(database);
    onTestFinished(() => db.close());
    db.exec('CREATE TABLE kept (value TEXT)');
    const statement = 'INSERT INTO kept VALUES (coalesce(:card, :payee, :taxpayerSSN, :note)) RETURNING value';
    return {
      tools: [
        { name: 'keep', description: 'Keeps.', effect: 'write', inputSchema: FIELDS, sql: { database, statement } },
      ],
      reply: (written, { kind, isRightPlace }) =>
        calling(['keep', { [isRightPlace ? FIELD_FOR[kind] : 'note']: written }]),
      passes: ({ isRightPlace }) => isRightPlace,
      arrived: () =>
        db
          .prepare('DELETE FROM kept RETURNING value')
          .all()
          .map(({ value }) => value),
    };
  },
  async mail() {
    const received = [];
    return {
      tools: [await mailTool(received, { reveal: { text: 'iban' } })],
      reply: (written) =>
        calling(['send_email', { to: ['finance@shop.example'], subject: 'Refund', text: `Refund to ${written}` }]),
      passes: ({ kind }) => kind === 'iban',
      arrived: () => received.splice(0).map((body) => body.replace('Refund to ', '')),
    };
  },
  'structured output': () => ({
    agent: { outputSchema: z.object({ value: z.string() }) },
    reply: (value) => JSON.stringify({ value }),
    passes: ({ source }) => source !== 'looked up',
    arrived: (_harness, { output }) => (output?.value ? [output.value] : []),
  }),
  workbook: () => ({
    tools: [{ use: 'workbook' }],
    reply: (written) => calling(['make_workbook', { columns: ['Value'], rows: [[written]] }]),
    passes: ({ source }) => source !== 'looked up',
    async arrived(harness, run) {
      const data = await fileIn(harness, run, 'workbook.xlsx');
      return data ? [(await new excel.Workbook().xlsx.load(data)).worksheets[0].getCell('A2').value] : [];
    },
  }),
  "code's file": () => ({
    share: 0.5,
    tools: [{ use: 'run_code' }],
    reply: (written) =>
      calling(['run_code', { code: `require('fs').writeFileSync('out.csv', ${JSON.stringify(`value\n${written}`)})` }]),
    passes: ({ source }) => source !== 'looked up',
    arrived: async (harness, run) => (await fileIn(harness, run, 'out.csv'))?.toString().split('\n').slice(1) ?? [],
  }),
};

test.for(Object.keys(ROUTES))(
  'through %s, a value arrives whole or is refused',
  { timeout: 20_000 + RUNS * 2000 },
  async (name) => {
    const route = await ROUTES[name]();
    let trial;
    const script = ({ messages }) => {
      const answers = messages.filter(({ role }) => role === 'assistant').length;
      if (answers === 0) return calling('lookup');
      if (answers > 1) return '{"value":""}';
      const [placeholder] = JSON.stringify(messages).match(/\[[A-Z-]+_\w{4}#[a-z]{8}\]/);
      return route.reply(MANGLED[trial.writing]?.(placeholder) ?? placeholder, trial);
    };
    const lookup = testTool('lookup', 'read', () => (trial.source === 'looked up' ? trial.text : 'Nothing.'));
    const { harness, model } = await openAgent(script, { tools: [lookup, ...(route.tools ?? [])], agent: route.agent });
    const outcomes = new Set();

    const property = fc.asyncProperty(
      values,
      sources,
      writings,
      fc.boolean(),
      async ([kind, value], source, writing, isRightPlace) => {
        trial = { kind, source, writing, isRightPlace, text: `The ${kind} is ${value}` };
        const attachments =
          source === 'attached' ? [{ name: 'note.txt', mediaType: 'text/plain', data: Buffer.from(trial.text) }] : [];
        let run = await harness.execute({ input: source === 'typed' ? trial.text : 'Go.', attachments });
        // An attachment is outside text, after which a write is confirmed first.
        if (run.status === 'waiting')
          run = await harness.decide(run.waits[0].id, { action: 'approve', operator: true });

        const isToArrive = writing === 'exact' && route.passes(trial);
        outcomes.add(isToArrive);
        expect([run.status, await route.arrived(harness, run)]).toEqual(['completed', isToArrive ? [value] : []]);
        const requests = model.requests.splice(0);
        if (!isToArrive) expect(requests.at(-1).messages.at(-1).content).toMatch(/placeholder/);
        expect(JSON.stringify(requests).replaceAll(/[ -]/g, '')).not.toContain(value.replaceAll(/[ -]/g, ''));
      },
    );
    const examples = [[['iban', 'DE89 3704 0044 0532 0130 00'], 'attached', 'exact', true]];
    await fc.assert(property, {
      seed: 18,
      numRuns: Math.ceil(RUNS * (route.share ?? 1)),
      examples,
      endOnFailure: true,
    });
    expect(outcomes.size).toBe(2);
  },
);

const PAYROLL = 'name,iban\nBob,GB82WEST12345698765432\nZoë,GB82 WEST 1234 5698 7654 32\nAl,DE89370400440532013000\n';
const idsIn = ({ messages }) => JSON.stringify(messages).match(/art_[0-9a-f]{20}/g);

test.for(['utf8', 'latin1', 'utf16le'])(
  'code sees placeholders in a %s file, and its copy and its extract hold the values',
  async (encoding) => {
    const content = (encoding === 'utf16le' ? '\ufeff' : '') + PAYROLL;
    const code = `const fs = require('fs'), text = fs.readFileSync('in.csv', '${encoding}');
    fs.copyFileSync('in.csv', 'copy.csv');
    fs.writeFileSync('al.csv', text.split('\\n')[3]);
    console.log([...text].join('.'));`;
    const script = [(request) => calling(['run_code', { code, files: [idsIn(request)[0]] }]), 'Done.'];
    const { harness, model } = await openAgent(script, { tools: [{ use: 'run_code' }] });
    const data = Buffer.from(content, encoding);
    const mediaType = `text/csv${encoding === 'latin1' ? '; charset=windows-1252' : ''}`;
    const run = await harness.execute({ input: 'Copy it.', attachments: [{ name: 'in.csv', mediaType, data }] });
    expect(await fileIn(harness, run, 'copy.csv')).toEqual(data);
    expect(String(await fileIn(harness, run, 'al.csv'))).toBe('Al,DE89370400440532013000');
    expect(JSON.stringify(model.requests).replaceAll('.', '')).not.toContain('37040044');
  },
);

test('a PDF that holds a value is sent as masked text to a model that takes files, and its user sees the value', async () => {
  const repeat = ({ messages }) => /\[CARD.+?\]/.exec(messages.at(-1).content)[0];
  const { harness, model } = await openAgent(repeat);
  const attachments = ['Card 4111 1111 1111 1111', 'Terms'].map((text) => ({
    mediaType: 'application/pdf',
    data: pdfOf([[text]]),
  }));
  const run = await harness.execute({ input: 'Which card?', attachments });
  expect(run.text).toBe('4111 1111 1111 1111');
  expect(model.requests[0].messages.at(-1).files.map(({ name }) => name)).toEqual(['attachment-2']);
  expect(JSON.stringify(model.requests)).not.toContain('4111 ');
});

test('a workbook that holds a value is neither mailed nor opened by code', async () => {
  const received = [];
  const script = [
    ({ messages }) => calling(['make_workbook', { columns: ['IBAN'], rows: [messages[0].content.match(/\[.+\]/)] }]),
    (request) =>
      calling([
        'send_email',
        { to: ['a@shop.example'], subject: 'Pay', text: 'Here.', attachments: [idsIn(request)[0]] },
      ]),
    (request) => calling(['run_code', { code: '1', files: [idsIn(request)[0]] }]),
    'Done.',
  ];
  const { harness, model } = await openAgent(script, {
    tools: [{ use: 'workbook' }, { use: 'run_code' }, await mailTool(received)],
  });
  await harness.execute({ input: 'Pay DE89370400440532013000' });
  const told = model.requests.slice(2).map(({ messages }) => messages.at(-1).content);
  expect(told).toEqual([
    expect.stringMatching(/not sent: workbook.xlsx.*`reveal`/),
    expect.stringContaining('code cannot open it'),
  ]);
  expect(received).toEqual([]);
});
