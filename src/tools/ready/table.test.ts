import { expect, test } from 'vitest';
import { readTable } from './table.ts';

function read(text: string, needed?: string[]) {
  const file = { id: 'art_1', name: 'Sales.CSV', mediaType: 'application/vnd.ms-excel', data: Buffer.from(text) };
  return readTable({ artifact: file.id }, 1000, { get: async () => file }, needed);
}

test('a CSV artifact is a table, with numbers as numbers and ids as text', async () => {
  expect(await read('Umsatz\n\nPLZ;Betrag;Konto\n01067;1,5;1234567890123456\n80331;;1\n')).toEqual({
    columns: ['PLZ', 'Betrag', 'Konto'],
    rows: [
      ['01067', 1.5, '1234567890123456'],
      ['80331', null, '1'],
    ],
  });
});

test.each([
  ['a;b\nx;1.234', '1.234'],
  ['a,b\nx,"1,234"', '1,234'],
  ['a,b\nx,1.234', 1.234],
  ['a,b\nx,"1,234"\ny,0.5', 1234],
  ['a;b\nx;(1.234,5)\ny;n/a\nz;2', -1234.5],
  ['a;b\nx;1,234\ny;0,5', 1.234],
])('in %j, a mark that may group thousands is not guessed at', async (text, value) => {
  expect((await read(text, ['B'])).rows[0]).toEqual([value]);
});

test('a file that cannot be read is an error for the model, with the cause', async () => {
  await expect(read('a,b\n1,2', ['Sales'])).rejects.toMatchObject({
    name: 'ToolError',
    message: expect.stringContaining('Sales.CSV has no header row with Sales'),
  });
});
