import { createHmac } from 'node:crypto';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import excel from 'exceljs';
import { SMTPServer } from 'smtp-server';
import { describe, expect, onTestFinished, test } from 'vitest';
import { chatServer } from '../support/chat-server.ts';
import { testTool } from '../support/harness.ts';
import { freePort, listen } from '../support/ports.ts';
import { folderWith, openTools } from './open-tools.ts';

const UNKNOWN = [{ kind: 'unknown-outcome' }];
const TABLE = {
  columns: ['Region', 'Sales'],
  rows: [
    ['North', 120],
    ['South', -95.5],
  ],
};

describe('e-mail', () => {
  const MAIL = { to: ['ann@example.com'], subject: 'Hello', text: 'Body' };

  async function openMail(options = {}, serverOptions = {}) {
    const received = [];
    const server = new SMTPServer({
      allowInsecureAuth: true,
      disabledCommands: ['STARTTLS'],
      disableReverseLookup: true,
      closeTimeout: 10,
      onAuth: ({ password }, _, done) => (password === 'right' ? done(null, { user: 'shop' }) : done(new Error('No.'))),
      onRcptTo: ({ address }, _, done) => done(address.startsWith('gone') ? new Error('No such user') : undefined),
      async onData(stream, { envelope }, done) {
        const raw = await text(stream);
        received.push({ raw, to: envelope.rcptTo.map(({ address }) => address) });
        if (raw.includes('Hang up')) for (const each of server.connections) each.close();
        else done();
      },
      ...serverOptions,
    });
    const port = await listen(server.on('error', () => {}).server);
    onTestFinished(() => new Promise((resolve) => server.close(resolve)));
    const settings = {
      host: '127.0.0.1',
      port,
      from: 'Shop <help@shop.example>',
      user: 'shop',
      password: 'right',
      recipients: ['*@example.com'],
      ...options,
    };
    const { call } = await openTools([{ use: 'email', with: settings }, { use: 'chart' }]);
    return { received, call, send: (more = {}) => call('send_email', { ...MAIL, ...more }) };
  }

  test('is sent with its attachment, and says who was refused', async () => {
    const { call, send, received } = await openMail();
    const [chart] = (
      await call('make_chart', { ...TABLE, type: 'bar', x: 'Region', y: ['Sales'], formats: ['svg'] })
    ).json().files;
    const sent = (await send({ cc: ['gone@example.com'], attachments: [chart.id] })).json();
    expect(sent).toMatchObject({ accepted: ['ann@example.com'], rejected: ['gone@example.com'] });
    expect(received).toHaveLength(1);
    expect(received[0].raw).toContain('filename=chart.svg');
    expect(received[0].raw.replaceAll('\r\n ', ' ')).toContain(sent.messageId);
  });

  test('takes no header and no further recipient from its arguments', async () => {
    const { send, received } = await openMail();
    expect((await send({ to: ['a@example.com, b@example.com'] })).error).toBeDefined();
    await send({ subject: 'Hi\r\nBcc: eve@example.com' });
    expect(received).toMatchObject([{ to: ['ann@example.com'], raw: expect.not.stringMatching(/^Bcc/m) }]);
  });

  test('waits for approval unless every address is among `recipients`', async () => {
    for (const [options, more] of [[{ recipients: undefined }], [{}, { cc: ['eve@other.example'] }]]) {
      const { send, received } = await openMail(options);
      expect([(await send(more)).run.waits, received]).toMatchObject([[{ kind: 'approval' }], []]);
    }
  });

  test('is not sent with a card number in its text', async () => {
    const { call, received } = await openMail();
    const { error } = await call('send_email', { ...MAIL, text: 'Paid by 4111 1111 1111 1111.' });
    expect([error, received]).toEqual([expect.stringContaining('"text" holds a sensitive value (card)'), []]);
  });

  test('surely failed if the server is down, or refuses the login, every recipient or TLS', async () => {
    for (const options of [{ port: await freePort() }, { password: 'wrong' }, { tls: 'starttls' }]) {
      const { send, received } = await openMail(options);
      expect([(await send()).error, received]).toEqual([expect.stringContaining('was not sent'), []]);
    }
    expect((await (await openMail()).send({ to: ['gone@example.com'] })).error).toContain('No such user');
  });

  test('is not sent to a server whose certificate is not trusted', async () => {
    const { send, received } = await openMail({ tls: 'implicit' }, { secure: true });
    expect([(await send()).error, received]).toEqual([expect.stringMatching(/certificate/), []]);
  });

  test('is left to a person, and not sent again, if the server hangs up after taking it', async () => {
    const { send, received } = await openMail();
    expect((await send({ text: 'Hang up' })).run.waits).toMatchObject(UNKNOWN);
    expect(received).toHaveLength(1);
  });
});

describe('chat', () => {
  async function openChat(use: string, options: object, status: number, answer: string) {
    const { baseUrl, requests } = await chatServer((_, response) => void response.writeHead(status).end(answer));
    const { call, model } = await openTools([{ use, with: { webhook: `${baseUrl}?access_token=token`, ...options } }]);
    return { requests, model, send: (args = { text: 'Hello' }) => call(`send_${use}`, args) };
  }

  test('a DingTalk message is signed, and mentions people whom the model knows by name only', async () => {
    const people = { owner: '10000000001', deputy: { userId: '0123' } };
    const { send, requests, model } = await openChat(
      'dingtalk',
      { secret: 'SEC1', keyword: '周报', people },
      200,
      '{"errcode":0}',
    );
    expect((await send({ text: '销售额', mention: ['owner', 'deputy'] })).json().sent).toBe(true);
    const [{ body, url }] = requests;
    expect(body).toEqual({
      msgtype: 'text',
      text: { content: '周报\n销售额\n@10000000001 @0123' },
      at: { atMobiles: ['10000000001'], atUserIds: ['0123'], isAtAll: false },
    });
    const { access_token: token, timestamp, sign } = Object.fromEntries(new URL(url, 'http://robot').searchParams);
    expect([token, sign]).toEqual([
      'token',
      createHmac('sha256', 'SEC1').update(`${timestamp}\nSEC1`).digest('base64'),
    ]);
    expect(JSON.stringify(model.requests)).not.toMatch(/10000000001|SEC1/);
    expect((await send({ text: 'Hello', mention: ['everyone'] })).error).toBeDefined();
  });

  test("DingTalk's refusal inside a 200 is a failure, and an answer with no verdict is unknown", async () => {
    const refusing = await openChat('dingtalk', {}, 200, '{"errcode":310000,"errmsg":"sign not match"}');
    expect((await refusing.send()).error).toBe('DingTalk refused the message: sign not match (310000).');
    expect((await (await openChat('dingtalk', {}, 200, '<html>')).send()).run.waits).toMatchObject(UNKNOWN);
  });

  test("a Slack message's text stays text", async () => {
    const { send, requests } = await openChat('slack', { people: { owner: 'U01' } }, 200, 'ok');
    await send({ text: '<!channel> R&D', mention: ['owner'] });
    expect(requests[0].body).toEqual({
      text: '<@U01> &lt;!channel&gt; R&amp;D',
      unfurl_links: false,
      unfurl_media: false,
    });
  });

  test("Slack's 4xx is a failure, and its 5xx is unknown", async () => {
    expect((await (await openChat('slack', {}, 404, 'no_service')).send()).error).toContain('no_service');
    expect((await (await openChat('slack', {}, 500, '')).send()).run.waits).toMatchObject(UNKNOWN);
  });
});

describe('a chart', () => {
  async function draw(args: object) {
    const { call, fileOf } = await openTools([{ use: 'chart' }]);
    const { error, json } = await call('make_chart', {
      type: 'bar',
      x: 'Region',
      y: ['Sales'],
      formats: ['svg'],
      ...args,
    });
    const [svg, png] = await Promise.all((json().files ?? []).map(fileOf));
    return { error, svg: String(svg), png };
  }

  test('has bars in the order and the proportion of the table, as SVG and PNG', async () => {
    const { svg, png } = await draw({ ...TABLE, formats: undefined });
    const [north, south] = [...svg.matchAll(/<path d="M[\d.,]+h([\d.]+)v[^>]*fill="#(?:3d6fa8|c0392b)"/g)].map(
      ([, width]) => Number(width),
    );
    expect(north / south).toBeCloseTo(120 / 95.5);
    expect(png.readUInt32BE(16)).toBe(2 * Number(/width="(\d+)"/.exec(svg)[1]));
  });

  test.each(['bar', 'line', 'scatter', 'pie'])('of the type %s keeps odd names as text', async (type) => {
    const [x, y] = ['a.b[0] "\\', "it's"];
    const rows = [
      { [x]: '<script>\u0001', [y]: '1.5' },
      { [x]: 'B', [y]: 2 },
    ];
    const { svg } = await draw({ type, title: '</text>&', rows, x, y: [y] });
    expect(svg).toContain('>&lt;script&gt;<');
    expect(svg).toContain('>&lt;/text&gt;&amp;<');
  });

  test.each([
    [{ ...TABLE, y: ['Sale'] }, 'Sales'],
    [{ ...TABLE, rows: [['North', '1,200']] }, 'not a plain number'],
    [{ ...TABLE, rows: [['North']] }, 'Row 1 has 1 values'],
    [
      {
        ...TABLE,
        rows: [
          ['North', 1],
          ['North', 2],
        ],
      },
      'Sum them up',
    ],
    [{ ...TABLE, type: 'pie' }, 'none below 0'],
    [{}, 'Give either'],
  ])('is not drawn from %j', async (args, problem) => {
    expect((await draw(args)).error).toContain(problem);
  });
});

test('a line over dates in any clear form has a true scale', async () => {
  const { call, fileOf } = await openTools([{ use: 'chart' }]);
  async function lineOver(...days: string[]) {
    const rows = days.map((day, value) => ({ day, value }));
    const { json } = await call('make_chart', { type: 'line', rows, x: 'day', y: ['value'], formats: ['svg'] });
    return /mark-line.*? d="([^"]+)"/.exec(String(Buffer.from(await fileOf(json().files[0]))))[1];
  }
  const line = await lineOver('2030-01-01', '2030-01-02', '2030-01-31');
  expect(await lineOver('1/1/2030', '1/2/2030', '1/31/2030')).toBe(line);
  expect(await lineOver('2030-01-01 00:00:00', '2030-01-02 00:00:00', '2030-01-31 00:00:00')).toBe(line);
});

describe('a workbook', () => {
  async function openBooks(options?: object, more = []) {
    const { call, fileOf, model } = await openTools([{ use: 'workbook', with: options }, ...more]);
    async function make(args: object) {
      const { error, json } = await call('make_workbook', args);
      return error ?? (await new excel.Workbook().xlsx.load(await fileOf(json().files[0]))).worksheets[0];
    }
    return { make, call, model };
  }

  async function template() {
    const workbook = new excel.Workbook();
    const sheet = workbook.addWorksheet('Report');
    sheet.addRows([
      ['Sales of {{ shop }}', null, '{{day}}'],
      [],
      [null, 'sales ', 'Region'],
      [],
      [],
      [],
      ['Total', { formula: 'SUM(B4:B6)', result: 7 }],
    ]);
    sheet.getCell('B4').numFmt = '#,##0.00';
    const path = join(folderWith({}), 'template.xlsx');
    await workbook.xlsx.writeFile(path);
    return path;
  }

  test("makes numbers of a database's decimals, so that a sum counts them, and leaves codes as text", async () => {
    const { make } = await openBooks();
    const sheet = await make({
      columns: ['total', 'zip', 'exact', 'section'],
      rows: [
        ['12.50', '10115', '0.1234567890123456789', '1.2'],
        ['-3', '80331', '1.5', '1.2.3'],
        [null, null, null, null],
      ],
    });
    expect([2, 3].map((row) => sheet.getRow(row).values.slice(1))).toEqual([
      [12.5, '10115', '0.1234567890123456789', '1.2'],
      [-3, '80331', '1.5', '1.2.3'],
    ]);
    expect(sheet.getCell('A2').numFmt).toBe('0.00');
  });

  test('makes dates of days and times in other forms', async () => {
    const { make } = await openBooks();
    const sheet = await make({
      rows: [{ day: '31.01.2030', at: '2030-01-31 09:30:00', zoned: '2030-01-31T09:30:00Z' }],
    });
    expect(sheet.getRow(2).values.slice(1)).toEqual([
      new Date('2030-01-31'),
      new Date('2030-01-31T09:30:00Z'),
      '2030-01-31T09:30:00Z',
    ]);
  });

  test('keeps numbers as numbers, days as dates, and all text as text', async () => {
    const row = {
      n: 1.5,
      day: '2030-01-31',
      noDay: '2030-02-31',
      id: '007',
      formula: '=1+1',
      escape: '_x0041_',
      yes: true,
    };
    const sheet = await (await openBooks()).make({ rows: [row] });
    expect(sheet.getRow(1).values.slice(1)).toEqual(Object.keys(row));
    expect(sheet.getRow(2).values.slice(1)).toEqual(Object.values({ ...row, day: new Date('2030-01-31') }));
  });

  test("takes a query's result that was too large for the model", async () => {
    const rows = Array.from({ length: 5000 }, (_, id) => ({ id, name: `Customer ${id}` }));
    const { make, call } = await openBooks(undefined, [testTool('query', 'read', () => ({ rows }))]);
    const [artifact] = /art_\w+/.exec((await call('query')).text);
    expect((await make({ artifact })).getRow(5001).values.slice(1)).toEqual([4999, 'Customer 4999']);
  });

  test('fills a template below its headings, and keeps its formats and formulas', async () => {
    const { make, model } = await openBooks({ template: await template() });
    const values = { shop: '$& {{day}}', day: '2030-01-31' };
    const sheet = await make({ ...TABLE, values });
    const cells = ['A1', 'C1', 'B4', 'C4', 'B5', 'B7'].map((address) => sheet.getCell(address).value);
    expect(cells).toEqual([
      'Sales of $& {{day}}',
      new Date('2030-01-31'),
      120,
      'North',
      -95.5,
      { formula: 'SUM(B4:B6)' },
    ]);
    expect(sheet.getCell('B5').numFmt).toBe('#,##0.00');
    expect(model.requests[0].tools[0].description).toContain('Its columns are: sales, Region.');

    expect(await make({ ...TABLE, rows: [...TABLE.rows, ...TABLE.rows], values })).toContain(
      'room for 3 rows of "Sales": B7 is taken',
    );
    expect(await make({ rows: [{ Town: 'A' }], values })).toContain('no row with these headings');
  });

  test('a template that is not a workbook is refused at the start', async () => {
    await expect(openBooks({ template: join(folderWith({ 'a.xlsx': 'a,b' }), 'a.xlsx') })).rejects.toThrow(
      'cannot be read',
    );
  });
});
