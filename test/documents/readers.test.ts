import { deflateSync } from 'node:zlib';
import excel from 'exceljs';
import { strToU8, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { readDocument } from '../../src/readers/read.ts';
import { convert } from '../../src/readers/threads.ts';
import { openAgent } from '../support/harness.ts';
import { pdfOf } from './files.ts';

const textOf = async (name, data, mediaType?) =>
  (await readDocument({ name, data: Buffer.from(data), mediaType })).text;

const paragraph = (text, style = 'Normal') =>
  `<w:p><w:pPr><w:pStyle w:val="${style}"/></w:pPr><w:r><w:t>${text}</w:t></w:r></w:p>`;
const row = (...cells) => `<w:tr>${cells.map((cell) => `<w:tc>${paragraph(cell)}</w:tc>`).join('')}</w:tr>`;
const part = (root, xml) =>
  strToU8(`<w:${root} xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">${xml}</w:${root}>`);
const DOCX = zipSync({
  'word/document.xml': part(
    'document',
    `<w:body>${paragraph('Invoice', 'Heading1')}<w:tbl>${row('Item', 'Sum')}${row('茶', '12')}</w:tbl></w:body>`,
  ),
  'word/footer1.xml': part('ftr', paragraph('Acme Ltd')),
});

test("a PDF's table keeps its empty cells, and gets its header again on the next page", async () => {
  const data = pdfOf([
    ['Fees by town.', ['Town', 'Fee', 'Days'], ['Teak', '', '6']],
    [['Elm', '4', '2'], 'The end.'],
  ]);
  expect((await readDocument({ name: 'download', data })).pages).toEqual([
    'Fees by town.\n\n| Town | Fee | Days |\n| --- | --- | --- |\n| Teak |  | 6 |',
    '| Town | Fee | Days |\n| --- | --- | --- |\n| Elm | 4 | 2 |\n\nThe end.',
  ]);
});

test('two numbers that nearly touch stay in their own columns', async () => {
  const text = await textOf(
    'a.pdf',
    pdfOf([
      [
        ['Account', 'Days', 'Town'],
        ['123456789012345678901', '24', 'Teak'],
      ],
    ]),
  );
  expect(text).toContain('| 123456789012345678901 | 24 | Teak |');
});

test('a DOCX keeps its headings, tables and footer', async () => {
  expect(await textOf('a.docx', DOCX)).toBe('Acme Ltd\n\n# Invoice\n\n| Item | Sum |\n| --- | --- |\n| 茶 | 12 |');
});

test('a workbook reads as Excel shows it', async () => {
  const book = new excel.Workbook();
  const sheet = book.addWorksheet('Orders');
  sheet.addRows([
    ['Report'],
    ['Town', 'Order', 'Tax', 'Due'],
    ['Teak', 123456789012, 0.19, new Date('2026-03-04')],
    [null, 'a|b', { formula: '1+1', result: 2 }],
  ]);
  sheet.getCell('C3').numFmt = '0%';
  for (const range of ['A1:D1', 'A3:A4']) sheet.mergeCells(range);
  book.addWorksheet('Margins', { state: 'hidden' }).addRow(['secret']);
  expect((await textOf('a.xlsx', await book.xlsx.writeBuffer())).split(/\n+/)).toEqual([
    '# Orders',
    'Report',
    '| Town | Order | Tax | Due |',
    '| --- | --- | --- | --- |',
    '| Teak | 123456789012 | 19% | 2026-03-04 |',
    '| Teak | a\\|b | 2 |  |',
    '# Margins',
    '[A hidden sheet, which is not read.]',
  ]);
});

test('HTML gives what a visitor sees', async () => {
  const html = `<script>x()</script><nav>Home</nav><h2>Fees</h2><p hidden>Old<p><s>9</s> 7 &euro;<ol start=3><li>Pay</ol>
    <table><tr><th>Zone<th>Town<tr><td rowspan=2>North<td>Teak<tr><td>Elm</table>`;
  expect(await textOf('a.html', html)).toBe(
    '## Fees\n\n~~9~~ 7 €\n\n3. Pay\n\n| Zone | Town |\n| --- | --- |\n| North | Teak |\n| North | Elm |',
  );
});

test.for([
  ['a.csv', Buffer.from('b1b1bea9', 'hex'), 'text/csv; charset=GBK', '北京'],
  ['a.csv', Buffer.from('Köln'), 'application/vnd.ms-excel', 'Köln'],
  ['a.xls', Buffer.from('\ufeffKöln', 'utf16le'), undefined, 'Köln'],
  ['a.htm', Buffer.from('<meta charset="windows-1252">Köln \x80', 'latin1'), undefined, 'Köln €'],
  ['a.htm', Buffer.from('<p>Köln'), undefined, 'Köln'],
  ['a.xml', Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a>Köln</a>', 'latin1'), undefined, 'Köln'],
] as const)('%s is text in its declared encoding (%#)', async ([name, data, mediaType, word]) => {
  expect(await textOf(name, data, mediaType)).toContain(word);
});

const bomb = Buffer.from(zipSync({ 'word/document.xml': Buffer.alloc(2 ** 19) }, { level: 0 }));
bomb.writeUInt32LE(2 ** 28 + 1, bomb.indexOf('PK\x01\x02') + 24);
const LOCK = `/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<${'11'.repeat(32)}>/U<${'22'.repeat(32)}>>>`;

test.for([
  ['a.txt', Buffer.from('Köln', 'latin1'), 'not saved as UTF-8'],
  ['a.pdf', pdfOf([['Secret']], LOCK), 'encrypted'],
  ['a.pdf', pdfOf([['Cut']]).subarray(0, 60), 'damaged'],
  ['a.pdf', pdfOf([[]]), 'may be a scan'],
  ['a.docx', DOCX.subarray(0, 200), 'damaged'],
  ['a.docx', bomb, 'unpacks to over 256 MB'],
  ['a.xlsx', Buffer.concat([Buffer.from('d0cf11e0', 'hex'), Buffer.from('EncryptedPackage', 'utf16le')]), 'encrypted'],
  ['a.doc', Buffer.from('d0cf11e0', 'hex'), 'old Office format'],
  ['a.txt', Buffer.alloc(2 ** 26 + 1), 'over 64 MB'],
] as const)('%s is refused with its cause (%#)', async ([name, data, cause]) => {
  await expect(readDocument({ name, data })).rejects.toMatchObject({
    code: 'unreadable_file',
    problem: expect.stringContaining(cause),
  });
});

test('a file that takes too long or too much memory is stopped, and the next is read', async () => {
  const packed = deflateSync(Buffer.alloc(2 ** 27, ' '), { level: 1 }).toString('latin1');
  const stream = `<</Filter/FlateDecode/Length ${packed.length}>>stream\n${packed}`;
  const data = Buffer.from(
    pdfOf([[]])
      .toString()
      .replace('<</Length 0>>stream\n', () => stream),
    'latin1',
  );
  await expect(convert({ format: 'pdf', data }, undefined, { timeMs: 1, memoryMb: 1024 })).rejects.toThrow('seconds');
  await expect(convert({ format: 'pdf', data }, undefined, { timeMs: 60_000, memoryMb: 40 })).rejects.toThrow('40 MB');
  expect(await textOf('a.html', '<p>Fine')).toBe('Fine');
});

test('an attached DOCX is shown and validated, and a scan that no model can see stops the run', async () => {
  const attachments = { invoice: { schema: { type: 'object', properties: { sum: { type: 'number' } } } } };
  const { harness, model } = await openAgent(() => '{"sum":"12"}', { attachments });
  const claim = (data, mediaType) =>
    harness.execute({ input: 'Claim.', attachments: [{ data, mediaType, schema: 'invoice' }] });
  expect((await claim(DOCX, 'application/octet-stream')).status).toBe('completed');
  expect(model.requests.map(({ messages }) => messages[0].content.includes('| 茶 | 12 |'))).toEqual([true, true]);
  const run = await claim(pdfOf([[]]), 'application/octet-stream');
  expect(run.error).toMatchObject({ code: 'invalid_attachment', message: expect.stringContaining('may be a scan') });
  expect(model.requests).toHaveLength(2);
});
