import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCsv } from './csv.ts';

const CLEAN = 'id,unit price,note\n1,2.5,"a, b"\n2,3,\n3,4.25,c\n';
const CELLS = [
  ['1', '2.5', 'a, b'],
  ['2', '3', ''],
  ['3', '4.25', 'c'],
];
const read = (text: string, columns?: string[]) => parseCsv(Buffer.from(text), { name: 't.csv', columns });
const separatedBy = (mark: string) => CLEAN.replaceAll(/,(?! )/g, mark);

test.each([
  ['a BOM and CRLF', `\ufeff${CLEAN}`.replaceAll('\n', '\r\n')],
  ['lone CRs', CLEAN.replaceAll('\n', '\r')],
  ['semicolons', separatedBy(';')],
  ['tabs', separatedBy('\t')],
  ['a line that names the separator', `sep=;\n${separatedBy(';')}`],
  ['a title', `Prices; March\n\n${CLEAN}`],
  ['export details', `Exported,2030-01-31,\nBy,"a ""b""",\n,,\n${CLEAN}`],
  ['a code fence', `\`\`\`csv\n${CLEAN}\`\`\`\n`],
  ['empty rows and an empty column', `${CLEAN.replaceAll('\n', ',\n  \n')},,,\n`],
  ['spaces after separators', separatedBy(', ')],
  ['its header repeated', CLEAN.replace('3,4', 'id,unit price,note\n3,4')],
])('a file with %s gives the same table', async (name, text) => {
  // Details in two cells look like a header, unless the columns are known.
  for (const wanted of name === 'export details' ? [['id']] : [['id'], undefined]) {
    const { columns, rows } = await read(text, wanted);
    expect([columns, rows.map(({ cells }) => cells)]).toEqual([['id', 'unit price', 'note'], CELLS]);
  }
});

test('decimal commas are not taken for separators, nor a nameless first column for a title', async () => {
  expect((await read('a;b\n1,5;2,5\n3,5;4,5')).rows[0].cells).toEqual(['1,5', '2,5']);
  expect((await read(',a,b\n0,1,2\n1,3,4')).columns).toEqual(['', 'a', 'b']);
});

test('wanted columns come back as they were asked for, and rows know their line', async () => {
  const { columns, rows } = await read(`Title\n\n${CLEAN}`, ['unitPrice', 'ID']);
  expect([columns, rows[0].line]).toEqual([['ID', 'unitPrice', 'note'], 4]);
});

test.each([
  ['', 't.csv is empty'],
  ['a,b\n1,2', 't.csv has no header row with id'],
  ['id,b\n1,2,5', 't.csv:2 has more fields than the header'],
  ['id,ID\n1,2', 't.csv:1 has two columns named "id"'],
  ['id,b\n1,"2\n3,4', 't.csv is not CSV: Quote Not Closed'],
])('%j is refused with the cause', async (text, message) => {
  await expect(read(text, ['id'])).rejects.toThrow(message);
});

test('another encoding is refused, not garbled', async () => {
  await expect(parseCsv(Buffer.from('id\nCafé', 'latin1'))).rejects.toThrow('is not UTF-8');
});

test('any quoted cells come back as they were written', async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'a1,;|\t\n" `白'), minLength: 1 }).map((text) => `x${text}`);
  const property = fc.asyncProperty(
    fc.array(fc.tuple(cell, cell), { maxLength: 60 }),
    fc.constantFrom(',', ';', '\t'),
    async (rows, mark) => {
      const lines = [['a', 'b'], ...rows].map((row) => row.map((text) => `"${text.replaceAll('"', '""')}"`).join(mark));
      for (const wanted of [['a', 'b'], undefined])
        expect((await read(lines.join('\n'), wanted)).rows.map(({ cells }) => cells)).toEqual(rows);
    },
  );
  await fc.assert(property, { seed: 1 });
});
