import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import excel from 'exceljs';
import { describe, expect, test } from 'vitest';
import { chatServer, streamOf, wireCall } from '../../test/support/chat-server.ts';
import { project } from '../../test/support/cli.ts';
import { never } from '../../test/support/harness.ts';
import { dataPath, describeWithData } from '../../test/support/needs.ts';
import { responsesServer } from '../../test/support/provider-streams.ts';
import { tempFolder } from '../../test/support/stores.ts';
import { readSales } from './sales.ts';
import { nextReply } from './stand-in.ts';

const DATA = join(import.meta.dirname, 'data');

function example(words: string[] = []) {
  const { folder, startNode } = project();
  return {
    start: (env = {}) => startNode([join(import.meta.dirname, 'main.ts'), ...words, '--out', 'out'], env),
    read: (name: string) => readFileSync(join(folder, 'out', name)),
  };
}

/** The scripted stand-in again, behind the wire of a real provider. */
function overTheWire({ messages }) {
  const names = messages.flatMap((message) => message.tool_calls ?? []).map((call) => call.function.name);
  const results = messages
    .filter(({ role }) => role === 'tool')
    .map(({ content }, at) => ({ name: names[at], content }));
  const reply = nextReply(results);
  return streamOf(
    typeof reply === 'string'
      ? { content: reply }
      : { tool_calls: reply.calls.map(({ name, args }) => wireCall(name, args)) },
  );
}

describeWithData('sales', 'on the Northwind data', () => {
  test('the report, the chart, the workbook and the message have the right figures', async () => {
    const { start, read } = example([dataPath('sales')]);
    const { code, stdout } = await start().ended;
    expect(code).toBe(0);

    const report = String(read('report.md'));
    expect(report).toContain(
      'Only two categories fell, not three: Condiments (−2,135.53) and Confections (−1,285.35).',
    );
    expect(report).toContain('](chart.svg)');
    expect(report).toContain(`| | 1998-04-27 to 1998-05-03 | 1998-04-20 to 1998-04-26 | Change |
| --- | ---: | ---: | ---: |
| Orders | 17 | 16 | +1 |
| Revenue | 21,720.42 | 15,460.63 | +6,259.79 |
| Condiments | 472.00 | 2,607.53 | −2,135.53 |
| Confections | 1,366.25 | 2,651.60 | −1,285.35 |
| Grains/Cereals | 1,055.00 | 980.00 | +75.00 |
| Produce | 2,260.00 | 2,184.00 | +76.00 |
| Beverages | 3,396.50 | 3,005.30 | +391.20 |
| Dairy Products | 4,915.00 | 3,842.10 | +1,072.90 |
| Seafood | 3,046.42 | 115.60 | +2,930.82 |
| Meat/Poultry | 5,209.25 | 74.50 | +5,134.75 |`);
    expect(String(read('chart.svg'))).toContain('>Meat/Poultry<');
    expect(String(read('chart.png').subarray(1, 4))).toBe('PNG');
    const [sheet] = (await new excel.Workbook().xlsx.load(read('sales.xlsx'))).worksheets;
    expect(sheet.getRow(4).values.slice(1)).toEqual(['Condiments', 472, 2607.53, -2135.53]);
    expect(stdout).toMatch(/The stand-in for DingTalk got: .*Only two categories fell.*"atMobiles":\["10000000000"\]/);
    for (const name of ['chart.png', 'sales.xlsx'])
      expect(stdout).toContain(`got a file of ${read(name).length} bytes`);
    expect(stdout.match(/(?<="msgKey":")\w+/g)).toEqual(['sampleText', 'sampleImageMsg', 'sampleFile']);
  });
});

test('with the model in LONGREIN_MODEL, a run that was killed goes on from its last step and posts once', async () => {
  const { start, read } = example();
  const model = await responsesServer((body, _response, count) => (count === 4 ? never() : overTheWire(body)));
  const robot = await chatServer((_body, response) => void response.end('{"errcode":0}'));
  const env = {
    LONGREIN_MODEL: 'openai/mock',
    OPENAI_BASE_URL: model.baseUrl,
    OPENAI_API_KEY: 'none',
    DINGTALK_WEBHOOK: `${robot.baseUrl}?access_token=t`,
    DINGTALK_OWNER: '10000000001',
  };
  const first = start(env);
  await expect.poll(() => model.requests.length).toBe(4);
  first.child.kill('SIGKILL');
  expect((await first.ended).stdout.match(/→ \w+/g)).toEqual(['→ describe_sales', '→ compare_weeks', '→ make_chart']);

  const { code, stdout } = await start(env).ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining('Resuming')]);
  expect(stdout.match(/→ \w+/g).slice(-3)).toEqual(['→ make_workbook', '→ write_report', '→ send_dingtalk']);
  expect(stdout).not.toMatch(/→ (describe_sales|compare_weeks)/);
  expect(model.requests[0].body.model).toBe('mock');
  expect(String(read('report.md'))).toContain('| Revenue | 4,982.94 | 5,380.49 | −397.55 |');
  expect(robot.requests.map(({ body }) => body.at.atMobiles)).toEqual([['10000000001']]);
});

describe('a CSV file as people save it', () => {
  function readWith(name: string, change: (text: string) => string) {
    const folder = tempFolder();
    cpSync(DATA, folder, { recursive: true });
    writeFileSync(join(folder, name), change(readFileSync(join(DATA, name), 'utf8')));
    return readSales(folder);
  }

  test.each([
    ['semicolons and decimal commas', 'order_details.csv', (text) => text.replaceAll(',', ';').replaceAll('.', ',')],
    ['a BOM, a title and CRLF', 'orders.csv', (text) => `\ufeffOrders\n\n${text}`.replaceAll('\n', '\r\n')],
    ['a row of totals', 'order_details.csv', (text) => `${text}Total,,5000.5,600,2.5\n`],
    ['a product named Total', 'order_details.csv', (text) => `name,${text.replaceAll(/\n(?=.)/g, '\nTotal,')}`],
    ['exponents', 'order_details.csv', (text) => text.replaceAll('70.45', '7.045E+01')],
    ['full-width digits', 'order_details.csv', (text) => text.replaceAll('70.45', '７０．４５')],
    ['a Markdown fence', 'categories.csv', (text) => `\`\`\`csv\n${text}\`\`\`\n`],
    ['the day first', 'orders.csv', (text) => text.replaceAll(/(\d{4})-(\d\d)-(\d\d)/g, '$3.$2.$1')],
  ])('with %s gives the same sales', async (_, name, change) => {
    expect(await readWith(name, change)).toEqual(await readSales(DATA));
  });

  test('that is ambiguous is refused, with the place', async () => {
    await expect(readWith('orders.csv', (text) => text.replaceAll(/\d{4}-\d\d-\d\d/g, '03/04/2026'))).rejects.toThrow(
      'orders.csv:2, orderDate: "03/04/2026" may have the day or the month first',
    );
  });
});
